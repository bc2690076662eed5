#include "fixture.h"
#include "shard/ring/membership.h"

#include <stdio.h>

#define REBALANCER SF_REBALANCER_HOLDER_PREFIX "1"

/* Leases last 15 s, and failoverAfter is 10 s. */
static struct sf_membership *membership;
static const struct sf_ring *ring;
static struct sf_sighting last;

static void set_up(void)
{
    membership = sf_membership_new(15000, 0);
    ring = ring_with("");
}

static void tear_down(void)
{
    sf_membership_free(membership);
}

TestSuite(membership, .init = set_up, .fini = tear_down, .timeout = 300);

static void see(const char *lease, const char *holder, int64_t now_ms)
{
    last = (struct sf_sighting){{"system", lease},
                                {"uid", last.record.version + 1, .duration_ms = 15000},
                                .namespaces = ""};
    snprintf(last.record.holder, sizeof last.record.holder, "%s", holder);
    sf_membership_see(membership, &last, now_ms);
}

static const char *states_at(int64_t now_ms)
{
    struct sf_arena arena = {0};
    struct sf_roster roster = sf_membership_roster(membership, ring, now_ms, &arena, NULL);
    const char *text = "";
    for (size_t i = 0; i < roster.count; i++)
        text = textf("%s%s%s:%s", text, i ? " " : "", roster.shards[i].name,
                     sf_shard_state_name(roster.shards[i].state));
    sf_arena_clear(&arena);
    return text;
}

Test(membership, counts_from_the_last_change_that_it_saw)
{
    see("r.a", "pod", 1000);
    sf_membership_see(membership, &last, 9000);
    cr_assert_str_eq(states_at(15999), "a:Live");
    cr_assert_str_eq(states_at(16000), "a:Waiting");
    cr_assert_str_eq(states_at(25999), "a:Waiting");
    cr_assert_str_eq(states_at(26000), "a:Down");

    struct sf_arena arena = {0};
    int64_t next_ms;
    sf_membership_roster(membership, ring, 20000, &arena, &next_ms);
    sf_arena_clear(&arena);
    cr_assert_eq(next_ms, 26000);
}

Test(membership, waits_only_failover_after_for_a_released_lease)
{
    see("r.a", "pod", 0);
    see("r.a", "", 1000);
    cr_assert_str_eq(states_at(1000), "a:Waiting");
    cr_assert_str_eq(states_at(11000), "a:Down");
}

Test(membership, takes_a_deletion_as_a_last_renewal_and_then_forgets)
{
    see("r.a", "pod", 0);
    sf_membership_see_deleted(membership, &last, 5000);
    cr_assert_str_eq(states_at(5000), "a:Waiting");
    cr_assert_eq(sf_membership_failover_ms(membership, ring, last.lease), 30000);
    cr_assert_str_eq(states_at(30000), "");
}

Test(membership, gives_a_lease_that_it_never_saw_a_whole_term)
{
    cr_assert_eq(
        sf_membership_failover_ms(membership, ring, (struct sf_lease_name){"system", "r.a"}),
        25000);
}

Test(membership, is_not_fooled_by_a_rebalancers_hold_or_release)
{
    see("r.a", REBALANCER, 0);
    cr_assert_str_eq(states_at(0), "a:FailingOver");
    see("r.a", "", 1000);
    cr_assert_str_eq(states_at(1000), "a:Down");
    see("r.a", "pod", 2000);
    cr_assert_str_eq(states_at(2000), "a:Live");
}

Test(membership, does_not_hold_its_own_blindness_against_a_shard)
{
    see("r.a", "pod", 0);
    sf_membership_excuse(membership, 60000);
    cr_assert_str_eq(states_at(84999), "a:Waiting");
    cr_assert_str_eq(states_at(85000), "a:Down");
    sf_membership_forgive(membership, 90000);
    cr_assert_str_eq(states_at(99999), "a:Waiting");
}

Test(membership, needs_all_of_a_foreign_shards_leases_to_agree)
{
    ring = ring_with(
        "'protocol':'LeaderElection','shards':[{'name':'a','leases':[{'name':'x'},{'name':'y'}]}]");
    see("x", "pod", 0);
    see("unrelated", "pod", 0);
    cr_assert_str_eq(states_at(0), "a:Waiting");
    see("y", "pod", 0);
    cr_assert_str_eq(states_at(0), "a:Live");
    see("y", "pod", 20000);
    cr_assert_str_eq(states_at(30000), "a:Waiting");
    cr_assert_str_eq(states_at(45000), "a:Down");
}

Test(membership, needs_a_controller_ring_lease_to_be_held_by_its_own_pod)
{
    ring = ring_with("'protocol':'ControllerRing'");
    see("pod-2", "sharder", 0);
    see("pod-1", "pod-1", 0);
    cr_assert_str_eq(states_at(0), "pod-1:Live pod-2:Waiting");
}

Test(membership, follows_renewals_after_etcd_is_restored)
{
    last.record.version = 1000;
    see("r.a", "pod", 0);
    last.record.version = 10;
    see("r.a", "pod", 60000);
    cr_assert_str_eq(states_at(60000), "a:Live");
}
