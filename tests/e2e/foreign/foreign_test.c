/* Go controllers on controller-runtime (tests/peers), which know nothing of shardfleet. Each sees
 * only the ConfigMaps that have its label, and labels none itself. */
#include "base/text.h"
#include "support/e2e.h"
#include "support/fault_proxy.h"
#include "support/fleet.h"

#include <openssl/sha.h>
#include <string.h>

E2E_SUITE(foreign);

enum {
    WIDGET_COUNT = 24,
};

static const struct widget_ring *ring;

static struct proc *start_peer(const char *shard, const char *flag)
{
    if (!file_exists(binary_path("tests/peer")))
        test_fail("build the Go peer first: go build -C tests/peers -o %s/tests/peer", BUILD_DIR);
    const char *const *argv =
        ARGV(binary_path("tests/peer"), "--namespace", test_namespace(), "--shard", shard, flag);
    return proc_start(&(struct proc_options){.argv = argv, .name = shard, .any_exit = true});
}

static const char *widget_path(const char *name)
{
    return textf(WIDGETS "/%s", test_namespace(), name);
}

static const char *child_path(const char *name)
{
    return textf(CONFIGMAPS "/%s", test_namespace(), name);
}

static int widgets_on(const char *shard)
{
    return api_count(WIDGETS "?labelSelector=%s%%3D%s", test_namespace(), ring->label_key, shard);
}

/* The Widget and its ConfigMap are on one shard, and that shard was the last to write there. */
static bool is_settled(const char *name)
{
    char *marks = textf("%s", marks_in(ring, api_get("%s", widget_path(name)).json));
    const char *shard = strsep(&marks, ",");
    return shard[0] && marks[0] == ',' && marks_are(ring, child_path(name), textf("%s,,", shard)) &&
           api_field_is(child_path(name), "/data/shard", shard);
}

static void await_all_settled(void)
{
    for (int i = 0; i < WIDGET_COUNT; i++)
        EVENTUALLY(is_settled(textf("w%d", i)));
}

static const char *child_uids(void)
{
    const char *uids = "";
    for (int i = 0; i < WIDGET_COUNT; i++)
        uids = textf("%s %s", uids, api_field(child_path(textf("w%d", i)), "/metadata/uid"));
    return uids;
}

/* Every Widget and every child is labelled as it is created, and only that shard sees it. */
static void spread_widgets(struct proc *a, struct proc *b)
{
    await_placement_on(ring, "a");
    await_placement_on(ring, "b");
    for (int i = 0; i < WIDGET_COUNT; i++)
        create_widget(test_namespace(), textf("w%d", i), NULL, NULL);
    await_all_settled();
    for (int i = 0; i < WIDGET_COUNT; i++) {
        const char *name = textf("w%d", i);
        bool on_a = marks_are(ring, widget_path(name), "a,,a");
        REQUIRE(!proc_logged(on_a ? b : a, textf("start %s\n", name)));
    }
    REQUIRE(widgets_on("a") > 0 && widgets_on("b") > 0);

    const char *orphaned = child_path("w0");
    const char *before = marks_in(ring, api_get("%s", orphaned).json);
    REQUIRE(sf_same(marks_in(ring, api_ok(api_merge_patch(orphaned, marks_patch(ring, ",,")))),
                    before));
}

static void expect_failover_to_a(struct proc *b)
{
    const char *children = child_uids();
    proc_kill(b);
    EVENTUALLY(widgets_on("a") == WIDGET_COUNT);
    await_all_settled();
    cr_assert_str_eq(child_uids(), children);
}

static const char *flux_selector(const char *shard)
{
    return textf("%s.fluxcd.io/key=%s", test_namespace(), shard);
}

/* As the recipe in docs/other-controllers.md computes it. */
static const char *flux_lease(const char *selector)
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)selector, strlen(selector), sum);
    return textf("peer-leader-election-%02x%02x%02x%02x", sum[0], sum[1], sum[2], sum[3]);
}

static const char *flux_shard(const char *shard)
{
    return jsonf("{'name':'%s','leases':[{'name':'%s'}]}", shard, flux_lease(flux_selector(shard)));
}

static struct proc *start_flux_peer(const char *shard)
{
    return start_peer(shard, textf("--watch-label-selector=%s", flux_selector(shard)));
}

