#include "base/alloc.h"
#include "base/text.h"
#include "fixture.h"
#include "shard/ring/verdict.h"

TestSuite(verdict, .timeout = 300);

#define A_IS_EMPTIED "'shards':[{'name':'a','weight':0}]"
#define D_IS_HOMES "'shards':[{'name':'d','tenants':['home']}]"
#define NEVER "'rebalancePolicy':'Never'"
#define LOAD "'balance':'Load'"
#define B_IS_HEAVY "'shards':[{'name':'b','weight':1000}]"
#define PODS "'protocol':'ControllerRing'"
#define MUTE "'protocol':'LeaderElection',"

static const char *judged(const struct sf_roster *roster, const char *object, const char *owner)
{
    static const char *const actions[] = {"stay",      "place",   "hand-off",
                                          "fail-over", "recover", "follow"};
    struct sf_subject subject = widget_in("home", "w");
    struct sf_verdict verdict =
        sf_judge(roster, &subject, marks(object), owner ? marks(owner) : NULL);
    return textf("%s%s%s (%s)%s", actions[verdict.action], verdict.target[0] ? " " : "",
                 verdict.target, sf_reason_name(verdict.reason), verdict.stray ? " stray" : "");
}

Test(verdict, for_each_kind_of_object)
{
    const struct {
        const char *spec, *shards, *object, *owner, *expected;
    } cases[] = {
        {"", "a", ",,", NULL, "place a (unassigned) stray"},
        {"", "a?", ",,", NULL, "stay (no-shard) stray"},
        {"", "a", "a,,a", NULL, "stay (in-place)"},
        {A_IS_EMPTIED, "a b", "a,,a", NULL, "hand-off b (drain)"},
        {A_IS_EMPTIED, "a b", "a,,-", NULL, "stay (pinned)"},
        {A_IS_EMPTIED, "a", "a,,a", NULL, "stay (no-shard)"},
        {"", "a? b", "a,,a", NULL, "stay (awaiting-leader)"},
        {"", "a! b", "a,,a", NULL, "fail-over b (failover) stray"},
        {"", "b", "a,,a", NULL, "fail-over b (failover) stray"},
        {"", "a! b", "a,,-", NULL, "stay (pinned) stray"},
        {NEVER "," A_IS_EMPTIED, "a b", "a,,a", NULL, "hand-off b (drain)"},
        {NEVER, "a! b", "a,,a", NULL, "fail-over b (failover) stray"},
        {NEVER ",'shards':[{'name':'b','weight':1000}]", "a b", "a,,a", NULL,
         "stay (not-rebalanced)"},
        /* A load mark beats the hash, and nothing else. */
        {LOAD "," B_IS_HEAVY, "a b", "a,,a,a", NULL, "stay (load)"},
        {B_IS_HEAVY, "a b", "a,,a,a", NULL, "hand-off b (rebalance)"},
        {LOAD "," B_IS_HEAVY, "a b", "a,,a,c", NULL, "hand-off b (rebalance)"},
        {LOAD "," B_IS_HEAVY ",'shardsPerTenant':1", "a b", "a,,a,a", NULL,
         "hand-off b (rebalance)"},
        {LOAD "," A_IS_EMPTIED, "a b", "a,,a,a", NULL, "hand-off b (drain)"},
        {LOAD, "a? b", "a,,a,a", NULL, "stay (awaiting-leader)"},
        {LOAD, "a! b", "a,,a,a", NULL, "fail-over b (failover) stray"},
        {LOAD "," D_IS_HOMES, "a d", "a,,a,a", NULL, "hand-off d (dedication) stray"},
        {LOAD, "a b", "a,,a,a", "b,,b", "hand-off b (owner)"},
        /* A handoff is finished, wherever it leads. */
        {"", "a b", "a,c,c", NULL, "stay (handing-off)"},
        {"", "a! b c!", "a,c,-", NULL, "fail-over c (failover) stray"},
        /* Dedication beats a pin, in both directions, and never spills. */
        {D_IS_HOMES, "a d", "a,,-", NULL, "hand-off d (dedication) stray"},
        {"", "a d+", "d,,-", NULL, "hand-off a (dedication) stray"},
        {D_IS_HOMES, "a d!", "d,,d", NULL, "stay (no-shard) stray"},
        /* An owner beats the hash and a pin. */
        {"", "a b", ",,", "c,,-", "place c (unassigned) stray"},
        {"", "a b", ",,", ",,", "stay (awaiting-owner) stray"},
        {"", "a b", "a,,-", "b,,b", "hand-off b (owner)"},
        {"", "a b", "a,,a", "a,b,b", "stay (awaiting-owner)"},
        {"", "a! b", "a,,a", "a,,-", "stay (awaiting-owner) stray"},
        {"", "a! b", "a,,a", "a,b,b", "fail-over b (failover) stray"},
        {D_IS_HOMES, "a d", "a,,a", "a,,a", "stay (in-place) stray"},
        {MUTE A_IS_EMPTIED, "a b", "a,,a", NULL, "stay (cannot-acknowledge)"},
        {MUTE A_IS_EMPTIED, "a! b", "a,,a", NULL, "fail-over b (failover) stray"},
        {MUTE A_IS_EMPTIED, "b", "x,,x", NULL, "stay (leases-unknown) stray"},
        /* Where nobody hands over, a child follows an owner that has left, and only such an owner.
         */
        {MUTE A_IS_EMPTIED, "a b", "a,,a", "b,,-", "follow b (owner)"},
        {MUTE A_IS_EMPTIED, "a b", "a,b,b", "b,,-", "follow b (owner)"},
        {MUTE A_IS_EMPTIED, "a b", "a,b,b", "a,b,b", "stay (cannot-acknowledge)"},
        {MUTE A_IS_EMPTIED, "a b!", "a,,a", "b,,-", "stay (awaiting-owner)"},
        /* Another sharder's label lasts as long as its pod. A person's lasts longer. */
        {PODS, "a b", "a,,", NULL, "stay (adopted)"},
        {PODS, "a! b", "a,,", NULL, "fail-over b (failover) stray"},
        {PODS "," A_IS_EMPTIED, "a b", "a,,", NULL, "hand-off b (drain)"},
        {PODS, "a! b", "a,,-", NULL, "stay (pinned) stray"},
        {"", "a! b", "a,,", NULL, "stay (pinned) stray"},
    };
    for (size_t i = 0; i < SF_COUNT_OF(cases); i++) {
        const char *got = judged(roster_of(ring_with(cases[i].spec), cases[i].shards),
                                 cases[i].object, cases[i].owner);
        cr_expect_str_eq(got, cases[i].expected, "case %zu: %s", i, got);
    }
}

