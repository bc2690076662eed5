#include "common.h"

E2E_SUITE(failover);

static bool has_lease(const struct fleet *fleet, const char *shard)
{
    return api_get(LEASES "/%s.%s", test_namespace(), fleet->ring->name, shard).status != 404;
}

Test(failover, follows_a_crash_and_a_scale_down_and_cleans_up)
{
    struct settled_fleet run =
        settle(jsonf("{'failoverAfter':'2s'}"), ARGV("a", "b", "c"), ARGV(BRIEF_LEASE));
    int applies = child_applies();
    int orphans = fleet_share(run.fleet, test_namespace(), "c");
    proc_kill(run.leaders[2].proc);
    journal_note(run.fleet, run.leaders[2], "killed");
    EVENTUALLY(fleet_has_settled(run.fleet, test_namespace(), ARGV("a", "b")));
    EVENTUALLY(moves(run.webhook, "failover") >= orphans);

    proc_stop(run.leaders[1].proc);
    EVENTUALLY(fleet_has_settled(run.fleet, test_namespace(), ARGV("a")));
    EVENTUALLY(!has_lease(run.fleet, "b") && !has_lease(run.fleet, "c"));
    EVENTUALLY(api_field_is(run.fleet->ring->path, "/status/strayObjects", "0") &&
               fleet_state_is(run.fleet, "b", "") && fleet_state_is(run.fleet, "a", "Live"));
    REQUIRE(api_field_is(run.fleet->ring->path, "/status/conditions/0/status", "True"));
    REQUIRE(metric_value(run.webhook.metrics_port, "shardfleet_ring_shards{state=\"Live\"}") == 1);
    REQUIRE(child_applies() == applies);
    REQUIRE(journal_count(run.fleet, " finalize ") == 0);
    require_no_overlap(run.fleet);
}

Test(failover, leaves_a_pin_and_its_lease_and_reports_it)
{
    struct settled_fleet run = settle(jsonf("{'failoverAfter':'1s'}"), ARGV("a", "b"), NULL);
    const char *ring = run.fleet->ring->path;
    const char *pinned = create_pinned(run.fleet, "pinned", "b", NULL);
    EVENTUALLY(api_field_is(pinned, "/status/shard", "b"));
    proc_stop(run.leaders[1].proc);
    EVENTUALLY(fleet_has_settled(run.fleet, test_namespace(), ARGV("a")));
    EVENTUALLY(api_field_is(ring, "/status/strayObjects", "1") &&
               fleet_state_is(run.fleet, "b", "Down"));
    REQUIRE(api_field_is(ring, "/status/conditions/1/reason", "Strays"));
    REQUIRE(metric_value(run.webhook.metrics_port, "shardfleet_stray_objects") == 1);
    CONSISTENTLY(1000, has_lease(run.fleet, "b") && marks_are(run.fleet->ring, pinned, "b,,-"));

    repin(run.fleet, pinned, "a");
    EVENTUALLY(api_field_is(pinned, "/status/shard", "a") && !has_lease(run.fleet, "b"));
    EVENTUALLY(api_field_is(ring, "/status/conditions/1/reason", "AllAssigned"));
}

Test(failover, is_not_caused_by_a_restart_or_a_rolling_update)
{
    struct settled_fleet run =
        settle(jsonf("{'failoverAfter':'1h','shardsPerTenant':2}"), ARGV("a", "b", "c"), NULL);
    int busy = fleet_share(run.fleet, test_namespace(), "a") ? 0 : 1;
    const char *name = busy ? "b" : "a";
    proc_stop(run.leaders[busy].proc);
    EVENTUALLY(fleet_state_is(run.fleet, name, "Waiting"));
    CONSISTENTLY(1500, moves(run.webhook, NULL) == 0);
    struct replica restarted = fleet_lead(run.fleet, name, NULL);
    EVENTUALLY(fleet_state_is(run.fleet, name, "Live"));

    edit_ring(run.fleet, jsonf("{'failoverAfter':'10s'}"));
    struct replica standby = fleet_start(run.fleet, name, NULL);
    EVENTUALLY(proc_logged(standby.proc, "joined ring"));
    proc_stop(restarted.proc);
    EVENTUALLY(journal_count(run.fleet, textf("%s end", standby.id)) > 0);
    CONSISTENTLY(1500, moves(run.webhook, NULL) == 0);
    REQUIRE(!text_contains(audited("patch", ""), "shardfleet-move"));
    require_no_overlap(run.fleet);
}

