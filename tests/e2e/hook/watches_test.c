/* What a shard keeps of a resource that its parents refer to, and what that costs the server. */
#include "e2e/hook/fixture.h"
#include "support/fault_proxy.h"

#include <string.h>

E2E_SUITE(watches);

static struct fault_proxy *proxy;
static int port;

static void put_secret(const char *name, const char *value)
{
    api_ok(api_apply(textf(SECRETS "/%s", test_namespace(), name),
                     jsonf("{'apiVersion': 'v1', 'kind': 'Secret', 'metadata': {'name': '%s'},"
                           " 'data': {'k': '%s'}}",
                           name, value)));
}

static void start(void)
{
    proxy = fault_proxy_start();
    port = free_port();
    const char *address = textf("127.0.0.1:%d", port);
    start_shard(
        widget_config("watches: [{apiVersion: v1, resource: secrets, referencedBy: spec.s}]",
                      puppet_program()),
        ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy), "--metrics-bind-address", address,
             "--health-probe-bind-address", address, "--leader-elect-lease-duration", "6s",
             "--leader-elect-renew-deadline", "5s", "--leader-elect-retry-period", "500ms"));
}

static void refer_to(const char *names)
{
    api_ok(api_merge_patch(textf(WIDGETS "/parent", test_namespace()),
                           jsonf("{'spec': {'s': %s}}", text_replace(names, "'", "\""))));
}

static bool hook_sees(const char *name, const char *value)
{
    return json_is(last_request(), textf("/related/Secret.v1/%s/data/k", name), value);
}

static double secrets_kept(void)
{
    return metric_value(port, "shardfleet_cache_objects{resource=\"secrets\"}");
}

static int fetches(void)
{
    return fault_proxy_requests(proxy, "metadata.name%3Dk");
}

Test(watches, keep_only_what_parents_name_and_read_each_object_once)
{
    for (int i = 0; i < 20; i++)
        put_secret(textf("k%d", i), "MQ==");
    for (int i = 0; i < 4; i++)
        create_widget(test_namespace(), textf("w%d", i), NULL, jsonf("{'s': 'k%d'}", i));
    start();
    EVENTUALLY(request_count() >= 4);
    REQUIRE(secrets_kept() == 4);
    REQUIRE(fetches() == 0);

    const char *parent = create_widget(test_namespace(), "parent", NULL,
                                       jsonf("{'s': ['k0', 'k9', 'a,b=c', '..', '', 'x/y']}"));
    EVENTUALLY(hook_sees("k9", "MQ=="));
    REQUIRE(sf_count(sf_at(last_request(), "/related/Secret.v1")) == 2);
    put_secret("k10", "Mg==");
    put_secret("k9", "Mg==");
    EVENTUALLY(hook_sees("k9", "Mg=="));
    call_again(parent, 3);
    REQUIRE(secrets_kept() == 5);
    REQUIRE(fetches() == 1);

    refer_to("[]");
    EVENTUALLY(secrets_kept() == 4);
    put_secret("k9", "Mw==");
    refer_to("'k9'");
    EVENTUALLY(hook_sees("k9", "Mw=="));
}

Test(watches, never_show_an_object_as_missing_because_it_could_not_be_read)
{
    put_secret("k0", "MQ==");
    put_secret("k1", "MQ==");
    create_widget(test_namespace(), "parent", NULL, jsonf("{'s': 'k0'}"));
    start();
    EVENTUALLY(hook_sees("k0", "MQ=="));

    fault_proxy_inject(proxy, (struct fault){FAULT_ANSWER, "metadata.name%3Dk1", .status = 403});
    refer_to("'k1'");
    EVENTUALLY(has_warning("watches[0]: list secrets"));
    REQUIRE(hook_sees("k0", "MQ=="));
    fault_proxy_heal(proxy);
    EVENTUALLY(hook_sees("k1", "MQ=="));
}

Test(watches, that_fail_make_the_leader_unready_and_catch_up_afterwards)
{
    put_secret("k0", "MQ==");
    put_secret("k1", "MQ==");
    create_widget(test_namespace(), "parent", NULL, jsonf("{'s': ['k0', 'k1']}"));
    start();
    EVENTUALLY(hook_sees("k1", "MQ=="));

    fault_proxy_inject(proxy, (struct fault){FAULT_ANSWER, "/secrets", .status = 403});
    fault_proxy_hang_up(proxy);
    EVENTUALLY(strstr(local_get(port, "/readyz").body, "secrets"));
    put_secret("k0", "Mg==");
    api_ok(api_delete(SECRETS "/k1", test_namespace()));

    fault_proxy_heal(proxy);
    fault_proxy_inject(proxy, (struct fault){FAULT_ANSWER, "/secrets", .status = 410, .times = 1});
    EVENTUALLY(hook_sees("k0", "Mg==") && hook_sees("k1", ""));
    REQUIRE(local_get(port, "/readyz").status == 200);
}
