/* Go controllers on controller-runtime (tests/peers), which know nothing of shardfleet. Each sees
 * only the ConfigMaps that have its label, and labels none itself. */
#include "base/text.h"
#include "support/e2e.h"
#include "support/webhook.h"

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
static const char *flux_shard(const char *shard)
{
    const char *selector = flux_selector(shard);
    unsigned char sum[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)selector, strlen(selector), sum);
    return jsonf("{'name':'%s','leases':[{'name':'peer-leader-election-%02x%02x%02x%02x'}]}", shard,
                 sum[0], sum[1], sum[2], sum[3]);
}

static struct proc *start_flux_peer(const char *shard)
{
    return start_peer(shard, textf("--watch-label-selector=%s", flux_selector(shard)));
}

static void start_leader_election_ring(void)
{
    ring = widget_ring_create(jsonf("{'protocol':'LeaderElection','labelKey':'%s.fluxcd.io/key',"
                                    "'failoverAfter':'1s','shards':[%s,%s]}",
                                    test_namespace(), flux_shard("a"), flux_shard("b")));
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
