#include "common.h"
#include "support/commands.h"

E2E_SUITE(balance);

#define LOAD "{'balance':'Load'}"
#define PROMPT_SUMMARIES "--leader-elect-retry-period=500ms"

static const char *widget_path(int index)
{
    return textf(WIDGETS "/w%d", test_namespace(), index);
}

static const char *load_mark(const struct fleet *fleet, const char *path)
{
    return api_field(path,
                     textf("/metadata/annotations/load.shardfleet.io~1%s", fleet->ring->name));
}

static bool is_placed_for_load(const struct fleet *fleet, const char *path, const char *shard)
{
    return marks_are(fleet->ring, path, textf("%s,,%s", shard, shard)) &&
           sf_same(load_mark(fleet, path), shard);
}

/* The Widget that is `skip` after the first one on that shard. */
static int widget_on(const struct fleet *fleet, const char *shard, int skip)
{
    for (int i = 0; i < WIDGET_COUNT; i++) {
        if (marks_are(fleet->ring, widget_path(i), textf("%s,,%s", shard, shard)) && skip-- == 0)
            return i;
    }
    return -1;
}

static int count_on(const char *const *paths, int count, const char *shard)
{
    int found = 0;
    for (int i = 0; i < count; i++)
        found += api_field_is(paths[i], "/status/shard", shard);
    return found;
}

/* It is declined if a write of the Widget's last reconcile is still on its way. */
static void place_for_load(const struct fleet *fleet, const char *path, const char *shard)
{
    while (!is_placed_for_load(fleet, path, shard)) {
        EVENTUALLY(begin_load_move(fleet, path, shard));
        EVENTUALLY(!text_contains(api_field(path, "/metadata/labels"), fleet->ring->drain_key));
    }
}

static void require_quiet(const struct fleet *fleet, struct replica leader)
{
    REQUIRE(metric_value(leader.metrics_port, "shardfleet_handoffs_given_up_total") == 0);
    REQUIRE(!proc_logged(leader.proc, "given up"));
    REQUIRE(!ring_has_event(fleet->ring, "HandoffGivenUp"));
    require_no_overlap(fleet);
}

Test(balance, declines_a_running_object_and_keeps_a_placement_until_its_shard_or_policy_goes)
{
    struct settled_fleet run =
        settle(jsonf("{'balance':'Load','failoverAfter':'1s'}"), ARGV("a", "b"), NULL);
    const struct fleet *fleet = run.fleet;
    bool a_has_more = fleet_share(fleet, test_namespace(), "a") >= WIDGET_COUNT / 2;
    const char *from = a_has_more ? "a" : "b";
    const char *to = a_has_more ? "b" : "a";
    struct replica sender = run.leaders[!a_has_more];
    int index = widget_on(fleet, from, 0);
    const char *moved = widget_path(index);
    const char *running = widget_path(widget_on(fleet, from, 1));

    api_ok(api_merge_patch(running, jsonf("{'spec':{'sleepMs':600000}}")));
    EVENTUALLY(journal_count(fleet, textf("%s 2\n", api_field(running, "/metadata/uid"))) > 0);
    EVENTUALLY(begin_load_move(fleet, running, to));
    EVENTUALLY(is_placed_for_load(fleet, running, from));
    EVENTUALLY(metric_value(sender.metrics_port, "shardfleet_handoffs_declined_total") == 1);
    REQUIRE(!text_contains(api_get("%s", running).body, "\"handoff.shardfleet.io/"));
    REQUIRE(journal_count(fleet, " cancelled ") == 0);

    place_for_load(fleet, moved, to);
    EVENTUALLY(api_field_is(moved, "/status/shard", to));
    const char *name = textf("w%d", index);
    expect_json(
        JSON_OF(0, "explain", "widget", name, "-n", test_namespace(), "--ring", fleet->ring->name),
        "/rings/0/reason", "load");

    /* A manifest that knows nothing of the fleet, and one exported before the move. */
    for (int exported = 0; exported < 2; exported++) {
        const char *manifest =
            marked_widget(fleet->ring, name, exported ? textf("%s,,%s", from, from) : ",,");
        api_ok(api_apply(moved, manifest));
        REQUIRE(is_placed_for_load(fleet, moved, to));
    }
    api_ok(api_merge_patch(moved, jsonf("{'metadata':{'annotations':null,'labels':null}}")));
    api_ok(
        api_merge_patch(moved, jsonf("{'metadata':{'annotations':{'load.shardfleet.io/%s':null}}}",
                                     fleet->ring->name)));
    REQUIRE(is_placed_for_load(fleet, moved, to));
    const char *backup =
        text_replace(marked_widget(fleet->ring, "restored", "a,,a"), "\"annotations\":{",
                     jsonf("'annotations':{'load.shardfleet.io/%s':'a',", fleet->ring->name));
    REQUIRE(text_contains(backup, "load.shardfleet.io"));
    sf_value restored = api_ok(api_post(textf(WIDGETS "?dryRun=All", test_namespace()), backup));
    REQUIRE(!text_contains(json_text(restored, "/metadata/annotations"), "load."));

    /* A new webhook's sweep takes back an object with no mark, and so has seen ours. */
    proc_signal(run.webhook.proc, SIGTERM);
    proc_wait(run.webhook.proc);
    const char *astray = widget_path(widget_on(fleet, from, 1));
    api_ok(api_merge_patch(textf("%s?fieldManager=shardfleet-move", astray),
                           marks_patch(fleet->ring, textf("%s,%s,%s", from, to, to))));
    EVENTUALLY(marks_are(fleet->ring, astray, textf("%s,,%s", to, to)));
    webhook_replica_start(fleet->ring, NULL);
    EVENTUALLY(marks_are(fleet->ring, astray, textf("%s,,%s", from, from)));
    REQUIRE(is_placed_for_load(fleet, moved, to));

    expect_json(JSON_OF(0, "plan", fleet->ring->name, "--balance=Hash"), "/moves/0/name", name);
    edit_ring(fleet, jsonf("{'balance':'Hash'}"));
    EVENTUALLY(marks_are(fleet->ring, moved, textf("%s,,%s", from, from)));
    REQUIRE(!*load_mark(fleet, moved));
    require_quiet(fleet, sender);

    edit_ring(fleet, jsonf(LOAD));
    place_for_load(fleet, moved, to);
    proc_signal(run.leaders[a_has_more].proc, SIGTERM);
    EVENTUALLY(marks_are(fleet->ring, moved, textf("%s,,%s", from, from)));
    REQUIRE(!*load_mark(fleet, moved));
    proc_kill(sender.proc); /* rather than wait for its sleep */
}

