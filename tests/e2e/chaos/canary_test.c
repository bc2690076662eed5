/* Two of the storm's episodes, staged so that they happen every time. The storm's own check passes
 * the real probe, and must report one that lacks part of the protocol (tests/canary/reckless.c). */
#include "suite.h"
#include "support/fault_proxy.h"
#include "support/fleet.h"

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
