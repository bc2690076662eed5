/* Wrapped shards of a ring. The command is the probe, with no selector and no ring of its own. */
#include "support/e2e.h"
#include "support/fault_proxy.h"
#include "support/wrap.h"

E2E_SUITE(ring);

enum {
    WIDGET_COUNT = 12
};

static struct fleet *fleet;

static const char *const *probe(int metrics_port)
{
    return argv_join(ARGV(binary_path("tests/probe"), "--namespace", test_namespace(),
                          "--kube-api-qps=0", "--graceful-shutdown-timeout=3m",
                          "--leader-election-id=original", "--leader-election-namespace",
                          test_namespace(),
                          textf("--metrics-bind-address=127.0.0.1:%d", metrics_port)),
                     NULL);
}

static struct replica start(const char *shard, const char *const *flags)
{
    int port = free_port();
    const char *const *own =
        ARGV(textf("--controller-lease=%s/original", test_namespace()),
             textf("--controller-metrics-url=http://127.0.0.1:%d/metrics", port));
    return wrap_start(fleet, shard, argv_join(own, flags), probe(port));
}

static void await_settled(const char *const *shards)
{
    EVENTUALLY(fleet_has_settled(fleet, test_namespace(), shards));
}

static void require_one_worker(void)
{
    const char *overlap = journal_overlap(fleet);
    if (overlap)
        test_fail("%s", overlap);
    cr_assert_eq(journal_count(fleet, " finalize "), 0);
}

static const char *widget(void)
{
    return textf(WIDGETS "/w", test_namespace());
}

static const char *child(void)
{
    return textf(CONFIGMAPS "/w", test_namespace());
}

static const char *explain(void)
{
    return RUN_OK(binary_path("shardfleet"), "explain", "widgets/w", "-n", test_namespace(),
                  "--ring", fleet->ring->name);
}

static struct run_result status(void)
{
    return RUN(binary_path("shardfleet"), "status", fleet->ring->name);
}

static void pin_to_b(void)
{
    api_ok(api_merge_patch(widget(), marks_patch(fleet->ring, "b,,-")));
}

static void settle_one_on_a(void)
{
    wrap_start_webhook(fleet, ARGV("a", "b"));
    api_ok(api_post(textf(WIDGETS, test_namespace()), marked_widget(fleet->ring, "w", "a,,")));
    await_settled(ARGV("a", "b"));
}

/* Its reconcile then lasts until the file that this returns exists. */
static const char *hold_reconcile(void)
{
    const char *gate = textf("%s/gate", temp_dir());
    api_ok(api_merge_patch(widget(), jsonf("{'spec':{'calls':[{'apiVersion':'v1','resource':"
                                           "'configmaps','name':'w','waitFor':'%s'}]}}",
                                           gate)));
    const char *uid = api_field(widget(), "/metadata/uid");
    EVENTUALLY(journal_count(fleet, textf(" start widget %s/w %s 2\n", test_namespace(), uid)));
    return gate;
}

Test(ring, moves_families_on_a_join_and_a_failover)
{
    fleet = fleet_new(jsonf("{'failoverAfter':'1s'}"));
    struct replica a = start("a", NULL);
    wrap_start_webhook(fleet, ARGV("a"));
    create_widgets(test_namespace(), WIDGET_COUNT, jsonf("{'sleepMs':50}"));
    await_settled(ARGV("a"));
    int applies = child_applies();

    struct replica b = start("b", NULL);
    await_settled(ARGV("a", "b"));
    REQUIRE(metric_value(a.metrics_port, "shardfleet_wrap_stops_total{reason=\"handoffs\"}") > 0);
    REQUIRE(api_field(textf(LEASES "/original-b", test_namespace()), "/spec/holderIdentity")[0]);
    proc_stop(b.proc);
    await_settled(ARGV("a"));
    require_one_worker();
    cr_assert_eq(child_applies(), applies);
    EVENTUALLY(status().status == 0);
}

Test(ring, waits_for_an_idle_moment_and_says_so)
{
    fleet = fleet_new(NULL);
    struct replica a = start("a", ARGV("--max-idle-wait=1h"));
    start("b", NULL);
    settle_one_on_a();
    const char *gate = hold_reconcile();
    pin_to_b();
    EVENTUALLY(text_contains(explain(), "an idle moment") &&
               text_contains(explain(), "reconciles running: 1"));
    CONSISTENTLY(2000, !proc_logged(a.proc, "stopping the command"));
    REQUIRE(metric_value(a.metrics_port, "shardfleet_wrap_handoffs{direction=\"leaving\"}") == 1);
    cr_assert_eq(status().status, 0);

    file_write(gate, "");
    EVENTUALLY(marks_are(fleet->ring, widget(), "b,,-"));
    await_settled(ARGV("a", "b"));
    require_one_worker();
}

