#include "common.h"

#include <string.h>

E2E_SUITE(handoff);

/* When the server received the fleet's last relabelling of that object, or "". The log's own order
 * is that of the replies, and under load not even that. */
static const char *last_move(const char *log, const char *resource, int index)
{
    const char *needle = textf("/%s/w%d?fieldManager=shardfleet-move", resource, index);
    const char *last = "";
    for (const char *line = log, *end; (end = strchr(line, '\n')); line = end + 1) {
        if (!memmem(line, (size_t)(end - line), needle, strlen(needle)))
            continue;
        sf_value entry = sf_parse(line, (size_t)(end - line));
        const char *received = json_text(entry, "/requestReceivedTimestamp");
        /* A shard whose watch shows that the object has left hangs up, which is logged as 504. */
        bool has_landed = json_is(entry, "/responseStatus/code", "200") ||
                          json_is(entry, "/responseStatus/code", "504");
        if (has_landed && strcmp(received, last) > 0)
            last = received;
    }
    return last;
}

/* How many Widgets have moved after their child, or -1 if any has moved otherwise. */
static int moved_children_first(void)
{
    const char *log = audited("patch", "");
    int moved = 0;
    for (int i = 0; i < WIDGET_COUNT; i++) {
        const char *child = last_move(log, "configmaps", i);
        const char *widget = last_move(log, "widgets", i);
        if (!*child && !*widget)
            continue;
        if (!*child || strcmp(child, widget) >= 0)
            return -1;
        moved++;
    }
    return moved;
}

Test(handoff, gives_a_newcomer_its_share_children_first_and_moves_nothing_else)
{
    struct settled_fleet run = settle(NULL, ARGV("a", "b"), NULL);
    int applies = child_applies();
    REQUIRE(applies >= WIDGET_COUNT);
    fleet_start(run.fleet, "c", NULL);
    EVENTUALLY(fleet_has_settled(run.fleet, test_namespace(), ARGV("a", "b", "c")));

    int share = fleet_share(run.fleet, test_namespace(), "c");
    EVENTUALLY(moves(run.webhook, "rebalance") == share);
    REQUIRE(moves(run.webhook, NULL) == share);
    REQUIRE(proc_log_count(run.webhook.proc, "to=c reason=rebalance") == share);

    EVENTUALLY(moved_children_first() == share);
    REQUIRE(child_applies() == applies);
    REQUIRE(journal_count(run.fleet, " finalize ") == 0);
    require_no_overlap(run.fleet);
}

Test(handoff, waits_for_every_controller_and_needs_no_webhook)
{
    struct fleet *fleet = fleet_new(NULL);
    fleet->controllers = "widget:owns second:debounce=1000";
    struct replica a = fleet_start(fleet, "a", NULL);
    struct replica b = fleet_start(fleet, "b", NULL);
    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    await_placement_on(fleet->ring, "b");

    const char *widget = create_pinned(fleet, "slow", "a", jsonf("{'sleepMs':4000}"));
    EVENTUALLY(journal_count(fleet, textf("%s start second", a.id)) > 0);
    repin(fleet, widget, "b");
    proc_kill(webhook.proc);
    EVENTUALLY(metric_value(a.metrics_port, "shardfleet_handoff_oldest_seconds") > 0);
    EVENTUALLY(journal_count(fleet, textf("%s start widget", b.id)) > 0);

    REQUIRE(marks_are(fleet->ring, widget, "b,,-"));
    REQUIRE(journal_count(fleet, textf("%s cancelled", a.id)) == 0);
    require_no_overlap(fleet);
    EVENTUALLY(metric_value(a.metrics_port, "shardfleet_handoff_oldest_seconds") == 0);
    proc_kill(b.proc); /* rather than wait for its sleep */
}

Test(handoff, puts_an_arrival_behind_changes_unless_its_status_is_out_of_date)
{
    struct fleet *fleet = fleet_new(NULL);
    fleet->controllers = "widget:owns,generation,workers=1";
    fleet_start(fleet, "a", NULL);
    struct replica b = fleet_start(fleet, "b", NULL);
    webhook_replica_start(fleet->ring, NULL);
    await_placement_on(fleet->ring, "a");
    await_placement_on(fleet->ring, "b");
    const char *blocker = create_pinned(fleet, "blocker", "b", jsonf("{'sleepMs':60000}"));
    const char *settled = create_pinned(fleet, "settled", "a", NULL);
    const char *behind =
        create_pinned(fleet, "behind", "a", jsonf("{'status':{'observedGeneration':0}}"));
    EVENTUALLY(api_field_is(settled, "/status/shard", "a") &&
               api_field_is(behind, "/status/shard", "a") &&
               journal_count(fleet, textf("%s start", b.id)) == 1);

    repin(fleet, settled, "b");
    EVENTUALLY(metric_value(b.metrics_port, "workqueue_depth") == 1);
    repin(fleet, behind, "b");
    EVENTUALLY(metric_value(b.metrics_port, "workqueue_depth") == 2);
    create_pinned(fleet, "new", "b", jsonf("{'sleepMs':60000}"));
    EVENTUALLY(metric_value(b.metrics_port, "workqueue_depth") == 3);

    api_ok(api_delete("%s", blocker));
    EVENTUALLY(journal_count(fleet, textf("%s start widget %s/new", b.id, test_namespace())) == 1);
    EVENTUALLY(api_field_is(behind, "/status/shard", "b"));
    REQUIRE(api_field_is(settled, "/status/shard", "a"));
    api_ok(api_delete(WIDGETS "/new", test_namespace()));
    EVENTUALLY(api_field_is(settled, "/status/shard", "b"));
}

