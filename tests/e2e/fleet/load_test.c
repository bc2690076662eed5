/* Real shards measure their load, and put it on their Leases. */
#include "common.h"

#include "kube/object.h"
#include "shard/ring/load.h"

E2E_SUITE(load);

static struct sf_arena arena;
static struct sf_load load;

static bool reports(const struct fleet *fleet, const char *shard)
{
    const char *path = textf("/apis/coordination.k8s.io/v1/namespaces/%s/leases/%s.%s",
                             test_namespace(), fleet->ring->name, shard);
    const sf_object *lease = sf_object_new(api_ok(api_get("%s", path)), NULL, NULL);
    enum sf_load_status status = sf_load_of(lease, &arena, &load);
    sf_object_unref(lease);
    REQUIRE(status != SF_LOAD_ABSURD);
    return status == SF_LOAD_REPORTED;
}

static const struct sf_object_load *listed(const char *name)
{
    for (size_t i = 0; i < load.figures.object_count; i++) {
        if (sf_has_suffix(load.figures.objects[i].key, textf("/%s", name)))
            return &load.figures.objects[i];
    }
    return NULL;
}

Test(load, follows_a_costly_object_from_shard_to_shard)
{
    struct fleet *fleet = fleet_new(NULL);
    struct replica a = fleet_lead(fleet, "a", ARGV(BRIEF_LEASE));
    fleet_lead(fleet, "b", ARGV(BRIEF_LEASE));
    const char *dear =
        create_pinned(fleet, "dear", "a", jsonf("{'sleepMs': 300, 'requeueAfterMs': 10}"));
    create_pinned(fleet, "cheap", "a", jsonf("{'requeueAfterMs': 500}"));

    EVENTUALLY(reports(fleet, "a") && listed("cheap") && listed("dear") == load.figures.objects &&
               listed("dear")->load > 0.2);
    REQUIRE(listed("dear")->cost_ms >= 290 && listed("dear")->fixed);
    REQUIRE(load.total.workers == 5 && load.total.busy > 0);
    REQUIRE(sf_same(load.figures.tenants[0].name, test_namespace()));
    REQUIRE(metric_value(a.metrics_port, "shardfleet_load_workers") > 0);

    repin(fleet, dear, "b");
    EVENTUALLY(reports(fleet, "b") && listed("dear") && listed("dear")->measured_ms > 0);
    EVENTUALLY(reports(fleet, "a") && listed("cheap") && !listed("dear"));
    sf_arena_clear(&arena);
}

Test(load, tells_too_few_workers_from_a_cap_and_from_the_budget)
{
    struct fleet *fleet = fleet_new(NULL);
    fleet_lead(fleet, "few", ARGV(BRIEF_LEASE, "--max-concurrent-reconciles=1"));
    fleet_lead(fleet, "capped", ARGV(BRIEF_LEASE, "--max-reconciles-per-tenant=1"));
    fleet->controllers = "widget";
    fleet_lead(fleet, "poor",
               ARGV(BRIEF_LEASE, "--max-concurrent-reconciles=1", "--kube-api-qps=5",
                    "--kube-api-burst=1"));
    for (int i = 0; i < 3; i++) {
        const char *slow = jsonf("{'sleepMs': 200, 'requeueAfterMs': 1}");
        create_pinned(fleet, textf("few%d", i), "few", slow);
        create_pinned(fleet, textf("capped%d", i), "capped", slow);
        create_pinned(fleet, textf("poor%d", i), "poor",
                      jsonf("{'count': true, 'flush': true, 'requeueAfterMs': 1}"));
    }
    EVENTUALLY(reports(fleet, "few") && load.total.worker_wait_ms >= 200 && load.total.backlog_ms &&
               !load.total.capped_ms && !load.total.throttled_ms);
    EVENTUALLY(reports(fleet, "capped") && load.total.wait_ms >= 200 && load.total.capped_ms &&
               load.total.worker_wait_ms == 0);
    REQUIRE(load.figures.tenants[0].capped);
    EVENTUALLY(reports(fleet, "poor") && load.total.blocked > 0.1 && load.total.throttled_ms);

    const char *top = NULL;
    EVENTUALLY((top = RUN_OK(binary_path("shardfleet"), "top", fleet->ring->name)) &&
               text_contains(top, "  workers\n") && text_contains(top, "  tenant's cap\n") &&
               text_contains(top, "  API budget\n") && text_contains(top, "widgets/few2"));
    sf_arena_clear(&arena);
}
