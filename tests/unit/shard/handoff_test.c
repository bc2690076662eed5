#include "fixture.h"
#include "shard/handoff.h"

TestSuite(handoff, .timeout = 300);

static struct sf_doorway doorway = {SF_WORKING, .has_children = true};

static void observe(struct sf_handoff *handoff, const char *before, const char *after, bool moved)
{
    struct sf_handoff_news news = {before ? marks(before) : NULL, after ? marks(after) : NULL,
                                   .moved = moved};
    sf_handoff_observe(handoff, &doorway, &news, 0);
}

Test(handoff, closes_the_gate_and_waits_for_the_running_reconcile)
{
    struct sf_handoff handoff = {0};
    observe(&handoff, "a,,a", "a,b,b", false);
    cr_assert_not(sf_handoff_gate(&handoff, &doorway, marks("a,b,b")));
    cr_assert_eq(sf_handoff_step(&handoff, &doorway, true, 0), SF_HANDOFF_IDLE);
    cr_assert_eq(sf_handoff_step(&handoff, &doorway, false, 0), SF_HANDOFF_MOVE);
    observe(&handoff, "a,b,b", "a,b,b", false);
    cr_assert_eq(handoff.state, SF_HANDOFF_MOVING, "an unrelated change must not restart it");

    sf_handoff_moved(&handoff, false, 0);
    cr_assert_eq(sf_handoff_step(&handoff, &doorway, false, 0), SF_HANDOFF_SLEEP);
    cr_assert_eq(sf_handoff_step(&handoff, &doorway, false, handoff.retry_ms), SF_HANDOFF_MOVE);
    observe(&handoff, "a,b,b", NULL, false);
    cr_assert_eq(handoff.state, SF_HANDOFF_NONE);
}

Test(handoff, is_made_only_by_a_leader_whose_caches_are_confirmed)
{
    struct sf_handoff handoff = {0};
    observe(&handoff, NULL, "a,b,b", false);
    cr_assert_eq(sf_handoff_step(&handoff, &doorway, false, 0), SF_HANDOFF_MOVE);
    for (doorway.standing = SF_STANDING_BY; doorway.standing != SF_WORKING; doorway.standing++) {
        cr_assert_eq(sf_handoff_step(&handoff, &doorway, false, 0), SF_HANDOFF_IDLE);
        cr_assert_eq(handoff.state, SF_HANDOFF_WAITING);
    }
    cr_assert_eq(sf_handoff_step(&handoff, &doorway, false, 0), SF_HANDOFF_MOVE);
}

Test(handoff, costs_a_new_object_no_read)
{
    struct sf_handoff handoff = {0};
    observe(&handoff, NULL, "a,,a", false);
    cr_assert(sf_handoff_gate(&handoff, &doorway, marks("a,,a")));
    cr_assert_not(sf_doorway_begin_read(&doorway));
}

Test(handoff, admits_an_arrival_after_a_read_that_began_later)
{
    struct sf_handoff first = {0}, second = {0}, third = {0};
    observe(&first, NULL, "a,,a", true);
    cr_assert(sf_doorway_begin_read(&doorway));
    observe(&second, NULL, "a,,a", true);
    observe(&third, NULL, "a,,a", true);
    cr_assert_not(sf_doorway_begin_read(&doorway) ||
                  sf_handoff_gate(&first, &doorway, marks("a,,a")));

    sf_doorway_finish_read(&doorway);
    cr_assert_eq(sf_handoff_step(&first, &doorway, false, 0), SF_HANDOFF_OPEN);
    cr_assert_eq(sf_handoff_step(&second, &doorway, false, 0), SF_HANDOFF_IDLE);
    cr_assert(sf_doorway_begin_read(&doorway));
    sf_doorway_finish_read(&doorway);
    cr_assert_eq(sf_handoff_step(&second, &doorway, false, 0), SF_HANDOFF_OPEN);
    cr_assert_eq(sf_handoff_step(&third, &doorway, false, 0), SF_HANDOFF_OPEN);
    cr_assert_not(sf_doorway_begin_read(&doorway));
}

Test(handoff, reads_once_more_for_all_that_a_winner_listed)
{
    struct sf_handoff handoff = {0};
    doorway.standing = SF_CATCHING_UP;
    sf_handoff_observe(&handoff, &doorway,
                       &(struct sf_handoff_news){NULL, marks("a,,a"), .listed = true}, 0);
    cr_assert_not(sf_doorway_begin_read(&doorway));
    doorway.standing = SF_WORKING;
    cr_assert_not(sf_handoff_gate(NULL, &doorway, marks("a,,a")));
    cr_assert(sf_doorway_begin_read(&doorway) && sf_doorway_finish_read(&doorway));
    cr_assert(sf_handoff_gate(NULL, &doorway, marks("a,,a")));
}