Test(handoff, is_finished_by_the_next_holder_of_the_lease)
{
    struct settled_fleet run = settle(jsonf("{'failoverAfter':'1h'}"), ARGV("a", "b"), NULL);
    const char *widget = create_pinned(run.fleet, "left", "a", NULL);
    EVENTUALLY(api_field_is(widget, "/status/shard", "a"));
    proc_stop(run.leaders[0].proc);
    repin(run.fleet, widget, "b");
    REQUIRE(marks_are(run.fleet->ring, widget, "a,b,-"));

    struct replica heir = fleet_start(run.fleet, "a", NULL);
    EVENTUALLY(api_field_is(widget, "/status/shard", "b"));
    REQUIRE(journal_count(run.fleet, textf("%s start widget %s/left", heir.id, test_namespace())) ==
            0);
}

Test(handoff, has_the_receiver_read_its_children_for_an_arrival_but_not_for_a_new_object)
{
    struct settled_fleet run = settle(NULL, ARGV("a"), NULL);
    struct fault_proxy *proxy = fault_proxy_start();
    fleet_lead(run.fleet, "b", ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    EVENTUALLY(fleet_has_settled(run.fleet, test_namespace(), ARGV("a", "b")));

    int reads = fault_proxy_requests(proxy, "GET /api/v1/configmaps");
    const char *born_here = create_pinned(run.fleet, "born-here", "b", NULL);
    const char *moving = create_pinned(run.fleet, "moving", "a", NULL);
    EVENTUALLY(api_field_is(born_here, "/status/shard", "b") &&
               api_field_is(moving, "/status/shard", "a"));
    REQUIRE(fault_proxy_requests(proxy, "GET /api/v1/configmaps") == reads);

    int applies = child_applies();
    fault_proxy_inject(proxy, (struct fault){FAULT_HOLD, .match = "GET /api/v1/configmaps"});
    repin(run.fleet, moving, "b");
    EVENTUALLY(fault_proxy_requests(proxy, "GET /api/v1/configmaps") > reads);
    CONSISTENTLY(500, api_field_is(moving, "/status/shard", "a"));
    fault_proxy_heal(proxy);
    EVENTUALLY(api_field_is(moving, "/status/shard", "b"));
    REQUIRE(child_applies() == applies);
}

static bool all_on(const char *const *paths, const char *shard)
{
    for (; *paths; paths++) {
        if (!api_field_is(*paths, "/status/shard", shard))
            return false;
    }
    return true;
}

/* Returns the webhook. */
static struct webhook_replica move_a_family(const char *controllers)
{
    struct fleet *fleet = fleet_new(jsonf("{'failoverAfter':'1s'," NESTED_WIDGETS "}"));
    fleet->controllers = controllers;
    const char *parent = create_widget(test_namespace(), "parent", NULL, NULL);
    const char *child = create_owned(textf(WIDGETS, test_namespace()), "Widget", "child", parent);
    const char *const *family =
        ARGV(parent, child,
             create_owned(textf(WIDGETS, test_namespace()), "Widget", "grandchild", child));
    struct replica a = fleet_start(fleet, "a", NULL);
    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    EVENTUALLY(all_on(family, "a"));

    fleet_lead(fleet, "b", NULL);
    edit_ring(fleet, jsonf("{'shards':[{'name':'a','weight':0}]}"));
    EVENTUALLY(all_on(family, "b"));
    edit_ring(fleet, jsonf("{'shards':[{'name':'b','weight':0}]}"));
    EVENTUALLY(all_on(family, "a"));

    proc_stop(a.proc);
    edit_ring(fleet, jsonf("{'shards':null}"));
    EVENTUALLY(all_on(family, "b"));
    require_no_overlap(fleet);
    return webhook;
}

Test(handoff, takes_along_children_that_are_main_resources_as_does_a_failover)
{
    REQUIRE(moves(move_a_family("widget:owns,nested"), "owner") == 0);
}

Test(handoff, leaves_to_the_rebalancer_children_that_the_program_does_not_own)
{
    REQUIRE(moves(move_a_family("widget:owns"), "owner") > 0);
}

Test(handoff, takes_along_a_child_that_is_a_main_resource_with_no_controller_on_the_shard)
{
    struct fleet *fleet =
        fleet_new(jsonf("{'resources':[{'resource':'configmaps'},{'group':'test.shardfleet.io',"
                        "'resource':'widgets','owns':[{'resource':'configmaps'}]}]}"));
    fleet_lead(fleet, "a", NULL);
    fleet_lead(fleet, "b", NULL);
    webhook_replica_start(fleet->ring, NULL);
    await_placement_on(fleet->ring, "a");
    const char *widget = create_pinned(fleet, "w", "a", NULL);
    const char *child = textf(CONFIGMAPS "/w", test_namespace());
    EVENTUALLY(api_field_is(widget, "/status/shard", "a") && api_get("%s", child).status == 200);

    repin(fleet, widget, "b");
    EVENTUALLY(api_field_is(widget, "/status/shard", "b"));
    REQUIRE(marks_are(fleet->ring, child, "b,,b"));
}
