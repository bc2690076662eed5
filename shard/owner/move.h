/* The steps of one move: read the children, relabel them, then relabel the object. Pure; mover.c
 * does the I/O. Every write carries the resourceVersion that was read as its precondition, so a
 * move that fails anywhere can be started again from the top, by anybody entitled to.
 *
 * Giving up a handoff is a move back to where the object is. Writes then go both ways, and one that
 * lands late could undo the other's work. So from then on a move first claims the object, by
 * writing its note, and writes even the children that are in place. Each gets a new version, which
 * no earlier write has as its precondition.
 *
 * A wrapped command has no gate to keep it from a family that has half arrived. So in its ring a
 * family arrives *hidden*: with the drain label naming the new shard, which the command's selector
 * leaves out. That is a handoff from the shard to itself, which it finishes like any other. */
#ifndef SF_SHARD_OWNER_MOVE_H
#define SF_SHARD_OWNER_MOVE_H

#include "shard/ring/ring.h"

enum sf_move_step {
    SF_MOVE_CLAIM,         /* write the object's note, and go on with the version that makes */
    SF_MOVE_READ_CHILDREN, /* consistently, showing each to sf_move_see_child() */
    /* Read the object for sf_move_verify(). A child's precondition says nothing of its owner, who
     * may have left long ago if our copy is stale. */
    SF_MOVE_VERIFY,
    SF_MOVE_WRITE_CHILDREN,
    SF_MOVE_WRITE_OBJECT, /* with sf_move_result() */

    /* Endings. */
    SF_MOVE_DONE,
    SF_MOVE_RESTORED, /* given up, with its children back, but it keeps its drain label */
    SF_MOVE_STALE,    /* the object is not as we thought */
    SF_MOVE_BLOCKED,  /* a child has a move of its own to finish first */
    SF_MOVE_REFUSED,  /* asking again would get the same answer */
    SF_MOVE_FAILED,
};

enum sf_child_duty {
    SF_CHILD_LEAVE,
    SF_CHILD_RELABEL,
    SF_CHILD_FENCE,    /* write only the note */
    SF_CHILD_HAND_OFF, /* a main resource: write sf_marks_handing_off() */
    SF_CHILD_PLACE,    /* a main resource with no shard: it has children of its own to label */
};

struct sf_move_outcome {
    enum sf_move_step step;
    bool moved_children;
    bool may_land_later; /* one of its writes */
};

struct sf_move {
    enum sf_move_step step;
    struct sf_marks from;
    char target[SF_SHARD_NAME_CAPACITY];
    bool children_only; /* somebody else relabels the object, or already has */
    /* Optional, after sf_move_begin(). The mover holds the Lease of the object's shard, and knows
     * that nobody has ended this move. Children on that shard then need no SF_MOVE_VERIFY. */
    bool exclusive;
    /* Likewise. An earlier try has asked the children that are main resources to move. */
    bool is_retry;
    /* Likewise. No write has gone unanswered for longer than the API server lets a request live, so
     * a child that cannot be fenced can do without. */
    bool is_quiet;
    /* Likewise. The ring is wrapped; and the object has an owner in it, or children. */
    bool is_wrapped;
    bool has_family;

    bool gives_up;
    bool declines; /* it gives up before anything has moved, and leaves no note */
    bool reads_children;
    bool fences;
    bool unclaimed; /* the claim was refused */
    bool has_duties;
    bool in_doubt; /* one of the duties needs SF_MOVE_VERIFY */
    bool blocked;
    bool child_gave_up;
};

/* An object that has a shard and no drain label is moved directly. That leaves nothing to stop its
 * shard should the last write land late, so it is not for a protocol whose shards are fenced. */
struct sf_move sf_move_begin(const struct sf_marks *from, const char *target, bool has_children,
                             bool children_only);
/* Gives up a handoff. `exclusive` says that no write of it can still land, and `moved_children`
 * then whether any has. */
struct sf_move sf_move_begin_return(const struct sf_marks *from, bool has_children, bool exclusive,
                                    bool moved_children);
/* Declines a load move, for which nobody has made a write beyond the drain label. */
struct sf_move sf_move_begin_decline(const struct sf_marks *from, bool has_children);
/* Returns what SF_MOVE_WRITE_CHILDREN must do for this child. */
enum sf_child_duty sf_move_see_child(struct sf_move *move, const struct sf_marks *child,
                                     bool is_main);
/* Ends SF_MOVE_VERIFY. `current` is NULL if the object is gone or was recreated, and `is_newer`
 * says that it has a later version than our copy. */
void sf_move_verify(struct sf_move *move, const struct sf_marks *current, bool is_newer);
/* Ends any other step that succeeded. */
void sf_move_advance(struct sf_move *move);
/* The server has refused a request for good; `duty` is the child's, if it was for one. That ends
 * the move, unless it can do without. */
void sf_move_refuse(struct sf_move *move, enum sf_child_duty duty);

/* The object's marks once it has moved. */
struct sf_marks sf_move_result(const struct sf_move *move);
/* Those of a child that it relabels. */
struct sf_marks sf_move_child_result(const struct sf_move *move, const struct sf_marks *child);
/* The marks that start a handoff of the fleet's own choosing. */
struct sf_marks sf_marks_handing_off(const struct sf_marks *from, const char *target);
/* Those that start a load move. */
struct sf_marks sf_marks_moving_for_load(const struct sf_marks *from, const char *target);

#endif
