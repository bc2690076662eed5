/* The FlowSchema, by the priority level at which the API server says that it served a request. */
#include "release.h"

#define LEVELS "/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations"

E2E_SUITE(priority);

static bool has_priority(const char *token, const char *method, const char *path)
{
    struct reply reply =
        api_send(&(struct http_call){.url = path, .method = method, .token = token});
    return text_contains(reply.headers, api_field(LEVELS "/leader-election", "/metadata/uid"));
}

Test(priority, goes_to_the_fleets_own_leases_and_nothing_else)
{
    const char *home = test_namespace();
    const char *lease = textf(LEASES "/%s.shard-0", home, home);
    const char *values = textf("shards: {dedicated: [{name: acme, tenants: [%s]}]}\n", home);
    release_install(values);
    const char *shard = service_account_token(home, release_object("shared"));
    REQUIRE(!has_priority(shard, "PUT", lease));

    release_install(textf("%sflowSchema: {enabled: true}\n", values));
    EVENTUALLY(has_priority(shard, "PUT", lease));
    REQUIRE(has_priority(service_account_token(home, release_object("acme")), "GET", lease));
    REQUIRE(has_priority(service_account_token(home, release_object("webhook")), "PUT", lease));
    REQUIRE(!has_priority(service_account_token(home, "stranger"), "PUT", lease));
    REQUIRE(!has_priority(shard, "GET", textf(LEASES, "default")));
    REQUIRE(!has_priority(shard, "GET", textf(CONFIGMAPS, home)));

    release_uninstall();
    EVENTUALLY(!has_priority(shard, "PUT", lease));
}