Test(ring, restarts_a_command_that_is_never_idle_at_the_limit)
{
    fleet = fleet_new(NULL);
    struct replica a = start("a", ARGV("--max-idle-wait=1s", "--graceful-shutdown-timeout=3m"));
    start("b", NULL);
    settle_one_on_a();
    const char *gate = hold_reconcile();
    pin_to_b();
    EVENTUALLY(proc_logged(a.proc, "reason=handoffs-overdue"));
    CONSISTENTLY(500, marks_are(fleet->ring, widget(), "a,b,-"));

    /* A command that is slow to exit leaves the whole shard with no worker. */
    EVENTUALLY(status().status == 1);
    REQUIRE(text_contains(status().out, "has yet to exit"));
    EVENTUALLY(ring_condition_is(fleet->ring, "Assigned", "False", "Strays"));
    file_write(gate, "");
    EVENTUALLY(marks_are(fleet->ring, widget(), "b,,-"));
    await_settled(ARGV("a", "b"));
    require_one_worker();
}

Test(ring, makes_the_waiting_moves_at_a_clean_stop)
{
    fleet = fleet_new(jsonf("{'failoverAfter':'1h'}"));
    struct replica a = start("a", ARGV("--max-idle-wait=1h"));
    start("b", NULL);
    settle_one_on_a();
    const char *gate = hold_reconcile();
    pin_to_b();
    EVENTUALLY(metric_value(a.metrics_port, "shardfleet_wrap_handoffs") == 1);
    proc_signal(a.proc, SIGTERM);
    EVENTUALLY(proc_logged(a.proc, "reason=shutdown"));
    file_write(gate, "");
    cr_assert_eq(proc_wait(a.proc), 0);
    EVENTUALLY(marks_are(fleet->ring, widget(), "b,,-") && marks_are(fleet->ring, child(), "b,,"));
    await_settled(ARGV("b"));
    require_one_worker();
}