static void create_leader_election_ring(const char *more_spec)
{
    ring = widget_ring_create(
        textf("{%s,%s}", more_spec,
              jsonf("'protocol':'LeaderElection','labelKey':'%s.fluxcd.io/key','shards':[%s,%s]",
                    test_namespace(), flux_shard("a"), flux_shard("b"))));
}

static void start_leader_election_ring(void)
{
    create_leader_election_ring(jsonf("'failoverAfter':'1s'"));
    webhook_replica_start(ring, NULL);
}

Test(foreign, leader_election_spreads_and_fails_over_but_takes_nothing_from_a_live_shard)
{
    start_leader_election_ring();
    struct proc *a = start_flux_peer("a");
    struct proc *b = start_flux_peer("b");
    spread_widgets(a, b);
    expect_failover_to_a(b);

    start_flux_peer("b");
    await_placement_on(ring, "b");
    CONSISTENTLY(2000, widgets_on("a") == WIDGET_COUNT);
}

Test(foreign, leader_election_passes_a_new_label_through_and_the_children_follow)
{
    start_leader_election_ring();
    start_flux_peer("a");
    start_flux_peer("b");
    await_placement_on(ring, "a");
    await_placement_on(ring, "b");
    api_ok(api_post(textf(WIDGETS, test_namespace()), marked_widget(ring, "w", "a,,")));
    EVENTUALLY(is_settled("w"));

    sf_value moved = api_ok(api_merge_patch(widget_path("w"), marks_patch(ring, "b,,-")));
    cr_assert_str_eq(marks_in(ring, moved), "b,,-");
    EVENTUALLY(is_settled("w"));
}

static bool shard_is(const char *shard, const char *state)
{
    SF_EACH (entry, sf_at(api_get("%s", ring->path).json, "/status/shards")) {
        if (json_is(entry.value, "/name", shard))
            return json_is(entry.value, "/state", state);
    }
    return false;
}

static const char *shard_of(const char *path)
{
    return json_text(
        sf_member(sf_at(api_get("%s", path).json, "/metadata/labels"), ring->label_key), "");
}

/* Returns the shard that admission gave them all. */
static const char *create_together(const char *prefix)
{
    const char *home = shard_of(create_widget(test_namespace(), prefix, NULL, NULL));
    for (int i = 0; i < 5; i++)
        cr_assert_str_eq(
            shard_of(create_widget(test_namespace(), textf("%s%d", prefix, i), NULL, NULL)), home);
    return home;
}

Test(foreign, leader_election_keeps_a_tenant_together_through_a_restart_and_a_failover)
{
    create_leader_election_ring(jsonf("'failoverAfter':'1h','shardsPerTenant':1"));
    struct proc *peers[] = {start_flux_peer("a"), start_flux_peer("b")};
    webhook_replica_start(ring, NULL);
    EVENTUALLY(shard_is("a", "Live") && shard_is("b", "Live") &&
               ring_condition_is(ring, "Ready", "True", "Serving"));
    const char *home = create_together("first");
    const char *other = sf_same(home, "a") ? "b" : "a";

    proc_stop(peers[sf_same(home, "b")]);
    EVENTUALLY(shard_is(home, "Waiting"));
    cr_assert_str_eq(create_together("meanwhile"), home);

    api_ok(api_merge_patch(ring->path, jsonf("{'spec':{'failoverAfter':'1s'}}")));
    EVENTUALLY(widgets_on(other) == 12);
    start_flux_peer(home);
    EVENTUALLY(shard_is(home, "Live"));
    cr_assert_str_eq(create_together("afterwards"), other);
    REQUIRE(ring_condition_is(ring, "Degraded", "False", "AsExpected"));

    api_ok(api_merge_patch(widget_path("first"), marks_patch(ring, textf("%s,,-", home))));
    EVENTUALLY(ring_condition_is(ring, "Degraded", "True", "TenantSplit"));
    cr_assert_str_eq(create_together("despite"), other);
}

static const char *create_owned_widget(const char *name, const char *owner)
{
    api_ok(api_post(
        textf(WIDGETS, test_namespace()),
        jsonf("{'apiVersion':'test.shardfleet.io/v1','kind':'Widget','metadata':{'name':'%s',"
              "'ownerReferences':[{'apiVersion':'test.shardfleet.io/v1','kind':'Widget',"
              "'controller':true,'name':'%s','uid':'%s'}]}}",
              name, owner, api_field(widget_path(owner), "/metadata/uid"))));
    return widget_path(name);
}

