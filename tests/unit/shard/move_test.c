#include "fixture.h"
#include "shard/owner/move.h"

TestSuite(move, .timeout = 300);

Test(move, relabels_children_first_and_only_if_the_object_is_unmoved)
{
    struct sf_move move = sf_move_begin(marks("a,b,-"), "b", true, false);
    cr_assert_eq(sf_move_see_child(&move, marks("b,,"), false), SF_CHILD_FENCE);
    cr_assert_eq(sf_move_see_child(&move, marks("a,,"), false), SF_CHILD_RELABEL);
    sf_move_advance(&move);

    struct sf_move late = move;
    sf_move_verify(&late, marks("a,b,-"), true); /* it may have been away and back */
    cr_assert_eq(late.step, SF_MOVE_STALE);

    sf_move_verify(&move, marks("a,b,-"), false);
    cr_assert_eq(move.step, SF_MOVE_WRITE_CHILDREN);
    sf_move_advance(&move);
    cr_assert_eq(move.step, SF_MOVE_WRITE_OBJECT);
    struct sf_marks result = sf_move_result(&move);
    cr_assert(sf_marks_equal(&result, marks("b,,-")), "a pin stays a pin");
}

Test(move, waits_for_a_child_that_is_a_main_resource)
{
    struct sf_move move = sf_move_begin(marks("a,b,b"), "b", true, false);
    struct sf_move other = move;
    cr_assert_eq(sf_move_see_child(&other, marks("a,,a"), true), SF_CHILD_HAND_OFF);
    cr_assert_eq(sf_move_see_child(&other, marks(",,"), true), SF_CHILD_PLACE);

    cr_assert_eq(sf_move_see_child(&move, marks("b,c,c"), true), SF_CHILD_LEAVE);
    sf_move_advance(&move);
    cr_assert_eq(move.step, SF_MOVE_BLOCKED);
}

Test(move, places_in_one_write_what_has_no_children)
{
    struct sf_move move = sf_move_begin(marks(",x,-"), "b", false, false);
    cr_assert_eq(move.step, SF_MOVE_WRITE_OBJECT);
    struct sf_marks result = sf_move_result(&move);
    cr_assert(sf_marks_equal(&result, marks("b,,b")));
}

Test(move, that_nobody_else_can_have_ended_needs_no_read_of_the_object)
{
    struct sf_move move = sf_move_begin(marks("a,b,b"), "b", true, false);
    move.exclusive = true;
    struct sf_move scattered = move;
    sf_move_see_child(&move, marks("a,,"), false);
    sf_move_advance(&move);
    cr_assert_eq(move.step, SF_MOVE_WRITE_CHILDREN);

    sf_move_see_child(&scattered, marks("c,,"), false);
    sf_move_advance(&scattered);
    cr_assert_eq(scattered.step, SF_MOVE_VERIFY, "our Lease says nothing of another shard's child");
}

Test(move, made_directly_is_the_fleets_choice)
{
    struct sf_move move = sf_move_begin(marks("a,,a"), "b", false, false);
    struct sf_marks result = sf_move_result(&move);
    cr_assert(sf_marks_equal(&result, marks("b,,b")));
}

Test(move, back_claims_the_object_and_fences_every_child_that_a_late_write_could_take)
{
    struct sf_move move = sf_move_begin_return(marks("a,b,b"), true, false, false);
    cr_assert_eq(move.step, SF_MOVE_CLAIM);
    sf_move_advance(&move);
    cr_assert_eq(sf_move_see_child(&move, marks("b,,"), false), SF_CHILD_RELABEL);
    cr_assert_eq(sf_move_see_child(&move, marks("a,,"), false), SF_CHILD_FENCE);
    cr_assert_eq(sf_move_see_child(&move, marks("b,,b"), true), SF_CHILD_HAND_OFF);
    struct sf_marks result = sf_move_result(&move);
    cr_assert(sf_marks_equal(&result, marks("a,,a")) && result.given_up);
}

Test(move, back_does_without_the_claim_only_if_no_write_can_still_land)
{
    struct sf_move sure = sf_move_begin_return(marks("a,b,b"), true, true, false);
    struct sf_move unsure = sf_move_begin_return(marks("a,b,b"), true, false, false);
    sf_move_refuse(&sure, SF_CHILD_LEAVE);
    sf_move_refuse(&unsure, SF_CHILD_LEAVE);
    cr_assert(sure.step == SF_MOVE_RESTORED && unsure.step == SF_MOVE_REFUSED);
}

Test(move, is_refused_by_a_child_that_has_given_up_its_own_handoff)
{
    struct sf_marks *child = marks("a,,a");
    child->given_up = true;
    struct sf_move move = sf_move_begin(marks("a,b,b"), "b", true, false);
    struct sf_move first = move;
    cr_assert_eq(sf_move_see_child(&first, child, true), SF_CHILD_HAND_OFF);
    move.is_retry = true;
    sf_move_see_child(&move, child, true);
    sf_move_advance(&move);
    cr_assert_eq(move.step, SF_MOVE_REFUSED);
}

Test(move, in_a_wrapped_ring_hides_a_family_until_its_new_shard_takes_it_in)
{
    struct sf_move move = sf_move_begin(marks("a,b,-"), "b", true, false);
    move.is_wrapped = true;
    struct sf_marks result = sf_move_result(&move);
    cr_assert(sf_marks_equal(&result, marks("b,,-")), "one that is alone cannot be half there");

    cr_assert_eq(sf_move_see_child(&move, marks("a,,"), false), SF_CHILD_RELABEL);
    cr_assert_eq(sf_move_see_child(&move, marks("b,b,b"), true), SF_CHILD_LEAVE);
    cr_assert(!move.blocked, "a child that has arrived waits for its owner");
    struct sf_marks child = sf_move_child_result(&move, marks("a,,"));
    result = sf_move_result(&move);
    cr_assert(sf_marks_equal(&child, marks("b,b,")) && sf_marks_equal(&result, marks("b,b,-")));

    move = sf_move_begin(&result, "b", true, false);
    move.is_wrapped = true;
    cr_assert_eq(sf_move_see_child(&move, &child, false), SF_CHILD_RELABEL);
    sf_move_see_child(&move, marks("b,b,b"), true);
    cr_assert(move.blocked, "the owner is shown last");
    child = sf_move_child_result(&move, &child);
    result = sf_move_result(&move);
    cr_assert(sf_marks_equal(&child, marks("b,,")) && sf_marks_equal(&result, marks("b,,-")));
}
