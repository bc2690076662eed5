/* A leader that is told to stop while a reconcile runs, and its successor. */
#include "probe.h"
#include "support/fleet.h"

E2E_SUITE(stopping);

static const char *const one_lease[] = {"--leader-election-id=shard", SHORT_LEASE,
                                        "--graceful-shutdown-timeout=10m", NULL};

static const char *lease_field(const char *pointer)
{
    return api_field(textf(LEASES "/shard", test_namespace()), pointer);
}

static const char *stoppers(void)
{
    return lease_field("/metadata/annotations/shardfleet.io~1stopping");
}

/* A spec whose reconcile lasts until that file exists. */
static const char *until_exists(const char *file)
{
    return textf("{'count': true, 'calls': [{'apiVersion': 'v1', 'resource': 'namespaces', 'name': "
                 "'default', 'waitFor': '%s'}]}",
                 file);
}

struct stop {
    struct probe leader;
    const char *slow, *quick; /* Widgets */
    const char *latch;        /* the slow one's reconcile ends when this file is made */
};

static struct stop stop_in_mid_reconcile(const char *controllers)
{
    struct stop stop = {probe_lead(controllers, one_lease), .latch = textf("%s/go", temp_dir())};
    stop.quick = widget("quick", "{}");
    EVENTUALLY(is_reconciled(stop.quick));
    stop.slow = widget("slow", until_exists(stop.latch));
    EVENTUALLY(probe_events(stop.leader, "start", "slow") == 1);
    proc_signal(stop.leader.proc, SIGTERM);
    EVENTUALLY(
        text_contains(stoppers(), textf("widgets.test.shardfleet.io/%s/slow", test_namespace())));
    return stop;
}

Test(stopping, leaves_to_its_successor_all_but_the_running_key)
{
    struct stop stop = stop_in_mid_reconcile("widget");
    set_spec(stop.quick, "{'n': 1}");
    EVENTUALLY(metric_value(stop.leader.port, "workqueue_depth") == 1);

    struct probe heir = probe_lead("widget", one_lease);
    EVENTUALLY(is_reconciled(stop.quick));
    EVENTUALLY(metric_value(stop.leader.port, "workqueue_depth") == 0);
    CONSISTENTLY(500, probe_events(heir, "start", "slow") == 0);

    file_write(stop.latch, "");
    cr_assert_eq(proc_wait(stop.leader.proc), 0);
    cr_assert_eq(probe_events(stop.leader, "end", "slow"), 1);
    EVENTUALLY(api_field_is(stop.slow, "/status/count", "2"));
    REQUIRE(!*stoppers());
}

Test(stopping, keeps_every_key_of_a_serial_controller)
{
    struct stop stop = stop_in_mid_reconcile("widget:serial");
    struct probe heir = probe_lead("widget:serial", one_lease);
    CONSISTENTLY(500, probe_events(heir, "start", "quick") == 0);
    file_write(stop.latch, "");
    cr_assert_eq(proc_wait(stop.leader.proc), 0);
    EVENTUALLY(probe_events(heir, "start", "quick") && probe_events(heir, "start", "slow"));
}

Test(stopping, gets_the_lease_back_from_a_successor_that_stops_or_dies)
{
    struct stop stop = stop_in_mid_reconcile("widget");
    const char *first = lease_field("/spec/holderIdentity");
    proc_stop(probe_lead("widget", one_lease).proc);
    cr_assert_str_eq(lease_field("/spec/holderIdentity"), first);

    proc_kill(probe_lead("widget", one_lease).proc);
    struct probe heir = probe_lead("widget", one_lease);
    EVENTUALLY(probe_events(heir, "end", "quick") == 1);
    REQUIRE(probe_events(heir, "start", "slow") == 0);
    REQUIRE(probe_events(stop.leader, "cancelled", "slow") == 0);
    proc_kill(stop.leader.proc);
    file_write(stop.latch, "");
    EVENTUALLY(probe_events(heir, "end", "slow") == 1);
}

Test(stopping, in_a_ring_is_given_nothing_new_and_its_running_key_is_not_handed_off)
{
    struct fleet *fleet = fleet_new(NULL);
    struct replica a = fleet_lead(fleet, "a", ARGV("--graceful-shutdown-timeout=10m"));
    webhook_replica_start(fleet->ring, NULL);
    await_placement_on(fleet->ring, "a");
    const char *latch = textf("%s/go", temp_dir());
    const char *slow = widget("slow", until_exists(latch));
    EVENTUALLY(journal_count(fleet, " start ") == 1);
    proc_signal(a.proc, SIGTERM);
    EVENTUALLY(fleet_state_is(fleet, "a", "Stopping"));

    fleet_lead(fleet, "b", NULL);
    await_placement_on(fleet->ring, "b");
    for (int i = 0; i < 8; i++)
        REQUIRE(marks_are(fleet->ring, widget(textf("new%d", i), "{}"), "b,,b"));

    fleet_lead(fleet, "a", NULL);
    EVENTUALLY(fleet_state_is(fleet, "a", "Live"));
    api_ok(
        api_merge_patch(slow, jsonf("{'metadata':{'labels':{'%s':'b'}}}", fleet->ring->label_key)));
    CONSISTENTLY(1000, api_field_is(slow, "/status/shard", ""));
    file_write(latch, "");
    cr_assert_eq(proc_wait(a.proc), 0);
    EVENTUALLY(api_field_is(slow, "/status/shard", "b"));
    REQUIRE(!journal_overlap(fleet));
}
