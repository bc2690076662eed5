/* A ring is Ready only while admission answers. */
#include "support/e2e.h"
#include "support/fault_proxy.h"
#include "support/webhook.h"

E2E_SUITE(readiness);

static const struct widget_ring *ring_with_a_shard(void)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    widget_ring_hold_lease(ring, "a");
    return ring;
}

static bool is_ready(const struct widget_ring *ring)
{
    return ring_condition_is(ring, "Ready", "True", "Serving");
}

static const char *status_of(const struct widget_ring *ring)
{
    return RUN_OK(binary_path("shardfleet"), "status", ring->name);
}

Test(readiness, follows_whether_the_api_server_can_call_and_says_why_not)
{
    const struct widget_ring *ring = ring_with_a_shard();
    int port = free_port();
    struct webhook_replica webhook = webhook_replica_start(
        ring, ARGV(textf("--webhook-bind-address=127.0.0.1:%d", port),
                   textf("--webhook-service=%s/hook:%d", test_namespace(), port)));
    EVENTUALLY((REQUIRE(!is_ready(ring)),
                ring_condition_is(ring, "Ready", "False", "AdmissionUnreachable")));
    REQUIRE(text_contains(ring_condition_message(ring, "Ready"), "service \"hook\" not found"));
    REQUIRE(text_contains(status_of(ring), "Not ready: the API server cannot call the webhook"));
    REQUIRE(metric_value(webhook.metrics_port, "shardfleet_ring_condition{condition=\"Ready\"}") ==
            0);
    EVENTUALLY(ring_has_event(ring, "AdmissionUnreachable"));

    api_ok(api_post(textf(NAMESPACES "/%s/services", test_namespace()),
                    jsonf("{'metadata':{'name':'hook'},'spec':{'type':'ExternalName',"
                          "'externalName':'localhost'}}")));
    EVENTUALLY(is_ready(ring));
    REQUIRE(metric_value(webhook.metrics_port, "shardfleet_ring_condition{condition=\"Ready\"}") ==
            1);
}

Test(readiness, waits_for_the_registration_and_says_what_keeps_that)
{
    const struct widget_ring *ring = ring_with_a_shard();
    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(
        proxy, (struct fault){FAULT_ANSWER, "POST /apis/admissionregistration", .status = 403});
    webhook_replica_start(ring, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    EVENTUALLY(ring_condition_is(ring, "Ready", "False", "AdmissionUnregistered"));
    REQUIRE(text_contains(ring_condition_message(ring, "Ready"), "forbidden"));
    fault_proxy_heal(proxy);
    EVENTUALLY(is_ready(ring));
}

Test(readiness, ends_with_the_last_webhook_and_status_notices_a_crash)
{
    const struct widget_ring *ring = ring_with_a_shard();
    struct proc *first = webhook_replica_start(ring, NULL).proc;
    EVENTUALLY(is_ready(ring));
    REQUIRE(!text_contains(status_of(ring), "Not ready"));
    proc_stop(first);
    REQUIRE(ring_condition_is(ring, "Ready", "False", "WebhookStopped"));

    struct proc *second = webhook_replica_start(ring, NULL).proc;
    EVENTUALLY(is_ready(ring));
    proc_kill(second);
    REQUIRE(text_contains(status_of(ring), "Not ready: admission does not answer"));
    /* The probe fails closed, and nothing else does. */
    api_ok(api_merge_patch(textf("%s/status", ring->path), jsonf("{'status':{'liveShards':7}}")));
    create_widget(test_namespace(), "w", NULL, NULL);
}

Test(readiness, comes_though_an_empty_list_has_no_items)
{
    const struct widget_ring *ring = ring_with_a_shard();
    struct fault_proxy *proxy = fault_proxy_start();
    const char *empty =
        jsonf("{'kind':'ValidatingAdmissionPolicyList','metadata':{'resourceVersion':'%s'}}",
              api_field(ring->path, "/metadata/resourceVersion"));
    fault_proxy_inject(proxy, (struct fault){FAULT_ANSWER, "/validatingadmissionpolicies?limit",
                                             .status = 200, .body = empty});
    webhook_replica_start(ring, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    EVENTUALLY(is_ready(ring));
    REQUIRE(fault_proxy_strikes(proxy) > 0);
}
