/* examples/workspaces, as its README runs it. */
#include "support/e2e.h"
#include "support/workspaces.h"

E2E_SUITE(example);

static void start_selecting(const char *selector)
{
    START_SHARD(.namespace = "tenant-a",
                .flags = ARGV("--namespace", "tenant-b", "--namespace", "tenant-c",
                              "--shard-label-selector", selector));
}

static void assert_applied_by(const char *tenant, const char *shard)
{
    const char *path = textf(WORKSPACES "/network", tenant);
    EVENTUALLY(is_synced_at(path));
    cr_assert_str_eq(api_field(path, "/status/shard"), shard);
    cr_assert_str_eq(api_field(path, "/status/atProvider/outputs/name"),
                     textf("%s-network", tenant));
}

Test(example, pinned_tenants_run_on_their_shards_beside_a_shared_one)
{
    const char *manifests = source_path("examples/workspaces/tenants.yaml");
    RUN_OK("kubectl", "apply", "-f", manifests);
    start_selecting("sharding.upbound.io/key=shard0");
    start_selecting("sharding.upbound.io/key=shard1");
    start_selecting("!sharding.upbound.io/key");
    assert_applied_by("tenant-a", "shard0");
    assert_applied_by("tenant-b", "shard1");
    assert_applied_by("tenant-c", "!sharding.upbound.io/key");

    const char *table = RUN_OK("kubectl", "get", "workspaces", "-n", "tenant-b");
    cr_assert(text_contains(table, "SHARD") && text_contains(table, "shard1"), "%s", table);
    for (const char *const *tenant = ARGV("tenant-a", "tenant-b", "tenant-c"); *tenant; tenant++) {
        api_ok(api_delete(WORKSPACES "/network", *tenant));
        EVENTUALLY(api_count(WORKSPACES, *tenant) == 0);
    }
}
