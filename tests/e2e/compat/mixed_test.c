/* Fleets in which some processes are the release's and some are this build's. */
#include "builds.h"

#include "base/alloc.h"

#include <stdlib.h>

E2E_SUITE(mixed);

#define FLAGS ARGV(BRIEF_LEASE, "--graceful-shutdown-timeout=3m")

enum {
    BUSY_WIDGETS = 12,
    LEASE_AND_MORE_MS = 7000,
};

static struct replica start(struct fleet *fleet, enum build build, const char *shard)
{
    use_build(build);
    struct replica replica = fleet_start(fleet, shard, FLAGS);
    EVENTUALLY(metric_value(replica.metrics_port, "leader_election_master_status") >= 0);
    return replica;
}

static struct replica lead(struct fleet *fleet, enum build build, const char *shard)
{
    use_build(build);
    return fleet_lead(fleet, shard, FLAGS);
}

static struct proc *start_webhook(const struct fleet *fleet, enum build build)
{
    use_build(build);
    return webhook_replica_start(fleet->ring, ARGV(BRIEF_LEASE)).proc;
}

static void crash(const struct fleet *fleet, struct replica replica)
{
    proc_kill(replica.proc);
    journal_note(fleet, replica, "killed");
}

static void set_draining(const struct fleet *fleet, enum build build, const char *shard, bool on)
{
    const char *const *argv =
        ARGV(shardfleet_of(build), on ? "drain" : "undrain", fleet->ring->name, shard);
    proc_output(&(struct proc_options){.argv = argv_join(argv, on ? ARGV("--wait=false") : NULL)});
}

static void require_one_worker(const struct fleet *fleet)
{
    const char *overlap = journal_overlap(fleet);
    if (overlap)
        test_fail("%s", overlap);
}

static void settle_on(const struct fleet *fleet, const char *const *shards)
{
    EVENTUALLY(fleet_has_settled(fleet, test_namespace(), shards));
    require_one_worker(fleet);
}

/* Its Widgets are nearly always being reconciled, so a second worker would meet the first. */
static struct fleet *busy_fleet(void)
{
    struct fleet *fleet = fleet_new(jsonf("{'failoverAfter': '1s'}"));
    create_widgets(test_namespace(), BUSY_WIDGETS, jsonf("{'sleepMs': 400, 'requeueAfterMs': 1}"));
    return fleet;
}

/* Starts a reconcile that lasts until the returned file is written. */
static const char *start_long_reconcile(const struct fleet *fleet)
{
    const char *gate = textf("%s/gate", temp_dir());
    create_widget(test_namespace(), "long", NULL,
                  jsonf("{'calls': [{'apiVersion': 'v1', 'resource': 'configmaps', 'name': 'w0',"
                        " 'waitFor': '%s'}]}",
                        gate));
    EVENTUALLY(journal_count(fleet, textf("start widget %s/long ", test_namespace())) == 1);
    return gate;
}

/* ---- Every kind of move. ---- */

static void change_build(enum build from, enum build to)
{
    struct fleet *fleet = busy_fleet();
    struct replica a = lead(fleet, from, "a");
    struct proc *first_webhook = start_webhook(fleet, from);
    settle_on(fleet, ARGV("a"));
    start_webhook(fleet, to);

    struct replica b = lead(fleet, to, "b");
    settle_on(fleet, ARGV("a", "b"));
    set_draining(fleet, from, "b", true);
    settle_on(fleet, ARGV("a"));

    /* The other build's rebalancer takes over while moves are under way. */
    set_draining(fleet, to, "b", false);
    struct replica c = lead(fleet, from, "c");
    proc_stop(first_webhook);
    settle_on(fleet, ARGV("a", "b", "c"));

    struct replica standby = start(fleet, to, "a");
    crash(fleet, a);
    crash(fleet, c);
    EVENTUALLY(proc_logged(standby.proc, "leading"));
    settle_on(fleet, ARGV("a", "b"));
    proc_stop(b.proc);
    settle_on(fleet, ARGV("a"));
}

Test(mixed, an_upgrade_has_one_worker_through_joins_drains_and_crashes)
{
    change_build(RELEASED, CURRENT);
}

Test(mixed, a_rollback_has_one_worker_through_joins_drains_and_crashes)
{
    change_build(CURRENT, RELEASED);
}

/* ---- A leader that stops beside a long reconcile. ---- */

static void stop_beside_long_reconcile(enum build leader, enum build others)
{
    struct fleet *fleet = busy_fleet();
    struct replica old = lead(fleet, leader, "a");
    start_webhook(fleet, others);
    settle_on(fleet, ARGV("a"));
    const char *gate = start_long_reconcile(fleet);

    start(fleet, others, "a");
    proc_signal(old.proc, SIGTERM);
    lead(fleet, others, "b");
    set_draining(fleet, others, "a", true);
    CONSISTENTLY(LEASE_AND_MORE_MS, !journal_overlap(fleet));

    file_write(gate, "");
    REQUIRE(proc_wait(old.proc) == 0);
    settle_on(fleet, ARGV("b"));
}

Test(mixed, this_build_waits_for_a_stopping_release)
{
    stop_beside_long_reconcile(RELEASED, CURRENT);
}

Test(mixed, the_release_waits_for_this_build_to_stop)
{
    stop_beside_long_reconcile(CURRENT, RELEASED);
}

