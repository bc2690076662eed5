#include "base/alloc.h"
#include "base/text.h"
#include "fixture.h"
#include "shard/ring/verdict.h"

TestSuite(verdict, .timeout = 300);

#define A_IS_EMPTIED "'shards':[{'name':'a','weight':0}]"
#define D_IS_HOMES "'shards':[{'name':'d','tenants':['home']}]"
#define MUTE "'protocol':'LeaderElection',"

static const char *judged(const struct sf_roster *roster, const char *object, const char *owner)
{
    static const char *const actions[] = {"stay", "place", "hand-off", "fail-over", "recover"};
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