Test(balance, gives_an_idle_shard_the_work_that_is_queued_behind_a_long_reconcile)
{
    struct fleet *fleet = fleet_new(jsonf(LOAD));
    const char *const *flags = ARGV(PROMPT_SUMMARIES, "--max-concurrent-reconciles=1");
    struct replica a = fleet_start(fleet, "a", flags);
    fleet_start(fleet, "b", flags);
    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    await_placement_on(fleet->ring, "a");
    await_placement_on(fleet->ring, "b");
    create_pinned(fleet, "slow", "a", jsonf("{'sleepMs':600000}"));
    EVENTUALLY(journal_count(fleet, textf("%s start ", a.id)) == 1);
    const char *pinned = create_pinned(fleet, "pinned", "a", NULL);
    create_widgets(test_namespace(), 2 * WIDGET_COUNT, NULL);

    for (int i = 0; i < 2 * WIDGET_COUNT; i++)
        EVENTUALLY(api_field_is(widget_path(i), "/status/shard", "b"));
    REQUIRE(moves(webhook, "backlog") > 0 && marks_are(fleet->ring, pinned, "a,,-"));
    REQUIRE(journal_count(fleet, textf("%s start ", a.id)) == 1);
    require_quiet(fleet, a);
    proc_kill(a.proc);
}

Test(balance, is_previewed_on_a_hash_ring_and_then_evens_out_steady_load)
{
    struct settled_fleet run =
        settle(NULL, ARGV("a", "b"), ARGV(PROMPT_SUMMARIES, "--max-concurrent-reconciles=4"));
    const struct fleet *fleet = run.fleet;
    const char *ring = fleet->ring->name;
    const char *busy = fleet_share(fleet, test_namespace(), "a") >= WIDGET_COUNT / 2 ? "a" : "b";
    const char *dear[4];
    for (int i = 0; i < 4; i++) {
        dear[i] = widget_path(widget_on(fleet, busy, i));
        api_ok(api_merge_patch(dear[i], jsonf("{'spec':{'sleepMs':200,'requeueAfterMs':900}}")));
    }
    EVENTUALLY(json_is(JSON_OF(0, "plan", ring, "--balance=Load"), "/moves/0/reason", "load"));
    REQUIRE(sf_count(sf_member(JSON_OF(0, "plan", ring), "moves")) == 0 &&
            moves(run.webhook, NULL) == 0);
    REFUSES(2, "is not Hash or Load", "plan", ring, "--balance=Count");

    edit_ring(fleet, jsonf(LOAD));
    EVENTUALLY_WITHIN(300, count_on(dear, 4, busy) == 2);
    REQUIRE(moves(run.webhook, "load") >= 2);
    require_quiet(fleet, run.leaders[0]);

    edit_ring(fleet, jsonf("{'shards':[{'name':'mute','tenants':['nobody']}]}"));
    widget_ring_hold_lease(fleet->ring, "mute");
    expect_text(EXITS(0, "plan", ring), "shard mute has no usable load summary");
}
