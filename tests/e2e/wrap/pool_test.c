/* Wrapped replicas that run with --pool. */
#include "support/e2e.h"
#include "support/wrap.h"

E2E_SUITE(pool);

static struct fleet *fleet;

static struct replica start(void)
{
    return wrap_start(fleet, NULL, ARGV(textf("--controller-lease=%s/original", test_namespace())),
                      ARGV(binary_path("tests/probe"), "--namespace", test_namespace(),
                           "--leader-election-id=original", "--leader-election-namespace",
                           test_namespace()));
}

static int reconciles(struct replica replica, const char *name)
{
    return journal_count(fleet, textf("%s end widget %s/%s ", replica.id, test_namespace(), name));
}

static bool is_spare(struct replica replica)
{
    return metric_value(replica.metrics_port, "shardfleet_spare") == 1 &&
           metric_value(replica.metrics_port, "leader_election_master_status") == -1 &&
           metric_value(replica.metrics_port, "shardfleet_wrap_running") == 0;
}

static void resize(int shards)
{
    api_ok(api_merge_patch(fleet->ring->path, jsonf("{'spec':{'pool':{'shards':%d}}}", shards)));
}

Test(pool, runs_the_command_only_for_the_shard_that_it_has_taken)
{
    fleet = fleet_new(jsonf("{'pool':{'shards':1}}"));
    create_widget(test_namespace(), "zero", jsonf("{'%s':'shard-0'}", fleet->ring->label_key),
                  NULL);
    create_widget(test_namespace(), "one", jsonf("{'%s':'shard-1'}", fleet->ring->label_key), NULL);
    struct replica first = start();
    EVENTUALLY(reconciles(first, "zero") > 0);
    struct replica second = start();
    EVENTUALLY(is_spare(second));
    REQUIRE(wrap_starts(second) == 0);

    resize(2);
    EVENTUALLY(reconciles(second, "one") > 0);
    REQUIRE(reconciles(second, "zero") == 0 && reconciles(first, "one") == 0);
    api_ok(api_get(LEASES "/original-shard-1", test_namespace()));

    resize(1);
    EVENTUALLY(is_spare(second));
    int ones = reconciles(second, "one");
    proc_stop(first.proc);
    EVENTUALLY(reconciles(second, "zero") > 0);
    REQUIRE(reconciles(second, "one") == ones);
    REQUIRE(
        *api_field(textf(LEASES "/original-shard-0", test_namespace()), "/spec/holderIdentity"));
    const char *overlap = journal_overlap(fleet);
    if (overlap)
        test_fail("%s", overlap);
}
