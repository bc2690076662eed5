#include "fixture.h"
#include "shard/owner/handoff.h"

TestSuite(handoff, .timeout = 300);

static struct sf_resource_gate gate = {SF_WORKING, .has_children = true};

static void observe(struct sf_handoff *handoff, const char *before, const char *after, bool moved)
{
    struct sf_handoff_news news = {before ? marks(before) : NULL, after ? marks(after) : NULL,
                                   .moved = moved};
    sf_handoff_observe(handoff, &gate, &news, 0);
}

Test(handoff, closes_the_gate_and_waits_for_the_running_reconcile)
{
    struct sf_handoff handoff = {0};
    observe(&handoff, "a,,a", "a,b,b", false);
    cr_assert_not(sf_handoff_gate(&handoff, &gate, marks("a,b,b")));
    cr_assert_eq(sf_handoff_step(&handoff, &gate, true, 0), SF_HANDOFF_IDLE);
    cr_assert_eq(sf_handoff_step(&handoff, &gate, false, 0), SF_HANDOFF_MOVE);
    observe(&handoff, "a,b,b", "a,b,b", false);
    cr_assert_eq(handoff.state, SF_HANDOFF_MOVING, "an unrelated change must not restart it");

    sf_handoff_moved(&handoff, false, 0);
    cr_assert_eq(sf_handoff_step(&handoff, &gate, false, 0), SF_HANDOFF_SLEEP);
    cr_assert_eq(sf_handoff_step(&handoff, &gate, false, handoff.retry_ms), SF_HANDOFF_MOVE);
    observe(&handoff, "a,b,b", NULL, false);
    cr_assert_eq(handoff.state, SF_HANDOFF_NONE);
}

Test(handoff, is_made_only_by_a_leader_whose_caches_are_confirmed)
{
    struct sf_handoff handoff = {0};
    observe(&handoff, NULL, "a,b,b", false);
    cr_assert_eq(sf_handoff_step(&handoff, &gate, false, 0), SF_HANDOFF_MOVE);
    for (gate.standing = SF_STANDING_BY; gate.standing != SF_WORKING; gate.standing++) {
        cr_assert_eq(sf_handoff_step(&handoff, &gate, false, 0), SF_HANDOFF_IDLE);
        cr_assert_eq(handoff.state, SF_HANDOFF_WAITING);
    }
    cr_assert_eq(sf_handoff_step(&handoff, &gate, false, 0), SF_HANDOFF_MOVE);
}

Test(handoff, costs_a_new_object_no_read)
{
    struct sf_handoff handoff = {0};
    observe(&handoff, NULL, "a,,a", false);
    cr_assert(sf_handoff_gate(&handoff, &gate, marks("a,,a")));
    cr_assert_not(sf_resource_gate_begin_read(&gate));
}

Test(handoff, admits_an_arrival_after_a_read_that_began_later)
{
    struct sf_handoff first = {0}, second = {0}, third = {0};
    observe(&first, NULL, "a,,a", true);
    cr_assert(sf_resource_gate_begin_read(&gate));
    observe(&second, NULL, "a,,a", true);
    observe(&third, NULL, "a,,a", true);
    cr_assert_not(sf_resource_gate_begin_read(&gate) ||
                  sf_handoff_gate(&first, &gate, marks("a,,a")));

    sf_resource_gate_finish_read(&gate);
    cr_assert_eq(sf_handoff_step(&first, &gate, false, 0), SF_HANDOFF_OPEN);
    cr_assert_eq(sf_handoff_step(&second, &gate, false, 0), SF_HANDOFF_IDLE);
    cr_assert(sf_resource_gate_begin_read(&gate));
    sf_resource_gate_finish_read(&gate);
    cr_assert_eq(sf_handoff_step(&second, &gate, false, 0), SF_HANDOFF_OPEN);
    cr_assert_eq(sf_handoff_step(&third, &gate, false, 0), SF_HANDOFF_OPEN);
    cr_assert_not(sf_resource_gate_begin_read(&gate));
}

Test(handoff, reads_once_more_for_all_that_a_winner_listed)
{
    struct sf_handoff handoff = {0};
    gate.standing = SF_CATCHING_UP;
    sf_handoff_observe(&handoff, &gate,
                       &(struct sf_handoff_news){NULL, marks("a,,a"), .listed = true}, 0);
    cr_assert_not(sf_resource_gate_begin_read(&gate));
    gate.standing = SF_WORKING;
    cr_assert_not(sf_handoff_gate(NULL, &gate, marks("a,,a")));
    cr_assert(sf_resource_gate_begin_read(&gate) && sf_resource_gate_finish_read(&gate));
    cr_assert(sf_handoff_gate(NULL, &gate, marks("a,,a")));
}
