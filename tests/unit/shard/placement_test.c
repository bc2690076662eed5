#include "base/json.h"
#include "base/text.h"
#include "fixture.h"

#include <stdio.h>
#include <string.h>

TestSuite(placement, .timeout = 300);

#define UNEVEN "'shards':[{'name':'b','weight':2},{'name':'c','weight':3},{'name':'d','weight':5}]"

enum {
    KEYS = 100000
};

static const struct sf_shard *place_key(const struct sf_roster *roster, const char *tenant, int key)
{
    char name[16];
    snprintf(name, sizeof name, "w%d", key);
    struct sf_subject subject = widget_in(tenant, name);
    return sf_place(roster, &subject);
}

static const char *vector(const char *spec)
{
    const struct sf_roster *roster = roster_of(ring_with(spec), "a b c d e");
    char *letters = test_alloc(65);
    for (int i = 0; i < 64; i++)
        letters[i] = place_key(roster, textf("team-%d", i % 8), i)->name[0];
    return letters;
}

/* The first letters of the shards that some of the tenant's objects go to. */
static const char *shards_used(const struct sf_roster *roster, const char *tenant)
{
    bool used[8] = {0};
    for (int i = 0; i < 200; i++) {
        const struct sf_shard *shard = place_key(roster, tenant, i);
        if (shard)
            used[shard - roster->shards] = true;
    }
    const char *letters = "";
    for (size_t i = 0; i < roster->count; i++)
        letters = used[i] ? textf("%s%c", letters, roster->shards[i].name[0]) : letters;
    return letters;
}

/* These came from a separate implementation in floating point. Never update them. */
Test(placement, is_frozen)
{
    cr_assert_str_eq(vector(""),
                     "aacebbcdbbecaaaaddabcaccecccedbaadceddbceedbccaeaeeaadaaacbeeebb");
    cr_assert_str_eq(vector(UNEVEN),
                     "cdcebbcdbbeccdccdddbddccddccedbdadceddbccdddcdaddeddddcaddbdcbbb");
    cr_assert_str_eq(vector(UNEVEN ",'shardsPerTenant':2"),
                     "cdcdbdcdbdcdddcacddaddcdbdcdbdcdcdcdddcdcdddbdddccddddcacdddddcd");
}

Test(placement, shares_by_weight)
{
    const struct sf_roster *roster = roster_of(ring_with(UNEVEN), "a b c d");
    const int weights[] = {1, 2, 3, 5};
    int counts[4] = {0};
    for (int i = 0; i < KEYS; i++)
        counts[place_key(roster, "home", i) - roster->shards]++;
    for (int i = 0; i < 4; i++)
        cr_assert_float_eq(counts[i] * 11.0 / KEYS / weights[i], 1, 0.03);
}

Test(placement, gives_a_newcomer_its_share_and_moves_nothing_else)
{
    const struct sf_ring *ring = ring_with("");
    const struct sf_roster *before = roster_of(ring, "x-0 x-1 x-2");
    const struct sf_roster *after = roster_of(ring, "x-3 x-2 x-1 x-0");
    int to_newcomer = 0, between_others = 0;
    for (int i = 0; i < KEYS; i++) {
        const char *home = place_key(after, "home", i)->name;
        if (sf_same(home, "x-3"))
            to_newcomer++;
        else
            between_others += !sf_same(home, place_key(before, "home", i)->name);
    }
    cr_assert_eq(between_others, 0);
    cr_assert_float_eq(to_newcomer * 4.0 / KEYS, 1, 0.05);
}

Test(placement, uses_only_live_shards_that_have_weight)
{
    const struct sf_ring *ring =
        ring_from(ring_object("'name':'r','annotations':{'shardfleet.io/draining':'x, e'}",
                              "'shards':[{'name':'d','weight':0}]"));
    cr_assert_str_eq(shards_used(roster_of(ring, "a b? c! d e f"), "home"), "af");
    cr_assert_str_eq(shards_used(roster_of(ring, "b? c! d e"), "home"), "");
}

Test(placement, never_crosses_a_dedication)
{
    const struct sf_ring *ring = ring_with("'shardsPerTenant':1,'shards':[{'name':'c','tenants':['"
                                           "acme']},{'name':'d','tenants':['acme','zed']}]");
    cr_assert_str_eq(shards_used(roster_of(ring, "a c d e+"), "acme"), "cd");
    cr_assert_str_eq(shards_used(roster_of(ring, "a c d e+"), "zed"), "d");
    cr_assert_str_eq(shards_used(roster_of(ring, "a c d e+"), "other"), "a");
    cr_assert_str_eq(shards_used(roster_of(ring, "a c! d! e+"), "acme"), "");
}

Test(placement, confines_a_tenant_to_its_best_shards)
{
    const struct sf_roster *roster = roster_of(ring_with("'shardsPerTenant':2"), "a b c d e");
    for (int i = 0; i < 10; i++)
        cr_assert_eq(strlen(shards_used(roster, textf("team-%d", i))), 2);
    cr_assert_str_eq(shards_used(roster, ""), "abcde", "an object with no tenant is not confined");
    cr_assert_str_eq(shards_used(roster_of(roster->ring, "a"), "team-0"), "a");
}

Test(placement, respects_a_shards_namespaces)
{
    struct sf_shard shards[] = {{"a", .namespaces = "one,three"}, {"b"}};
    struct sf_roster roster = {ring_with(""), shards, 2};
    cr_assert_str_eq(shards_used(&roster, "one"), "ab");
    cr_assert_str_eq(shards_used(&roster, "three"), "ab");
    cr_assert_str_eq(shards_used(&roster, "on"), "b");
    cr_assert_str_eq(shards_used(&roster, "threes"), "b");
    cr_assert_str_eq(shards_used(&roster, ""), "ab");
}

Test(placement, finds_the_tenant_and_whether_its_namespace_is_selected)
{
    const struct sf_ring *ring =
        ring_with("'tenantLabel':'team','namespaceSelector':{'matchLabels':{'on':'yes'}}");
    struct sf_subject subject = widget_in("home", "w");
    sf_subject_classify(&subject, ring, SF_JSON("{\"team\":\"acme\",\"on\":\"yes\"}"));
    cr_assert(sf_same(subject.tenant, "acme") && subject.selected);
    sf_subject_classify(&subject, ring, SF_JSON("{}"));
    cr_assert(sf_same(subject.tenant, "home") && !subject.selected);

    subject = widget_in("kube-system", "w");
    sf_subject_classify(&subject, ring_with(""), SF_JSON("{}"));
    cr_assert_not(subject.selected);
    sf_subject_classify(&subject, ring_with("'namespaceSelector':{}"), SF_JSON("{}"));
    cr_assert(subject.selected);
}