/* The release knows nothing of what a leader keeps when its successor takes over early. */
static void lose_successor(bool by_crash)
{
    struct fleet *fleet = busy_fleet();
    struct replica old = lead(fleet, CURRENT, "a");
    start_webhook(fleet, RELEASED);
    settle_on(fleet, ARGV("a"));
    const char *gate = start_long_reconcile(fleet);

    struct replica successor = start(fleet, CURRENT, "a");
    proc_signal(old.proc, SIGTERM);
    EVENTUALLY(proc_logged(successor.proc, "leading"));
    start(fleet, RELEASED, "a");
    lead(fleet, RELEASED, "b");
    if (by_crash)
        crash(fleet, successor);
    else
        proc_signal(successor.proc, SIGTERM);
    CONSISTENTLY(LEASE_AND_MORE_MS, !journal_overlap(fleet));

    file_write(gate, "");
    REQUIRE(proc_wait(old.proc) == 0);
    REQUIRE(by_crash || proc_wait(successor.proc) == 0);
    settle_on(fleet, ARGV("a", "b"));
}

Test(mixed, the_release_leaves_a_kept_object_alone_when_the_successor_stops)
{
    lose_successor(false);
}

Test(mixed, the_release_leaves_a_kept_object_alone_when_the_successor_crashes)
{
    lose_successor(true);
}

/* ---- Without a ring, the Lease's name is all that two builds agree on. ---- */

Test(mixed, both_builds_choose_the_same_lease_without_a_ring)
{
    const char *const *flags = ARGV("--namespace", test_namespace(), "--leader-election-namespace",
                                    test_namespace(), "--shard-label-selector=key in (b, a)");
    struct proc *replicas[2];
    for (enum build build = RELEASED; build <= CURRENT; build++) {
        use_build(build);
        replicas[build] = proc_start(
            &(struct proc_options){.argv = argv_join(ARGV(binary_path("tests/probe")), flags)});
        EVENTUALLY(proc_logged(replicas[RELEASED], "leading"));
    }
    proc_stop(replicas[RELEASED]);
    EVENTUALLY(proc_logged(replicas[CURRENT], "leading"));
    REQUIRE(api_count(LEASES, test_namespace()) == 1);
}

/* ---- At random. ---- */

enum {
    STORM_STEPS = 24,
    STORM_STEP_MS = 1200,
};

/* Each of three shards has two replicas, and each step replaces one with either build. */
Test(mixed, a_storm_of_restarts_and_drains_never_gives_two_workers)
{
    static const char *const shards[] = {"a", "b", "c", NULL};
    unsigned seed = 1;
    struct fleet *fleet = busy_fleet();
    for (int i = 0; i < 3; i++)
        create_widget(test_namespace(), textf("slow%d", i), NULL,
                      jsonf("{'sleepMs': 6000, 'requeueAfterMs': 1}"));
    struct proc *webhooks[] = {start_webhook(fleet, RELEASED), start_webhook(fleet, CURRENT)};
    struct replica replicas[6];
    for (size_t i = 0; i < SF_COUNT_OF(replicas); i++)
        replicas[i] = start(fleet, i % 2 ? RELEASED : CURRENT, shards[i % 3]);

    struct proc *stopping[STORM_STEPS] = {0};
    for (int step = 0; step < STORM_STEPS; step++) {
        size_t victim = (size_t)rand_r(&seed) % SF_COUNT_OF(replicas);
        enum build build = rand_r(&seed) % 2 ? RELEASED : CURRENT;
        if (rand_r(&seed) % 3 == 0)
            crash(fleet, replicas[victim]);
        else
            proc_signal(stopping[step] = replicas[victim].proc, SIGTERM);
        replicas[victim] = start(fleet, build, shards[victim % 3]);
        if (step % 4 == 0)
            set_draining(fleet, build, "b", step % 8 == 0);
        if (step % 6 == 5) {
            enum build which = step / 6 % 2 ? RELEASED : CURRENT;
            proc_stop(webhooks[which]);
            webhooks[which] = start_webhook(fleet, which);
        }
        CONSISTENTLY(STORM_STEP_MS, !journal_count(fleet, " start ") || !journal_overlap(fleet));
    }
    for (int step = 0; step < STORM_STEPS; step++)
        REQUIRE(!stopping[step] || proc_wait(stopping[step]) == 0);
    settle_on(fleet, shards);
}

/* ---- The pool. ---- */

Test(mixed, a_spare_takes_over_from_the_release_and_the_release_from_it)
{
    struct fleet *fleet = fleet_new(jsonf("{'pool': {'shards': 1}}"));
    create_widget(test_namespace(), "w", jsonf("{'%s': 'shard-0'}", fleet->ring->label_key),
                  jsonf("{'sleepMs': 400, 'requeueAfterMs': 1}"));
    struct replica old = lead(fleet, RELEASED, "shard-0");
    use_build(CURRENT);
    struct replica pooled = fleet_start(fleet, NULL, FLAGS);
    EVENTUALLY(proc_logged(pooled.proc, "cache synced"));
    proc_stop(old.proc);
    EVENTUALLY(journal_count(fleet, textf("%s end", pooled.id)) > 0);

    old = start(fleet, RELEASED, "shard-0");
    proc_stop(pooled.proc);
    EVENTUALLY(journal_count(fleet, textf("%s end", old.id)) > 0);
    require_one_worker(fleet);
}
