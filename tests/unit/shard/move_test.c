#include "fixture.h"
#include "shard/owner/move.h"

TestSuite(move, .timeout = 300);

Test(move, relabels_children_first_and_only_if_the_object_is_unmoved)
{
    struct sf_move move = sf_move_begin(marks("a,b,-"), "b", true, false);
    cr_assert_eq(sf_move_see_child(&move, marks("b,,"), false), SF_CHILD_LEAVE);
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