static bool family_is_on(const char *shard)
{
    return widgets_on(shard) == 3 && is_settled("w") && is_settled("child") &&
           is_settled("grandchild");
}

Test(foreign, leader_election_brings_along_a_child_that_is_a_main_resource)
{
    create_leader_election_ring(jsonf(
        "'failoverAfter':'1s','resources':[{'group':'test.shardfleet.io','resource':'widgets',"
        "'owns':[{'resource':'configmaps'},{'group':'test.shardfleet.io','resource':'widgets'}]}"
        "]"));
    webhook_replica_start(ring, NULL);
    start_flux_peer("a");
    struct proc *b = start_flux_peer("b");
    await_placement_on(ring, "a");
    await_placement_on(ring, "b");
    api_ok(api_post(textf(WIDGETS, test_namespace()), marked_widget(ring, "w", "a,,")));
    create_owned_widget("child", "w");
    create_owned_widget("grandchild", "child");
    EVENTUALLY(family_is_on("a"));

    api_ok(api_merge_patch(widget_path("w"), marks_patch(ring, "b,,-")));
    EVENTUALLY(family_is_on("b"));
    api_ok(api_merge_patch(widget_path("w"), marks_patch(ring, "b,,b")));
    proc_stop(b);
    EVENTUALLY(family_is_on("a"));
}

static void expect_objects_to_stay_with(struct proc *original)
{
    const char *widget = create_widget(test_namespace(), "w", NULL, jsonf("{'holdOn':'original'}"));
    EVENTUALLY(proc_logged(original, "holding w"));
    struct proc *a = start_flux_peer("a");
    webhook_replica_start(ring, NULL);
    await_placement_on(ring, "a");
    EVENTUALLY(ring_condition_is(ring, "Assigned", "True", "AllAssigned"));
    CONSISTENTLY(1500, marks_are(ring, widget, ",,") && !proc_logged(a, "start w"));
    RUN_OK(binary_path("shardfleet"), "status", ring->name);
    REQUIRE(text_contains(RUN_OK(binary_path("shardfleet"), "explain", "widgets/w", "-n",
                                 test_namespace(), "--ring", ring->name),
                          "the controller of unlabelled objects has it"));

    proc_stop(original);
    EVENTUALLY(is_settled("w"));
}

Test(foreign, leader_election_takes_nothing_from_fluxs_original_controller_until_that_stops)
{
    create_leader_election_ring(jsonf("'failoverAfter':'1s'"));
    const char *flag = textf("--watch-label-selector=!%s", ring->label_key);
    expect_objects_to_stay_with(start_peer("original", flag));
    struct proc *again = start_peer("original", flag);
    EVENTUALLY(proc_logged(again, "uccessfully acquired lease"));
}

Test(foreign, leader_election_takes_nothing_from_a_controller_whose_lease_is_listed)
{
    const char *selector = textf("!%s.fluxcd.io/key,!other", test_namespace());
    create_leader_election_ring(
        jsonf("'failoverAfter':'1s','unshardedLeases':[{'name':'%s'}]", flux_lease(selector)));
    expect_objects_to_stay_with(
        start_peer("original", textf("--watch-label-selector=%s", selector)));
}

static struct proc *start_ring_peer(const char *shard)
{
    return start_peer(shard, textf("--controllerring=%s", ring->name));
}

static struct proc *start_controller_ring(void)
{
    ring = widget_ring_create(jsonf("{'protocol':'ControllerRing','failoverAfter':'1s'}"));
    return webhook_replica_start(ring, NULL).proc;
}

Test(foreign, controller_ring_spreads_fails_over_and_rebalances)
{
    start_controller_ring();
    struct proc *a = start_ring_peer("a");
    struct proc *b = start_ring_peer("b");
    spread_widgets(a, b);
    int share_of_b = widgets_on("b");
    expect_failover_to_a(b);

    start_ring_peer("b");
    EVENTUALLY(widgets_on("b") == share_of_b);
    await_all_settled();
}

