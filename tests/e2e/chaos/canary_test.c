/* Some of the storm's episodes, staged so that they happen every time. The storm's own checks pass
 * the real probe, and must report one that lacks part of the protocol (tests/canary/reckless.c). */
#include "suite.h"
#include "support/fault_proxy.h"
#include "watchman.h"

#include <stdlib.h>

CHAOS_SUITE(canary);

static struct fleet *fleet_lacking(const char *part)
{
    struct fleet *fleet = fleet_new(NULL);
    fleet->controllers = "widget";
    if (part) {
        fleet->program = "tests/reckless_probe";
        setenv("RECKLESS", part, 1);
    }
    return fleet;
}

static void await_start(const struct fleet *fleet, struct replica replica, const char *name)
{
    EVENTUALLY(journal_count(
                   fleet, textf("%s start widget %s/%s ", replica.id, test_namespace(), name)) > 0);
}

static const char *create_on_a(const struct fleet *fleet, const char *name, const char *spec_json)
{
    return create_widget(test_namespace(), name, jsonf("{'%s':'a'}", fleet->ring->label_key),
                         spec_json);
}

/* Its next reconciles take this long, and it is to be handed to b. */
static void send_to_b(const struct fleet *fleet, const char *widget, int sleep_ms)
{
    api_ok(api_merge_patch(widget, jsonf("{'metadata':{'labels':{'%s':'b'}},'spec':{'sleepMs':%d}}",
                                         fleet->ring->drain_key, sleep_ms)));
}

static const char *move_in_mid_reconcile(struct fleet *fleet)
{
    struct replica a = fleet_lead(fleet, "a", NULL);
    struct replica b = fleet_lead(fleet, "b", NULL);
    const char *widget = create_on_a(fleet, "busy", jsonf("{'sleepMs':5000,'stubborn':true}"));
    await_start(fleet, a, "busy");
    send_to_b(fleet, widget, 0);
    await_start(fleet, b, "busy");
    proc_stop(a.proc);
    return journal_overlap(fleet);
}

static const char *take_over_with_a_stale_cache(struct fleet *fleet)
{
    struct replica a = fleet_lead(fleet, "a", NULL);
    struct replica b = fleet_lead(fleet, "b", ARGV("--graceful-shutdown-timeout=1ms"));
    const char *widget = create_on_a(fleet, "leaves", NULL);
    create_on_a(fleet, "stays", NULL);
    await_start(fleet, a, "leaves");

    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(proxy,
                       (struct fault){FAULT_HOLD, .match = "watch=true", .except = "/leases"});
    struct replica standby =
        fleet_start(fleet, "a", ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    EVENTUALLY(
        metric_value(standby.metrics_port, "shardfleet_cache_objects{resource=\"widgets\"}") == 2);

    send_to_b(fleet, widget, 600000);
    await_start(fleet, b, "leaves");
    proc_stop(a.proc);
    await_start(fleet, standby, "stays");
    proc_stop(standby.proc);
    return journal_overlap(fleet);
}

static const char *roll_out_in_mid_reconcile(struct fleet *fleet)
{
    struct replica old = fleet_lead(fleet, "a", NULL);
    create_on_a(fleet, "busy", jsonf("{'sleepMs':600000}"));
    create_on_a(fleet, "idle", NULL);
    await_start(fleet, old, "busy");
    await_start(fleet, old, "idle");
    proc_signal(old.proc, SIGTERM);
    struct replica heir = fleet_start(fleet, "a", ARGV("--graceful-shutdown-timeout=1ms"));
    await_start(fleet, heir, "idle");
    proc_stop(heir.proc);
    proc_stop(old.proc);
    return journal_overlap(fleet);
}

/* Returns what the watchman finds, or NULL once the Widget has been reported. */
static const char *blind_the_only_leader(struct fleet *fleet, int64_t bound_ms)
{
    struct fault_proxy *proxy = fault_proxy_start();
    struct replica a =
        fleet_lead(fleet, "a", ARGV(BRIEF_LEASE, "--kubeconfig", fault_proxy_kubeconfig(proxy)));
    create_on_a(fleet, "w0", NULL);
    await_start(fleet, a, "w0");
    fault_proxy_inject(proxy, (struct fault){FAULT_RESET, .match = "/widgets?"});
    struct watchman *watchman = watchman_new(fleet, 1, bound_ms);
    const char *finding;
    while (!(finding = watchman_round(watchman)) && !watchman_reports(watchman))
        test_sleep_ms(500);
    return finding;
}

Test(canary, a_move_in_mid_reconcile_is_safe)
{
    REQUIRE(!move_in_mid_reconcile(fleet_lacking(NULL)));
}

Test(canary, a_move_in_mid_reconcile_is_reported_without_the_handoffs_wait)
{
    REQUIRE(move_in_mid_reconcile(fleet_lacking("handoff-wait")));
}

Test(canary, a_stale_standby_is_safe)
{
    REQUIRE(!take_over_with_a_stale_cache(fleet_lacking(NULL)));
}

Test(canary, a_stale_standby_is_reported_without_the_new_leaders_read)
{
    REQUIRE(take_over_with_a_stale_cache(fleet_lacking("leader-read")));
}

Test(canary, a_rollout_in_mid_reconcile_is_safe)
{
    REQUIRE(!roll_out_in_mid_reconcile(fleet_lacking(NULL)));
}

Test(canary, a_rollout_in_mid_reconcile_is_reported_if_the_successor_ignores_kept_keys)
{
    REQUIRE(roll_out_in_mid_reconcile(fleet_lacking("kept-keys")));
}

Test(canary, a_blind_leaders_object_is_shown_as_unserved)
{
    REQUIRE(!blind_the_only_leader(fleet_lacking(NULL), 60000));
}

Test(canary, a_blind_leader_that_stays_is_reported)
{
    REQUIRE(blind_the_only_leader(fleet_lacking("resigning"), 12000));
}
