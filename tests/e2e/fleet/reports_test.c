/* An object with no worker is reported in five places, for as long as that lasts. */
#include "common.h"

#include <signal.h>

E2E_SUITE(reports);

static struct run_result status_of(const struct fleet *fleet)
{
    return RUN(binary_path("shardfleet"), "status", fleet->ring->name);
}

/* Of a Widget, unless the name is RESOURCE/NAME. */
static const char *explain(const char *name)
{
    const char *object = text_contains(name, "/") ? name : textf("widgets/%s", name);
    return RUN_OK(binary_path("shardfleet"), "explain", object, "-n", test_namespace());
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

Test(reports, a_stopping_shard_for_all_but_what_it_is_running)
{
    struct fleet *fleet = fleet_new(jsonf("{'failoverAfter':'1h'}"));
    struct replica a = fleet_lead(fleet, "a", ARGV("--graceful-shutdown-timeout=10m"));
    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    const char *idle = create_pinned(fleet, "idle", "a", NULL);
    create_pinned(fleet, "slow", "a", jsonf("{'sleepMs':600000}"));
    EVENTUALLY(api_field_is(idle, "/status/shard", "a") && journal_count(fleet, "/slow ") > 0);

    proc_signal(a.proc, SIGTERM);
    EVENTUALLY(fleet_state_is(fleet, "a", "Stopping"));
    expect_no_worker(fleet, webhook, "idle", "Stopping", "a successor to");
    REQUIRE(metric_value(webhook.metrics_port, "shardfleet_ring_shards{state=\"Stopping\"}") == 1);
    require_text(explain("slow"), "the stopping leader");

    fleet_start(fleet, "a", NULL);
    expect_all_well(fleet, webhook);
    require_text(explain("slow"), "the stopping leader");
    proc_kill(a.proc); /* rather than wait for its sleep */
    api_ok(api_merge_patch(textf(WIDGETS "/slow", test_namespace()), jsonf("{'spec':null}")));
}

Test(reports, a_leader_that_cannot_watch)
{
    struct fleet *fleet = fleet_new(jsonf("{'failoverAfter':'1h'}"));
    struct fault_proxy *proxy = fault_proxy_start();
    fleet_lead(fleet, "a", ARGV(BRIEF_LEASE, "--kubeconfig", fault_proxy_kubeconfig(proxy)));
    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    const char *widget = create_pinned(fleet, "w", "a", NULL);
    EVENTUALLY(api_field_is(widget, "/status/shard", "a"));

    fault_proxy_inject(proxy, (struct fault){FAULT_RESET, .match = "/widgets?"});
    expect_no_worker(fleet, webhook, "w", "a cannot work: ", "a replica that can work");
    require_text(ring_condition_message(fleet->ring, "Assigned"), "shard a cannot work");
    fault_proxy_heal(proxy);
    expect_all_well(fleet, webhook);
}

Test(reports, a_shard_with_no_controller_for_the_resource)
{
    struct fleet *fleet =
        fleet_new(jsonf("{'resources':[{'group':'test.shardfleet.io','resource':'widgets'},"
                        "{'resource':'serviceaccounts'}]}"));
    fleet->controllers = "widget";
    fleet_lead(fleet, "a", NULL);
    api_ok(
        api_post(textf(NAMESPACES "/%s/serviceaccounts", test_namespace()),
                 jsonf("{'metadata':{'name':'x','labels':{'%s':'a'}}}", fleet->ring->label_key)));
    create_pinned(fleet, "w", "a", NULL);
    expect_no_worker(fleet, webhook_replica_start(fleet->ring, NULL), "serviceaccounts/x",
                     "has no controller for", "a to run a controller for serviceaccounts");
}

Test(reports, a_backoff_and_its_error_though_the_object_has_a_worker)
{
    struct fleet *fleet = fleet_new(NULL);
    fleet_lead(fleet, "a", ARGV(BRIEF_LEASE));
    const char *widget = create_pinned(fleet, "w", "a", jsonf("{'fail':true}"));
    EVENTUALLY(text_contains(explain("w"), "a backoff after "));
    EVENTUALLY(text_contains(explain("w"), "told to fail"));
    struct run_result status = status_of(fleet);
    REQUIRE(status.status == 0);
    require_text(status.out, "a is failing on 1 object, such as widgets.");
    require_text(status.out, "troubleshooting.md#a-reconcile-keeps-failing");
    require_text(explain("w"), "troubleshooting.md#a-reconcile-keeps-failing");
    api_ok(api_merge_patch(widget, jsonf("{'spec':null}")));
    EVENTUALLY(!text_contains(explain("w"), "backoff"));
}

Test(reports, a_handoff_that_was_given_up_and_asks_again_only_after_a_while)
{
    struct fleet *fleet = fleet_new(NULL);
    struct fault_proxy *proxy = fault_proxy_start();
    fleet_lead(fleet, "a", ARGV(BRIEF_LEASE, "--kubeconfig", fault_proxy_kubeconfig(proxy)));
    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    create_widgets(test_namespace(), 1, NULL);
    EVENTUALLY(fleet_has_settled(fleet, test_namespace(), ARGV("a")));

    fault_proxy_inject(
        proxy,
        (struct fault){FAULT_ANSWER, "/configmaps/w0?fieldManager=shardfleet-move", .status = 403});
    edit_ring(fleet, jsonf("{'shards':[{'name':'a','weight':0}]}"));
    fleet_start(fleet, "b", NULL);
    EVENTUALLY(ring_condition_is(fleet->ring, "Degraded", "True", "HandoffGivenUp"));
    fault_proxy_heal(proxy);
    CONSISTENTLY(3000, moves(webhook, "drain") == 1);
    require_text(ring_condition_message(fleet->ring, "Degraded"), "/w0 to b: ");
    struct run_result status = status_of(fleet);
    REQUIRE(status.status == 0); /* its old shard works on it */
    require_text(status.out, "1 handoff given up");
    require_text(explain("w0"), "its last handoff, to b, was given up");
    EVENTUALLY(ring_has_event(fleet->ring, "HandoffGivenUp"));

    EVENTUALLY(fleet_has_settled(fleet, test_namespace(), ARGV("b")) &&
               ring_condition_is(fleet->ring, "Degraded", "False", "AsExpected"));
    require_no_overlap(fleet);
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