static int successful_moves(const char *resource)
{
    int count = 0;
    char *rest = textf("%s", audited("patch", resource));
    for (char *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n"))
        count += strstr(line, "shardfleet-move") && strstr(line, "\"code\":200");
    return count;
}

Test(foreign, controller_ring_does_not_wait_for_a_pod_that_released_its_lease)
{
    ring = widget_ring_create(jsonf("{'protocol':'ControllerRing','failoverAfter':'1h'}"));
    webhook_replica_start(ring, NULL);
    struct proc *b = start_ring_peer("b");
    spread_widgets(start_ring_peer("a"), b);
    int share = widgets_on("b");
    proc_stop(b);
    EVENTUALLY(widgets_on("a") == WIDGET_COUNT);
    await_all_settled();
    EVENTUALLY(successful_moves("widgets") == share && successful_moves("configmaps") == share);
    EVENTUALLY(api_get(LEASES "/b", test_namespace()).status == 404);
}

Test(foreign, controller_ring_keeps_a_dead_pods_lease_while_a_write_may_yet_land)
{
    ring = widget_ring_create(jsonf("{'protocol':'ControllerRing','failoverAfter':'1s'}"));
    api_ok(api_post(textf(WIDGETS, test_namespace()), marked_widget(ring, "w", "b,,b")));
    start_ring_peer("a");
    struct proc *b = start_ring_peer("b");
    EVENTUALLY(proc_logged(b, "start w"));
    proc_stop(b);

    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(
        proxy, (struct fault){FAULT_ANSWER, textf("PATCH %s", widget_path("w")), .status = 504});
    struct proc *webhook =
        webhook_replica_start(ring, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy))).proc;
    EVENTUALLY(proc_logged(webhook, "move will be tried again"));
    fault_proxy_heal(proxy);
    EVENTUALLY(is_settled("w"));
    CONSISTENTLY(2000, shard_is("b", "FailingOver"));
}

Test(foreign, controller_ring_leaves_what_another_sharder_labelled_until_its_pod_goes)
{
    ring = widget_ring_create(jsonf("{'protocol':'ControllerRing'}"));
    for (int i = 0; i < WIDGET_COUNT; i++)
        api_ok(api_post(textf(WIDGETS, test_namespace()),
                        marked_widget(ring, textf("w%d", i), "b,,")));
    start_ring_peer("a");
    struct proc *b = start_ring_peer("b");
    EVENTUALLY(api_count(CONFIGMAPS, test_namespace()) >= WIDGET_COUNT);
    webhook_replica_start(ring, NULL);
    await_placement_on(ring, "a");
    await_placement_on(ring, "b");
    await_all_settled();
    CONSISTENTLY(1000, widgets_on("b") == WIDGET_COUNT);
    proc_stop(b);
    EVENTUALLY(widgets_on("a") == WIDGET_COUNT);
    await_all_settled();
}

/* Returns once shard a is in a reconcile of "w" that lasts until release(), with a pin to b. */
static void begin_a_slow_handoff(struct proc *a)
{
    await_placement_on(ring, "a");
    await_placement_on(ring, "b");
    api_ok(api_post(textf(WIDGETS, test_namespace()), marked_widget(ring, "w", "a,,")));
    EVENTUALLY(is_settled("w"));
    api_ok(api_merge_patch(widget_path("w"), jsonf("{'spec':{'holdOn':'a'}}")));
    EVENTUALLY(proc_logged(a, "holding w"));
    api_ok(api_merge_patch(widget_path("w"), marks_patch(ring, "b,,-")));
}

static void release(void)
{
    api_ok(api_merge_patch(widget_path("w"), jsonf("{'spec':{'holdOn':null}}")));
}

Test(foreign, controller_ring_waits_for_the_running_reconcile)
{
    start_controller_ring();
    struct proc *b = start_ring_peer("b");
    begin_a_slow_handoff(start_ring_peer("a"));
    CONSISTENTLY(1000, marks_are(ring, widget_path("w"), "a,b,-") && !proc_logged(b, "start w"));
    release();
    EVENTUALLY(marks_are(ring, widget_path("w"), "b,,-") && is_settled("w"));
}

Test(foreign, controller_ring_can_acknowledge_with_the_webhook_down)
{
    struct proc *webhook = start_controller_ring();
    start_ring_peer("b");
    begin_a_slow_handoff(start_ring_peer("a"));
    const char *trial = textf("%s?dryRun=All", widget_path("w"));
    proc_stop(webhook);
    EVENTUALLY(api_merge_patch(trial, marks_patch(ring, "a,,-")).status == 403);
    release();
    EVENTUALLY(marks_are(ring, widget_path("w"), ",,-"));
    webhook_replica_start(ring, NULL);
    EVENTUALLY(is_settled("w"));
}
