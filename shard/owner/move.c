#include "shard/owner/move.h"

#include "base/text.h"

#include <assert.h>
#include <stdio.h>

static enum sf_move_step after_children(const struct sf_move *move)
{
    if (move->children_only)
        return SF_MOVE_DONE;
    if (move->child_gave_up)
        return SF_MOVE_REFUSED;
    if (move->blocked)
        return SF_MOVE_BLOCKED;
    return move->unclaimed ? SF_MOVE_RESTORED : SF_MOVE_WRITE_OBJECT;
}

static enum sf_move_step after_claim(const struct sf_move *move)
{
    return move->reads_children ? SF_MOVE_READ_CHILDREN : after_children(move);
}

struct sf_move sf_move_begin(const struct sf_marks *from, const char *target, bool has_children,
                             bool children_only)
{
    /* An object with a drain label leaves only for where that says. */
    assert(children_only || !from->shard[0] || !from->drain[0] || sf_same(from->drain, target));
    struct sf_move move = {
        .from = *from,
        .children_only = children_only,
        .reads_children = has_children,
        .fences = has_children && !children_only && from->given_up && from->drain[0],
    };
    snprintf(move.target, sizeof move.target, "%s", target);
    move.step = move.fences ? SF_MOVE_CLAIM : after_claim(&move);
    return move;
}

struct sf_move sf_move_begin_return(const struct sf_marks *from, bool has_children, bool exclusive,
                                    bool moved_children)
{
    struct sf_move move = {
        .step = has_children ? SF_MOVE_CLAIM : SF_MOVE_WRITE_OBJECT,
        .from = *from,
        .exclusive = exclusive,
        .gives_up = true,
        .reads_children = moved_children || !exclusive,
        .fences = !exclusive,
    };
    snprintf(move.target, sizeof move.target, "%s", from->shard);
    return move;
}

struct sf_move sf_move_begin_decline(const struct sf_marks *from, bool has_children)
{
    struct sf_move move = sf_move_begin_return(from, has_children, true, false);
    move.declines = true;
    return move;
}

static enum sf_child_duty duty_to_main_child(struct sf_move *move, const struct sf_marks *child,
                                             bool in_place)
{
    bool leaving = child->shard[0] && child->drain[0] && !(in_place && sf_marks_hidden(child));
    if (in_place && !leaving)
        return SF_CHILD_LEAVE;
    move->blocked = true;
    if (leaving)
        return SF_CHILD_LEAVE;
    if (child->given_up && move->is_retry) {
        move->child_gave_up = true;
        return SF_CHILD_LEAVE;
    }
    return child->shard[0] ? SF_CHILD_HAND_OFF : SF_CHILD_PLACE;
}

enum sf_child_duty sf_move_see_child(struct sf_move *move, const struct sf_marks *child,
                                     bool is_main)
{
    assert(move->step == SF_MOVE_READ_CHILDREN);
    move->has_family = true;
    /* Going back undoes the handoff and no more. */
    bool in_place = move->gives_up && !sf_marks_hidden(&move->from)
                        ? !sf_same(child->shard, move->from.drain)
                        : sf_same(child->shard, move->target);
    if (sf_marks_hidden(child) && sf_same(move->target, move->from.shard))
        in_place = false; /* the object is about to be in view */
    /* Another may have been bringing it back, with no note if that was refused. */
    bool may_go_back = !move->exclusive && !move->children_only && move->from.drain[0];
    enum sf_child_duty duty = SF_CHILD_RELABEL;
    if (is_main)
        duty = duty_to_main_child(move, child, in_place);
    else if (in_place)
        duty = move->fences || (may_go_back && !move->gives_up) ? SF_CHILD_FENCE : SF_CHILD_LEAVE;
    if (duty == SF_CHILD_LEAVE)
        return duty;
    move->has_duties = true;
    move->in_doubt = move->in_doubt || !move->exclusive || !sf_same(child->shard, move->from.shard);
    return duty;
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
    else if (move->step == SF_MOVE_CLAIM)
        move->step = after_claim(move);
    else if (move->step == SF_MOVE_READ_CHILDREN && move->has_duties)
        move->step = move->in_doubt ? SF_MOVE_VERIFY : SF_MOVE_WRITE_CHILDREN;
    else
        move->step = after_children(move);
}

void sf_move_refuse(struct sf_move *move, enum sf_child_duty duty)
{
    if (move->step == SF_MOVE_WRITE_CHILDREN && duty == SF_CHILD_FENCE &&
        (move->is_quiet || !move->fences))
        return;
    /* With no write under way that could take the object away, it can stay as it is. */
    bool may_stay = move->gives_up && move->exclusive;
    if (may_stay && move->step == SF_MOVE_CLAIM) {
        move->unclaimed = true;
        move->step = after_claim(move);
    } else {
        move->step =
            may_stay && move->step == SF_MOVE_WRITE_OBJECT ? SF_MOVE_RESTORED : SF_MOVE_REFUSED;
    }
}

static const char *drain_on_arrival(const struct sf_move *move)
{
    bool hides = move->is_wrapped && move->has_family && !move->children_only &&
                 !sf_same(move->target, move->from.shard);
    return hides ? move->target : NULL;
}

struct sf_marks sf_move_child_result(const struct sf_move *move, const struct sf_marks *child)
{
    return sf_marks_make(move->target, drain_on_arrival(move), child->assigned);
}

static struct sf_marks with_load_mark(struct sf_marks marks, bool wanted)
{
    if (wanted)
        snprintf(marks.load, sizeof marks.load, "%s", sf_marks_destination(&marks));
    return marks;
}

struct sf_marks sf_move_result(const struct sf_move *move)
{
    /* A load move that goes back is marked there, as it may have been before it began. */
    bool for_load = move->from.drain[0] && sf_marks_for_load(&move->from);
    if (move->gives_up) {
        /* An object that a person wanted pinned is pinned where it stays. */
        struct sf_marks marks = sf_marks_make(
            move->target, NULL, sf_marks_pinned(&move->from) ? SF_ASSIGNED_BY_HAND : move->target);
        marks.given_up = !move->declines;
        return with_load_mark(marks, for_load);
    }
    /* Whoever set the drain label has already said who chose. */
    bool handed_off = move->from.shard[0] && move->from.drain[0];
    const char *assigned = handed_off ? move->from.assigned : move->target;
    return with_load_mark(sf_marks_make(move->target, drain_on_arrival(move), assigned), for_load);
}

struct sf_marks sf_marks_handing_off(const struct sf_marks *from, const char *target)
{
    return sf_marks_make(from->shard, target, target);
}

struct sf_marks sf_marks_moving_for_load(const struct sf_marks *from, const char *target)
{
    return with_load_mark(sf_marks_handing_off(from, target), true);
}
