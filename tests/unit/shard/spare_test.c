#include "shard/replica/spare.h"

#include "fixture.h"
#include "support/harness.h"

#include <stdio.h>

enum {
    DURATION_MS = 15000
};

static const struct sf_lease_timing timing = {DURATION_MS, 10000, 2000};
static struct sf_shard self;
static struct sf_spare spare;
static struct sf_spare_facts facts;
static struct sf_membership *membership;
static int64_t now_ms;

static void resize(int shards)
{
    facts.roster = roster_of(ring_with(shards ? textf("'pool':{'shards':%d}", shards) : ""), "");
}

static void set_up(void)
{
    facts.membership = membership = sf_membership_new(DURATION_MS, 0);
    facts.standing = (struct sf_term_standing){SF_TERM_STANDBY, SF_CACHE_CURRENT, true};
    spare = sf_spare_new("us", &self, &timing);
}

static void tear_down(void)
{
    sf_membership_free(membership);
    test_finish();
}

TestSuite(spare, .init = set_up, .fini = tear_down);

static void see_record(int shard, struct sf_lease_record record)
{
    static uint64_t version;
    const struct sf_ring *ring = facts.roster->ring;
    record.version = ++version;
    record.duration_ms = DURATION_MS;
    record.uid[0] = 'u';
    struct sf_lease_name name = {ring->lease_namespace, textf("%s.shard-%d", ring->name, shard)};
    sf_membership_see(membership, &(struct sf_sighting){name, record, false, ""}, now_ms);
}

static void see(int shard, const char *holder)
{
    struct sf_lease_record record = {0};
    snprintf(record.holder, sizeof record.holder, "%s", holder);
    see_record(shard, record);
}

static void see_stopping(int shard)
{
    see_record(shard, (struct sf_lease_record){
                          .holder = "old", .stoppers = {{"old", 1, true}}, .stopper_count = 1});
}

static enum sf_spare_action step(void)
{
    return sf_spare_step(&spare, &facts, now_ms);
}

/* The shard that it is in, once it has left any seat that it wants to. */
static int64_t seat(void)
{
    if (step() == SF_SPARE_LEAVE)
        sf_spare_choose(&spare, &facts, now_ms);
    return spare.shard;
}

Test(spare, waits_until_a_leader_is_overdue_and_steps_back_if_it_renews)
{
    resize(1);
    see(0, "other");
    now_ms = DURATION_MS / 2 - 1;
    cr_assert_eq(seat(), SF_NO_SHARD);
    now_ms++;
    cr_assert_eq(seat(), 0);
    cr_assert_eq(step(), SF_SPARE_CONTEND);
    see(0, "other");
    cr_assert_eq(seat(), SF_NO_SHARD);
}

Test(spare, prefers_waiting_objects_to_a_new_shard_and_that_to_an_overdue_one)
{
    resize(3);
    see(0, "silent");
    now_ms = DURATION_MS - 1;
    see(1, "");
    cr_assert_eq(seat(), 1);
    see(1, "rival");
    cr_assert_eq(seat(), 2);
    see(2, "rival");
    cr_assert_eq(seat(), 0);
    see_stopping(1);
    cr_assert_eq(seat(), 1);
}

Test(spare, takes_a_retiring_shard_only_once_the_others_have_leaders)
{
    resize(1);
    struct sf_ring ring = *facts.roster->ring;
    ring.pool.observed_shards = 2;
    facts.roster = roster_of(&ring, "");
    see(1, "");
    cr_assert_eq(seat(), 0);
    see(0, "rival");
    cr_assert_eq(seat(), 1);
}

Test(spare, does_not_drop_its_caches_for_a_stopping_leader_that_it_cannot_succeed)
{
    self.wrapped = true;
    resize(2);
    see(0, "silent");
    now_ms = DURATION_MS - 1;
    see(1, "other");
    cr_assert_eq(seat(), 0);
    see_stopping(1);
    cr_assert_eq(seat(), 0);
}

Test(spare, leaves_a_shard_to_the_rebalancer_until_that_lets_go)
{
    resize(1);
    see(0, SF_REBALANCER_HOLDER_PREFIX "1");
    cr_assert_eq(seat(), SF_NO_SHARD);
    see(0, "");
    cr_assert_eq(seat(), 0);
}

Test(spare, keeps_its_seat_after_losing_its_term_until_another_has_the_lease)
{
    resize(2);
    see(1, "other");
    cr_assert_eq(seat(), 0);
    see(0, "us");
    now_ms = 10 * DURATION_MS;
    cr_assert_eq(step(), SF_SPARE_CONTEND);
    see(0, "successor");
    facts.standing.term = SF_TERM_FINISHING;
    cr_assert_eq(step(), SF_SPARE_WAIT);
    facts.standing.term = SF_TERM_RESTING;
    cr_assert_eq(seat(), 1);
}

Test(spare, takes_nothing_until_its_watches_work)
{
    resize(1);
    facts.standing.caches = SF_CACHE_LOADING;
    cr_assert_eq(seat(), SF_NO_SHARD);
    facts.standing.caches = SF_CACHE_FAILING;
    cr_assert_eq(seat(), SF_NO_SHARD);
    facts.standing.caches = SF_CACHE_CURRENT;
    cr_assert_eq(seat(), 0);
}

Test(spare, fills_its_caches_before_it_contends_if_its_last_shards_failed)
{
    resize(1);
    cr_assert_eq(seat(), 0);
    facts.standing.caches = SF_CACHE_FAILING;
    see(0, "successor");
    cr_assert_eq(seat(), SF_NO_SHARD);

    see(0, "");
    facts.standing.caches = SF_CACHE_CURRENT;
    cr_assert_eq(seat(), 0);
    facts.standing.caches = SF_CACHE_LOADING;
    cr_assert_eq(step(), SF_SPARE_WAIT);
    facts.standing.caches = SF_CACHE_CURRENT;
    cr_assert_eq(step(), SF_SPARE_CONTEND);
}

Test(spare, leaves_a_retired_shard_but_not_one_whose_ring_has_lost_its_pool)
{
    resize(2);
    see(0, "other");
    cr_assert_eq(seat(), 1);
    facts.standing = (struct sf_term_standing){SF_TERM_LEADING, SF_CACHE_CURRENT};
    resize(0);
    cr_assert_eq(seat(), 1);
    resize(1);
    cr_assert_eq(seat(), SF_NO_SHARD);
}

/* In each round, all that have no shard choose at the same moment, and one wins each Lease. */
Test(spare, a_hundred_that_start_together_cover_a_hundred_shards_in_a_few_rounds)
{
    enum {
        CROWD = 100
    };
    resize(CROWD);
    int leaders = 0, rounds = 0;
    bool leads[CROWD] = {0};
    for (; leaders < CROWD && rounds < CROWD; rounds++) {
        int64_t choices[CROWD];
        for (int i = 0; i < CROWD; i++) {
            spare = sf_spare_new(textf("pod-%d", i), &self, &timing);
            choices[i] = leads[i] ? SF_NO_SHARD : seat();
        }
        for (int i = 0; i < CROWD; i++) {
            if (choices[i] == SF_NO_SHARD || sf_spare_lease(&facts, choices[i]))
                continue;
            see((int)choices[i], "winner");
            leads[i] = true;
            leaders++;
        }
    }
    cr_assert_leq(rounds, 8);
}