Test(ring, hides_a_family_until_all_of_it_has_arrived)
{
    fleet = fleet_new(NULL);
    struct fault_proxy *proxy = fault_proxy_start();
    start("a", ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    struct replica b = start("b", NULL);
    settle_one_on_a();
    int applies = child_applies();
    fault_proxy_inject(proxy, (struct fault){FAULT_HOLD, textf("PATCH %s?", widget())});
    pin_to_b();
    EVENTUALLY(marks_are(fleet->ring, child(), "b,b,"));
    CONSISTENTLY(3000, marks_are(fleet->ring, child(), "b,b,") &&
                           metric_value(b.metrics_port, "shardfleet_wrap_stops_total") <= 0);

    fault_proxy_heal(proxy);
    EVENTUALLY(marks_are(fleet->ring, widget(), "b,,-") && marks_are(fleet->ring, child(), "b,,"));
    await_settled(ARGV("a", "b"));
    cr_assert_eq(child_applies(), applies);
}

Test(ring, shows_a_child_whose_owner_was_deleted_on_the_way)
{
    fleet = fleet_new(NULL);
    wrap_await_running(start("b", NULL));
    api_ok(api_post(
        textf(CONFIGMAPS, test_namespace()),
        jsonf("{'metadata':{'name':'w','labels':{'%s':'b','%s':'b'},'ownerReferences':[{"
              "'apiVersion':'test.shardfleet.io/v1','kind':'Widget','name':'w','uid':'gone',"
              "'controller':true}]}}",
              fleet->ring->label_key, fleet->ring->drain_key)));
    EVENTUALLY(marks_are(fleet->ring, child(), "b,,"));
}

/* As when a shard joins between the placing of a child and that of its owner. */
Test(ring, reunites_a_hidden_child_with_an_owner_that_is_placed_elsewhere)
{
    fleet =
        fleet_new(jsonf("{'shards':[{'name':'a','weight':0}],'resources':[{'group':"
                        "'test.shardfleet.io','resource':'widgets','owns':[{'resource':"
                        "'configmaps'},{'group':'test.shardfleet.io','resource':'widgets'}]}]}"));
    const char *uid =
        api_field(create_widget(test_namespace(), "owner", NULL, NULL), "/metadata/uid");
    api_ok(api_post(textf(WIDGETS, test_namespace()), marked_widget(fleet->ring, "w", "a,a,a")));
    api_ok(api_merge_patch(
        widget(), jsonf("{'metadata':{'ownerReferences':[{'apiVersion':'test.shardfleet.io/v1',"
                        "'kind':'Widget','name':'owner','uid':'%s','controller':true}]}}",
                        uid)));
    start("a", NULL);
    start("b", NULL);
    wrap_start_webhook(fleet, ARGV("b"));
    await_settled(ARGV("a", "b"));
}

Test(ring, that_never_rebalances_moves_on_a_drain_and_not_on_a_join)
{
    fleet = fleet_new(jsonf("{'rebalancePolicy':'Never'}"));
    struct replica a = start("a", NULL);
    wrap_start_webhook(fleet, ARGV("a"));
    create_widgets(test_namespace(), WIDGET_COUNT, NULL);
    await_settled(ARGV("a"));
    start("b", NULL);
    await_placement_on(fleet->ring, "b");
    CONSISTENTLY(2000, !proc_logged(a.proc, "stopping the command") &&
                           metric_value(a.metrics_port, "shardfleet_wrap_handoffs") == 0);
    wrap_drain(fleet, "a");
    await_settled(ARGV("b"));
    require_one_worker();
}

Test(ring, follows_a_kind_that_is_added_to_it)
{
    fleet = fleet_new(jsonf("{'resources':[{'group':'test.shardfleet.io','resource':'widgets'}]}"));
    struct replica a = start("a", NULL);
    api_ok(api_post(textf(WIDGETS, test_namespace()), marked_widget(fleet->ring, "w", "a,,a")));
    EVENTUALLY(api_get("%s", child()).status == 200);
    REQUIRE(marks_are(fleet->ring, child(), ",,"));
    api_ok(api_merge_patch(fleet->ring->path,
                           jsonf("{'spec':{'resources':[{'group':'test.shardfleet.io','resource':"
                                 "'widgets','owns':[{'resource':'configmaps'}]}]}}")));
    EVENTUALLY(marks_are(fleet->ring, child(), "a,,") && wrap_starts(a) > 1);
    wrap_await_running(a);
}

Test(ring, restarts_a_command_that_is_frozen)
{
    fleet = fleet_new(NULL);
    struct replica a = wrap_start(
        fleet, "a", ARGV(BRIEF_LEASE, textf("--controller-lease=%s/original", test_namespace())),
        argv_join(probe(free_port()), ARGV(BRIEF_LEASE)));
    EVENTUALLY(proc_logged(a.proc, "msg=leading lease=original"));
    wrap_freeze_command(a);
    api_ok(api_post(textf(WIDGETS, test_namespace()), marked_widget(fleet->ring, "w", "a,,a")));
    await_settled(ARGV("a"));
    REQUIRE(wrap_starts(a) > 1 && !proc_logged(a.proc, "all the shards share"));
}

Test(ring, names_the_flag_that_the_commands_election_needs)
{
    fleet = fleet_new(NULL);
    struct replica a = wrap_start(fleet, "a", NULL, probe(free_port()));
    EVENTUALLY(proc_logged(a.proc, textf("--controller-lease=%s/original", test_namespace())));
}

static const char *const *read_for_ever(const char *path)
{
    return argv_join(ARGV("sh", "-c", "while sleep 2; do kubectl get --raw \"$0\"; done"),
                     ARGV(path));
}

Test(ring, reports_a_command_that_waits_on_a_lease_that_all_the_shards_share)
{
    fleet = fleet_new(NULL);
    wrap_start(fleet, "a", NULL, read_for_ever(textf(LEASES "/shared", test_namespace())));
    wrap_start_webhook(fleet, ARGV("a"));
    create_widget(test_namespace(), "w", NULL, NULL);
    EVENTUALLY(ring_condition_is(fleet->ring, "Assigned", "False", "Strays") &&
               text_contains(explain(), textf("--controller-lease=%s/shared", test_namespace())));
    cr_assert_eq(status().status, 1);
}

Test(ring, whose_resource_is_misspelt_does_not_show_the_real_one_to_every_shard)
{
    fleet = fleet_new(jsonf("{'resources':[{'resource':'widgets'}]}"));
    create_widget(test_namespace(), "unplaced", NULL, NULL);
    struct replica a =
        wrap_start(fleet, "a", NULL, read_for_ever(textf(WIDGETS, test_namespace())));
    EVENTUALLY(proc_logged(a.proc, "WidgetList"));
    REQUIRE(!proc_logged(a.proc, "unplaced"));
}

static struct proc *start_unsharded(void)
{
    return proc_start(&(struct proc_options){
        .name = "unsharded",
        .argv = probe(free_port()),
        .env = ARGV("PROBE_ID=unsharded", textf("PROBE_JOURNAL=%s", fleet->journal),
                    textf("PROBE_CONTROLLERS=%s", fleet->controllers)),
    });
}

Test(ring, cuts_over_from_an_unsharded_installation_and_back)
{
    fleet = fleet_new(NULL);
    struct proc *unsharded = start_unsharded();
    create_widgets(test_namespace(), WIDGET_COUNT, jsonf("{'sleepMs':50,'requeueAfterMs':500}"));
    EVENTUALLY(api_count(CONFIGMAPS, test_namespace()) == WIDGET_COUNT);
    struct replica shards[] = {start("a", ARGV(BRIEF_LEASE)), start("b", ARGV(BRIEF_LEASE))};
    wrap_start_webhook(fleet, ARGV("a", "b"));
    EVENTUALLY(text_contains(status().out, "stop that installation to cut over"));
    create_widget(test_namespace(), "late", NULL, NULL);
    EVENTUALLY(api_count(CONFIGMAPS, test_namespace()) == WIDGET_COUNT + 1);
    REQUIRE(wrap_starts(shards[0]) == 0 && wrap_starts(shards[1]) == 0);

    proc_stop(unsharded);
    await_settled(ARGV("a", "b"));
    int before = journal_count(fleet, " unsharded start ");
    start_unsharded();
    CONSISTENTLY(1500, journal_count(fleet, " unsharded start ") == before);
    proc_stop(shards[0].proc);
    proc_stop(shards[1].proc);
    EVENTUALLY(journal_count(fleet, " unsharded start ") > before);
    require_one_worker();
}
