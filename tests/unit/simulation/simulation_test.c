/* SIM_SEEDS=N runs more seeds than CI does, from SIM_FIRST on. SIM_SEED=N replays one, and prints
 * what happens:
 *
 *     SIM_SEED=17 build-asan/tests/unit_simulation --filter 'simulation/keeps*' */
#include "base/text.h"
#include "sim.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    USUAL_SEEDS = 2000
};

TestSuite(simulation, .timeout = 86400);

static uint64_t number_from(const char *variable, uint64_t fallback)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : fallback;
}

Test(simulation, keeps_the_invariant_and_settles)
{
    bool replay = getenv("SIM_SEED");
    uint64_t first = number_from("SIM_SEED", number_from("SIM_FIRST", 1));
    uint64_t count = replay ? 1 : number_from("SIM_SEEDS", USUAL_SEEDS);
    uint64_t handoffs = 0, failovers = 0, placements = 0, given_up = 0, early = 0, resignations = 0;
    uint64_t load_moves = 0, declined = 0;
    int64_t longest_wait_ms = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        struct outcome outcome = simulate(seed, FLAW_NONE, replay);
        fflush(stdout);
        if (outcome.violation[0])
            cr_assert_fail("%s; replay with SIM_SEED=%" PRIu64, outcome.violation, seed);
        handoffs += outcome.handoffs;
        failovers += outcome.failovers;
        placements += outcome.placements;
        given_up += outcome.given_up;
        load_moves += outcome.load_moves;
        declined += outcome.declined;
        early += outcome.early_handovers;
        resignations += outcome.resignations;
        longest_wait_ms = sf_max(longest_wait_ms, outcome.longest_wait_ms);
    }
    cr_log_info("%" PRIu64 " handoffs, %" PRIu64 " given up, %" PRIu64 " failovers, %" PRIu64
                " placements, %" PRIu64 " early handovers, %" PRIu64
                " resignations; the longest unreported wait was %" PRId64 " ms",
                handoffs, given_up, failovers, placements, early, resignations, longest_wait_ms);
    cr_log_info("%" PRIu64 " load moves, %" PRIu64 " declined", load_moves, declined);
    /* A storm in which little happened would show little. */
    cr_assert(replay || (handoffs > count && failovers > count / 2 && placements > count));
    cr_assert(replay || (given_up > count / 20 && early > count / 20 && resignations > count / 20));
    cr_assert(replay || (load_moves > count / 10 && declined > count / 20));
}

Test(simulation, a_pool_that_is_resized_keeps_the_invariant_and_settles)
{
    bool replay = getenv("SIM_SEED");
    uint64_t first = number_from("SIM_SEED", number_from("SIM_FIRST", 1));
    uint64_t count = replay ? 1 : number_from("SIM_SEEDS", USUAL_SEEDS / 8);
    uint64_t changes = 0, retirements = 0, early = 0, failovers = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        struct outcome outcome = simulate_pool(seed, replay);
        fflush(stdout);
        if (outcome.violation[0])
            cr_assert_fail("%s; replay with SIM_SEED=%" PRIu64, outcome.violation, seed);
        changes += outcome.changes_of_shard;
        retirements += outcome.retirements;
        early += outcome.early_handovers;
        failovers += outcome.failovers;
    }
    cr_log_info("%" PRIu64 " changes of shard, %" PRIu64 " retirements, %" PRIu64
                " early handovers, %" PRIu64 " failovers",
                changes, retirements, early, failovers);
    cr_assert(replay || (changes > count && retirements > count / 4));
    cr_assert(replay || (early > count / 20 && failovers > count / 20));
}

Test(simulation, repeats_itself_given_the_seed)
{
    cr_assert_eq(simulate(7, FLAW_NONE, false).digest, simulate(7, FLAW_NONE, false).digest);
    cr_assert_neq(simulate(7, FLAW_NONE, false).digest, simulate(8, FLAW_NONE, false).digest);
}

static void expect_violation(enum flaw flaw, const char *kind)
{
    for (uint64_t seed = 1; seed <= USUAL_SEEDS; seed++) {
        struct outcome outcome = simulate(seed, flaw, false);
        if (sf_has_prefix(outcome.violation, kind)) {
            cr_log_info("seed %" PRIu64 ": %s", seed, outcome.violation);
            cr_assert_str_empty(simulate(seed, FLAW_NONE, false).violation);
            return;
        }
    }
    cr_assert_fail("no seed showed \"%s\"", kind);
}

Test(simulation, finds_two_workers_without_the_handoffs_wait)
{
    expect_violation(FLAW_NO_HANDOFF_WAIT, "two workers");
}

Test(simulation, finds_two_workers_without_the_new_leaders_read)
{
    expect_violation(FLAW_NO_LEADER_READ, "two workers");
}

Test(simulation, finds_a_child_made_twice_without_the_receivers_read)
{
    expect_violation(FLAW_NO_CHILDREN_READ, "child made twice");
}

Test(simulation, finds_two_workers_without_the_last_writes_precondition)
{
    expect_violation(FLAW_NO_LAST_PRECONDITION, "two workers");
}

Test(simulation, finds_two_workers_if_a_successor_ignores_kept_keys)
{
    expect_violation(FLAW_NO_KEPT_KEYS, "two workers");
}

Test(simulation, finds_two_workers_with_an_old_release_if_a_successor_empties_the_lease)
{
    expect_violation(FLAW_NO_HANDING_BACK, "two workers");
}

Test(simulation, finds_two_workers_if_giving_up_does_not_fence_the_object)
{
    expect_violation(FLAW_NO_OBJECT_FENCE, "two workers");
}

Test(simulation, finds_a_child_made_twice_if_giving_up_does_not_fence_it)
{
    expect_violation(FLAW_NO_CHILD_FENCE, "child made twice");
}

Test(simulation, finds_an_object_with_no_worker_if_a_blind_leader_stays)
{
    expect_violation(FLAW_NO_RESIGNING, "unreported");
}