Test(verdict, recovers_what_a_live_shard_cannot_see)
{
    struct sf_shard shards[] = {{"a", .namespaces = "elsewhere"}, {"b"}};
    struct sf_roster roster = {ring_with(""), shards, 2};
    cr_assert_str_eq(judged(&roster, "a,,a", NULL), "recover b (namespace) stray");
}

Test(verdict, moves_nothing_while_one_of_a_tenants_shards_restarts)
{
    const struct sf_ring *ring = ring_with("'shardsPerTenant':2");
    const struct sf_roster *whole = roster_of(ring, "a b c");
    const struct sf_roster *restarting = roster_of(ring, "a? b c");
    int tempted = 0;
    for (int i = 0; i < 200; i++) {
        struct sf_subject subject = widget_in(textf("team-%d", i % 10), textf("w%d", i));
        const char *home = sf_place(whole, &subject)->name;
        struct sf_marks placed = sf_marks_make(home, NULL, home);
        tempted += !sf_same(home, "a") && !sf_same(sf_place(restarting, &subject)->name, home);
        cr_assert_eq(sf_judge(restarting, &subject, &placed, NULL).action, SF_ACTION_NONE);
    }
    cr_assert_gt(tempted, 0);
}

Test(verdict, uses_a_draining_shard_only_as_a_last_resort)
{
    const struct sf_ring *ring =
        ring_from(ring_object("'name':'r','annotations':{'shardfleet.io/draining':'a,b'}", ""));
    cr_assert_str_eq(judged(roster_of(ring, "a c!"), ",,", NULL), "place a (unassigned) stray");
    cr_assert_str_eq(judged(roster_of(ring, "a c!"), "c,,c", NULL), "fail-over a (failover) stray");
    cr_assert_str_eq(judged(roster_of(ring, "a c?"), ",,", NULL), "stay (no-shard) stray");
    cr_assert_str_eq(judged(roster_of(ring, "a b"), "a,,a", NULL), "stay (no-shard)");
    cr_assert_str_eq(judged(roster_of(ring, "a b"), "b,,b", NULL), "stay (no-shard)");
}

Test(verdict, labels_an_unsharded_controllers_object_only_under_its_lease)
{
    struct sf_roster *roster = roster_of(ring_with(MUTE "'shardsPerTenant':1"), "a");
    struct sf_shard original = {"", SF_SHARD_WAITING};
    roster->unsharded = &original;
    cr_assert_str_eq(judged(roster, ",,", NULL), "stay (unsharded)");

    struct sf_subject newcomer = widget_in("home", "new");
    newcomer.homes = (struct sf_tenant_home[]){{"", 3}, {"a", 1}};
    newcomer.home_count = 2;
    cr_assert_null(sf_place(roster, &newcomer), "it joins its tenant");

    original.state = SF_SHARD_DOWN;
    cr_assert_str_eq(judged(roster, ",,", NULL), "fail-over a (unassigned) stray");
    cr_assert_not_null(sf_place(roster, &newcomer));
}

Test(verdict, allows_a_load_move_only_where_the_hash_could_have_put_a_free_object)
{
    const struct {
        const char *spec, *shards, *object, *owner;
        bool allowed;
    } cases[] = {
        {LOAD, "a b", "a,,a", NULL, true},
        {LOAD, "a b", "a,,a,a", NULL, true},
        {"", "a b", "a,,a"},
        {LOAD "," NEVER, "a b", "a,,a"},
        {LOAD, "a b", "a,,-"},
        {LOAD, "a b", "a,,a", "a,,a"},
        {LOAD, "a b c", "a,c,c"},
        {LOAD, "a b c", "c,,c"},
        {LOAD, "a? b", "a,,a"},
        {LOAD, "a b?", "a,,a"},
        {LOAD, "a b+", "a,,a"},
        {LOAD ",'shards':[{'name':'b','weight':0}]", "a b", "a,,a"},
        {LOAD ",'shardsPerTenant':1,'shards':[{'name':'a','weight':1000}]", "a b", "a,,a"},
    };
    struct sf_subject subject = widget_in("home", "w");
    for (size_t i = 0; i < SF_COUNT_OF(cases); i++) {
        const struct sf_roster *roster = roster_of(ring_with(cases[i].spec), cases[i].shards);
        const struct sf_marks *owner = cases[i].owner ? marks(cases[i].owner) : NULL;
        cr_expect_eq(
            sf_may_move_for_load(roster, &subject, marks(cases[i].object), owner, "a", "b"),
            cases[i].allowed, "case %zu", i);
    }
}