Test(failover, creates_the_lease_of_a_shard_that_never_had_one)
{
    struct fleet *fleet = fleet_new(jsonf("{'failoverAfter':'1s'}"));
    api_ok(api_post(textf(WIDGETS, test_namespace()),
                    marked_widget(fleet->ring, "restored", "ghost,,ghost")));
    fleet_start(fleet, "a", NULL);
    struct webhook_replica webhook = webhook_replica_start(fleet->ring, ARGV(BRIEF_LEASE));
    EVENTUALLY(fleet_has_settled(fleet, test_namespace(), ARGV("a")));
    EVENTUALLY(text_contains(audited("delete", "leases"), ".ghost") && !has_lease(fleet, "ghost"));
    REQUIRE(proc_logged(webhook.proc, "from=ghost to=a reason=failover"));
}

Test(failover, that_keeps_failing_is_tried_ever_more_seldom)
{
    struct fleet *fleet = fleet_new(jsonf("{'failoverAfter':'1s'}"));
    const char *widgets = textf(WIDGETS, test_namespace());
    api_ok(api_post(widgets, marked_widget(fleet->ring, "stuck", "ghost,,ghost")));
    widget_ring_hold_lease(fleet->ring, "a");
    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(proxy,
                       (struct fault){FAULT_ANSWER, textf("PATCH %s", widgets), .status = 403});
    webhook_replica_start(fleet->ring,
                          ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy), BRIEF_LEASE));
    EVENTUALLY(fault_proxy_strikes(proxy) > 0);
    CONSISTENTLY(5000, fault_proxy_strikes(proxy) <= 5); /* with no backoff, two a second */

    fault_proxy_heal(proxy);
    EVENTUALLY(marks_are(fleet->ring, textf("%s/stuck", widgets), "a,,a"));
}

Test(failover, does_not_count_time_without_sight_of_the_leases)
{
    struct fleet *fleet = fleet_new(jsonf("{'failoverAfter':'5s'}"));
    struct fault_proxy *proxy = fault_proxy_start();
    fleet_start(fleet, "a", NULL);
    struct replica b = fleet_lead(fleet, "b", NULL);
    struct webhook_replica webhook =
        webhook_replica_start(fleet->ring, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    create_widgets(test_namespace(), WIDGET_COUNT, NULL);
    EVENTUALLY(fleet_has_settled(fleet, test_namespace(), ARGV("a", "b")));

    proc_stop(b.proc);
    EVENTUALLY(fleet_state_is(fleet, "b", "Waiting"));
    fault_proxy_inject(proxy, (struct fault){FAULT_RESET, .match = "shardfleet.io%2Fring"});
    EVENTUALLY(fault_proxy_strikes(proxy) > 0);
    CONSISTENTLY(6500, moves(webhook, "failover") == 0);
    fault_proxy_heal(proxy);
    EVENTUALLY(fleet_has_settled(fleet, test_namespace(), ARGV("a")));
}

Test(failover, pages_through_more_objects_than_it_will_hold)
{
    enum {
        COUNT = 520
    };
    struct fleet *fleet = fleet_new(jsonf("{'failoverAfter':'1s'}"));
    for (int i = 0; i < COUNT; i++)
        api_ok(api_post(textf(WIDGETS, test_namespace()),
                        marked_widget(fleet->ring, textf("w%d", i), "a,,a")));
    widget_ring_hold_lease(fleet->ring, "a");
    widget_ring_hold_lease(fleet->ring, "b");
    api_ok(api_merge_patch(textf(LEASES "/%s.a", test_namespace(), fleet->ring->name),
                           jsonf("{'spec':{'holderIdentity':null}}")));

    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    EVENTUALLY_WITHIN(300, moves(webhook, "failover") == COUNT);
    REQUIRE(fleet_share(fleet, test_namespace(), "b") == COUNT);
    REQUIRE(text_count(audited("patch", "widgets"), "\n") <= 2 * COUNT); /* none is wasted */
    EVENTUALLY(!has_lease(fleet, "a"));
}
