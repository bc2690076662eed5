#include "shard/owner/move.h"

#include "base/text.h"

#include <assert.h>
#include <stdio.h>

static enum sf_move_step after_children(const struct sf_move *move)
{
    if (move->children_only)
        return SF_MOVE_DONE;
    return move->blocked ? SF_MOVE_BLOCKED : SF_MOVE_WRITE_OBJECT;
}

struct sf_move sf_move_begin(const struct sf_marks *from, const char *target, bool has_children,
                             bool children_only)
{
    /* An object with a drain label leaves only for where that says. */
    assert(children_only || !from->shard[0] || !from->drain[0] || sf_same(from->drain, target));
    struct sf_move move = {.from = *from, .children_only = children_only};
    snprintf(move.target, sizeof move.target, "%s", target);
    move.step = has_children ? SF_MOVE_READ_CHILDREN : after_children(&move);
    return move;
}

enum sf_child_duty sf_move_see_child(struct sf_move *move, const struct sf_marks *child,
                                     bool is_main)
{
    assert(move->step == SF_MOVE_READ_CHILDREN);
    bool leaving = is_main && child->shard[0] && child->drain[0];
    if (sf_same(child->shard, move->target) && !leaving)
        return SF_CHILD_LEAVE;
    move->blocked = move->blocked || is_main;
    if (leaving)
        return SF_CHILD_LEAVE;

    move->has_duties = true;
    move->in_doubt = move->in_doubt || !move->exclusive || !sf_same(child->shard, move->from.shard);
    if (!is_main)
        return SF_CHILD_RELABEL;
    return child->shard[0] ? SF_CHILD_HAND_OFF : SF_CHILD_PLACE;
}

void sf_move_verify(struct sf_move *move, const struct sf_marks *current, bool is_newer)
{
    assert(move->step == SF_MOVE_VERIFY);
    /* Equal marks are not enough for a handoff. The object may have left, come back and been marked
     * again, and its shard would then reconcile the versions in between without its children. */
    bool unmoved =
        current && sf_marks_equal(current, &move->from) && (move->children_only || !is_newer);
    move->step = unmoved ? SF_MOVE_WRITE_CHILDREN : SF_MOVE_STALE;
}

void sf_move_advance(struct sf_move *move)
{
    assert(move->step != SF_MOVE_VERIFY && move->step < SF_MOVE_DONE);
    if (move->step == SF_MOVE_WRITE_OBJECT)
        move->step = SF_MOVE_DONE;
    else if (move->step == SF_MOVE_READ_CHILDREN && move->has_duties)
        move->step = move->in_doubt ? SF_MOVE_VERIFY : SF_MOVE_WRITE_CHILDREN;
    else
        move->step = after_children(move);
}

struct sf_marks sf_move_result(const struct sf_move *move)
{
    /* Whoever set the drain label has already said who chose. */
    bool handed_off = move->from.shard[0] && move->from.drain[0];
    return sf_marks_make(move->target, NULL, handed_off ? move->from.assigned : move->target);
}

struct sf_marks sf_marks_handing_off(const struct sf_marks *from, const char *target)
{
    return sf_marks_make(from->shard, target, target);
}
