/* An object with no worker is reported in five places, for as long as that lasts. */
#include "common.h"

E2E_SUITE(reports);

static struct run_result status_of(const struct fleet *fleet)
{
    return RUN(binary_path("shardfleet"), "status", fleet->ring->name);
}

static const char *explain(const char *name)
{
    return RUN_OK(binary_path("shardfleet"), "explain", textf("widgets/%s", name), "-n",
                  test_namespace());
}

static void require_text(const char *text, const char *part)
{
    if (!text_contains(text, part))
        test_fail("\"%s\" is not in:\n%s", part, text);
}

/* `why` is in what status says of the object, and `wait` in what explain does. */
static void expect_no_worker(const struct fleet *fleet, struct webhook_replica webhook,
                             const char *name, const char *why, const char *wait)
{
    EVENTUALLY(ring_condition_is(fleet->ring, "Assigned", "False", "Strays") &&
               api_field_is(fleet->ring->path, "/status/strayObjects", "1"));
    EVENTUALLY(ring_has_event(fleet->ring, "Strays"));
    REQUIRE(metric_value(webhook.metrics_port, "shardfleet_stray_objects") == 1);
    struct run_result status = status_of(fleet);
    REQUIRE(status.status == 1);
    require_text(status.out, "1 object with no live shard");
    require_text(status.out, why);
    const char *explanation = explain(name);
    require_text(explanation, "Worker");
    require_text(explanation, wait);
}

static void expect_all_well(const struct fleet *fleet, struct webhook_replica webhook)
{
    EVENTUALLY(ring_condition_is(fleet->ring, "Assigned", "True", "AllAssigned"));
    REQUIRE(metric_value(webhook.metrics_port, "shardfleet_stray_objects") == 0);
    REQUIRE(status_of(fleet).status == 0);
}

Test(reports, a_shard_that_waits_for_a_leader)
{
    struct fleet *fleet = fleet_new(jsonf("{'failoverAfter':'1h'}"));
    struct replica a = fleet_lead(fleet, "a", NULL);
    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    create_pinned(fleet, "w", "a", NULL);
    expect_all_well(fleet, webhook);

    proc_stop(a.proc);
    expect_no_worker(fleet, webhook, "w", "Waiting", "a to start");
    require_text(ring_condition_message(fleet->ring, "Assigned"), "shard a is Waiting");
    fleet_start(fleet, "a", NULL);
    expect_all_well(fleet, webhook);
}

Test(reports, a_handoff_that_its_shard_says_is_stuck)
{
    struct fleet *fleet = fleet_new(NULL);
    widget_ring_hold_lease(fleet->ring, "a");
    api_ok(api_post(textf(WIDGETS, test_namespace()), marked_widget(fleet->ring, "w", "a,b,-")));
    const char *report = jsonf("{'by':'test','waits':[{'object':'widgets.test.shardfleet.io/%s/w',"
                               "'kind':'Handoff','error':'a policy says no'}]}",
                               test_namespace());
    api_ok(
        api_merge_patch(textf(LEASES "/%s.a", test_namespace(), fleet->ring->name),
                        textf("{\"metadata\":{\"annotations\":{\"shardfleet.io/report\":\"%s\"}}}",
                              text_replace(report, "\"", "\\\""))));
    expect_no_worker(fleet, webhook_replica_start(fleet->ring, NULL), "w", "cannot hand it over",
                     "a policy says no");
}

Test(reports, a_ring_that_is_refused)
{
    const char *spec = jsonf("{'labelKey':'%s'}", unique_name("key"));
    widget_ring_create(spec);
    test_sleep_ms(1000); /* creation times are in whole seconds */
    struct fleet *fleet = fleet_new(spec);
    widget_ring_hold_lease(fleet->ring, "a");
    create_pinned(fleet, "w", "a", NULL);
    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    EVENTUALLY(ring_condition_is(fleet->ring, "Assigned", "False", "Refused") &&
               ring_has_event(fleet->ring, "Refused"));
    REQUIRE(metric_value(webhook.metrics_port,
                         "shardfleet_ring_condition{condition=\"Assigned\"}") == 0);
    struct run_result status = status_of(fleet);
    REQUIRE(status.status == 1);
    require_text(status.out, "its ring is refused");
    require_text(explain("w"), "the older ring");
}

Test(reports, that_it_cannot_tell_while_it_cannot_list)
{
    struct fleet *fleet = fleet_new(NULL);
    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(proxy, (struct fault){FAULT_ANSWER, "/widgets?", .status = 403});
    webhook_replica_start(fleet->ring, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    EVENTUALLY(ring_condition_is(fleet->ring, "Assigned", "Unknown", "CannotList"));

    fault_proxy_heal(proxy);
    EVENTUALLY(ring_condition_is(fleet->ring, "Assigned", "True", "AllAssigned"));
}

Test(reports, a_move_that_keeps_failing)
{
    struct fleet *fleet = fleet_new(NULL);
    widget_ring_hold_lease(fleet->ring, "a");
    const char *widget = create_widget(test_namespace(), "w", NULL, NULL);
    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(proxy,
                       (struct fault){FAULT_ANSWER, textf("PATCH %s", widget), .status = 403});
    webhook_replica_start(fleet->ring, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    EVENTUALLY(ring_condition_is(fleet->ring, "Degraded", "True", "MoveFailing") &&
               ring_condition_is(fleet->ring, "Assigned", "False", "Strays"));
    require_text(ring_condition_message(fleet->ring, "Degraded"), textf("%s/w", test_namespace()));
    fault_proxy_heal(proxy);
    EVENTUALLY(ring_condition_is(fleet->ring, "Degraded", "False", "AsExpected") &&
               ring_condition_is(fleet->ring, "Assigned", "True", "AllAssigned"));
}
