/* plan, drain and undrain. */
#include "command.h"

#include "support/fault_proxy.h"

E2E_SUITE(moves);

enum {
    WIDGET_COUNT = 24
};

#define DRAINING "/metadata/annotations/shardfleet.io~1draining"

static void start_shard(const struct widget_ring *ring, const char *shard)
{
    START(binary_path("tests/probe"), "--ring", ring->name, "--shard-label-selector",
          textf("%s=%s", ring->label_key, shard), "--namespace", test_namespace());
}

static int count_on(const struct widget_ring *ring, const char *shard)
{
    return api_count(WIDGETS "?labelSelector=%s=%s,!%s", test_namespace(), ring->label_key, shard,
                     ring->drain_key);
}

/* A real webhook and shard `a`, which has all the Widgets. */
static const struct widget_ring *start_fleet(void)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    webhook_replica_start(ring, NULL);
    start_shard(ring, "a");
    await_placement_on(ring, "a");
    for (int i = 0; i < WIDGET_COUNT; i++)
        create_widget(test_namespace(), textf("widget-%d", i), NULL, NULL);
    EVENTUALLY(count_on(ring, "a") == WIDGET_COUNT);
    return ring;
}

Test(moves, plan_writes_nothing_and_foretells_what_the_fleet_does)
{
    const struct widget_ring *ring = start_fleet();
    struct fault_proxy *proxy = fault_proxy_start();
    sf_value plan =
        JSON_OF(0, "plan", ring->name, "--add", "b", "--kubeconfig", fault_proxy_kubeconfig(proxy));
    REQUIRE(fault_proxy_requests(proxy, "GET /") == fault_proxy_requests(proxy, " /"));
    int moves = (int)sf_count(sf_at(plan, "/moves"));
    REQUIRE(moves > 0 && json_is(plan, "/shards/1/after", textf("%d", moves)));

    start_shard(ring, "b");
    SF_EACH (move, sf_at(plan, "/moves")) {
        const char *path = textf(WIDGETS "/%s", test_namespace(), json_text(move.value, "/name"));
        EVENTUALLY(marks_are(ring, path, "b,,b"));
    }
    REQUIRE(count_on(ring, "a") == WIDGET_COUNT - moves);
    expect_text(EXITS(0, "plan", ring->name), "0 of 24 objects would move");
}

Test(moves, plan_takes_children_along_and_shows_pins_that_would_be_left)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    widget_ring_hold_lease(ring, "a");
    widget_ring_hold_lease(ring, "b");
    put_widget(ring, "child", "a,,a", put_widget(ring, "parent", "a,,a", NULL));
    put_widget(ring, "pinned", "a,,-", NULL);

    const char *text = EXITS(0, "plan", ring->name, "--remove", "a");
    expect_text(text, "2 of 3 objects would move");
    expect_text(text, "a Down 3 2 0 1");
    expect_text(text, "widgets/child a -> b it follows its owner");
    expect_text(text, "1 object would have no live shard");
    REFUSES(1, "has no shard \"c\"; it has a, b", "plan", ring->name, "--remove=c");
    REFUSES(1, "b is live already", "plan", ring->name, "--add=b");
    REFUSES(2, "cannot name a shard", "plan", ring->name, "--add=Big One");
}

Test(moves, drain_empties_a_shard_but_for_pins_and_undrain_fills_it_again)
{
    const struct widget_ring *ring = start_fleet();
    start_shard(ring, "b");
    EVENTUALLY(count_on(ring, "b") > 0);
    const char *pinned = put_widget(ring, "pinned", "a,,-", NULL);

    struct run_result drain = SHARDFLEET("drain", ring->name, "a");
    expect_text(expect_exit(1, drain), "a still has 1 object");
    expect_text(drain.out, "widgets/pinned a a person pinned it");
    expect_text(drain.err, "Draining a");
    REQUIRE(count_on(ring, "a") == 1 && count_on(ring, "b") == WIDGET_COUNT);

    /* As drain advises. */
    api_ok(
        api_merge_patch(pinned, jsonf("{'metadata': {'labels': {'%s': null}}}", ring->label_key)));
    expect_json(JSON_OF(0, "drain", ring->name, "a"), "/remaining", "[]");
    REQUIRE(count_on(ring, "a") == 0);
    expect_text(EXITS(0, "status", ring->name), "a Live, draining");

    expect_text(EXITS(0, "undrain", ring->name, "a"), "a is no longer draining");
    EVENTUALLY(count_on(ring, "a") > 0);
}

