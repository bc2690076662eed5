#include "turmoil.h"

static struct replica start(const struct turmoil *turmoil, const char *shard)
{
    return wrap_start(turmoil->fleet, shard, argv_join(ARGV(BRIEF_LEASE), turmoil->flags),
                      turmoil->command);
}

static void settle_on(const struct turmoil *turmoil, const char *const *shards)
{
    EVENTUALLY_WITHIN(180, turmoil->has_settled(turmoil->fleet, test_namespace(), shards));
}

static void add_work(const struct turmoil *turmoil)
{
    if (turmoil->add_work)
        turmoil->add_work();
}

void turmoil_run(const struct turmoil *turmoil)
{
    const struct fleet *fleet = turmoil->fleet;
    struct replica a = start(turmoil, "a");
    struct replica b = start(turmoil, "b");
    webhook_replica_start(fleet->ring, NULL);
    EVENTUALLY(fleet_state_is(fleet, "a", "Live") && fleet_state_is(fleet, "b", "Live"));
    turmoil->begin();
    settle_on(turmoil, ARGV("a", "b"));

    struct replica c = start(turmoil, "c");
    add_work(turmoil);
    settle_on(turmoil, ARGV("a", "b", "c"));

    /* The kill comes in the middle of the drain, so the standby finds families half moved. */
    start(turmoil, "a");
    add_work(turmoil);
    const char *leaving = "shardfleet_wrap_handoffs{direction=\"leaving\"}";
    int handoffs = proc_log_count(a.proc, "handed over");
    api_ok(
        api_merge_patch(fleet->ring->path, jsonf("{'spec':{'shards':[{'name':'a','weight':0}]}}")));
    EVENTUALLY(proc_log_count(a.proc, "handed over") > handoffs ||
               (turmoil->has_settled(fleet, test_namespace(), ARGV("b", "c")) &&
                metric_value(a.metrics_port, leaving) == 0));
    wrap_kill(fleet, a);
    wrap_drain(fleet, "a");
    settle_on(turmoil, ARGV("b", "c"));

    add_work(turmoil);
    wrap_kill(fleet, b);
    settle_on(turmoil, ARGV("c"));

    add_work(turmoil);
    wrap_freeze(fleet, c);
    start(turmoil, "b");
    settle_on(turmoil, ARGV("b"));

    add_work(turmoil);
    wrap_thaw(c);
    RUN_OK(binary_path("shardfleet"), "undrain", fleet->ring->name, "a");
    api_ok(api_merge_patch(fleet->ring->path, jsonf("{'spec':{'shards':null}}")));
    settle_on(turmoil, ARGV("a", "b", "c"));
    EVENTUALLY(RUN(binary_path("shardfleet"), "status", fleet->ring->name).status == 0);
}