Test(moves, drain_says_so_when_nothing_moves_and_gives_up_on_time)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    widget_ring_hold_lease(ring, "a");
    widget_ring_hold_lease(ring, "b");
    put_widget(ring, "first", "a,,a", NULL);

    struct run_result timed = SHARDFLEET("drain", ring->name, "a", "--timeout=500ms");
    expect_text(expect_exit(1, timed), "a still has 1 object");
    expect_text(timed.err, "a is not empty after 500ms, and goes on draining");

    struct proc *drain = START(binary_path("shardfleet"), "drain", ring->name, "a");
    EVENTUALLY(proc_logged(drain, "is shardfleet webhook running?"));
    EXITS(0, "undrain", ring->name, "a");
    REQUIRE(proc_wait(drain) == 1 && proc_logged(drain, "somebody has undrained a"));
}

Test(moves, drains_at_the_same_moment_keep_each_other)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    struct proc *drains[4];
    for (int i = 0; i < 5; i++)
        widget_ring_hold_lease(ring, textf("s%d", i));
    for (int i = 0; i < 4; i++)
        drains[i] =
            START(binary_path("shardfleet"), "drain", ring->name, textf("s%d", i), "--wait=false");
    for (int i = 0; i < 4; i++)
        REQUIRE(proc_wait(drains[i]) == 0);
    for (int i = 0; i < 4; i++)
        expect_json(JSON_OF(0, "undrain", ring->name, textf("s%d", i)), "/changed", "true");
    REQUIRE(api_field_is(ring->path, DRAINING, ""));

    expect_text(EXITS(0, "undrain", ring->name, "s0"), "s0 was not draining");
    REFUSES(1, "has no shard \"s9\"", "drain", ring->name, "s9");
    REFUSES(1, "has no shard \"s9\"", "undrain", ring->name, "s9");
    REQUIRE(api_field_is(ring->path, DRAINING, ""));
}

Test(moves, drain_refuses_the_last_shard_that_a_tenant_can_use)
{
    const struct widget_ring *ring =
        widget_ring_create(jsonf("{'shards': [{'name': 'own', 'tenants': ['acme']},"
                                 " {'name': 'idle', 'weight': 0}]}"));
    for (const char *const *shard = ARGV("a", "b", "own", "idle"); *shard; shard++)
        widget_ring_hold_lease(ring, *shard);
    REFUSES(1, "own is the last live shard that can take the objects of tenant acme", "drain",
            ring->name, "own");
    EXITS(0, "drain", ring->name, "a");
    REFUSES(1, "b is the last live shard that can take new objects", "drain", ring->name, "b");
    put_widget(ring, "first", "b,,b", NULL);
    REFUSES(1, test_namespace(), "drain", ring->name, "b", "--wait=false");
    REQUIRE(api_field_is(ring->path, DRAINING, "a"));
    EXITS(0, "drain", ring->name, "a");
}

Test(moves, a_draining_shard_takes_new_objects_only_while_no_other_can)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    widget_ring_hold_lease(ring, "a");
    api_ok(api_merge_patch(
        ring->path, jsonf("{'metadata': {'annotations': {'shardfleet.io/draining': 'a'}}}")));
    webhook_replica_start(ring, NULL);
    await_placement_on(ring, "a");
    const char *widget = create_widget(test_namespace(), "first", NULL, NULL);
    expect_text(EXITS(1, "drain", ring->name, "a"), "no live shard may take");
    widget_ring_hold_lease(ring, "b");
    EVENTUALLY(marks_are(ring, widget, "a,b,b"));
}
