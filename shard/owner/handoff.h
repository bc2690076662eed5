/* One object's way out of a shard, from its drain label to its move or the giving up of that. Pure;
 * gate.c says when its turn has come. */
#ifndef SF_SHARD_OWNER_HANDOFF_H
#define SF_SHARD_OWNER_HANDOFF_H

#include "shard/owner/move.h"

enum sf_handoff_state {
    SF_HANDOFF_NONE,
    SF_HANDOFF_QUEUED, /* its gate is still open */
    SF_HANDOFF_PAUSED, /* it waits for its work to end, for a slot, or to be tried again */
    SF_HANDOFF_MOVING,
};

/* Zeroed, there is none. */
struct sf_handoff {
    enum sf_handoff_state state;
    /* Every write that anybody has made for this handoff is ours, and has had its answer. Only then
     * can the object not leave by itself, and so only then may its gate be open. */
    bool exclusive;
    bool moved_children;
    bool giving_up; /* the next move goes back */
    /* A load move that has yet to begin is declined if its object is at work. Its gate then stays
     * open, and every later move goes back. */
    bool may_decline;
    bool declined;

    int64_t since_ms; /* when the drain label was first seen */
    int64_t retry_ms;
    unsigned failures;
    unsigned refusals;
    int64_t give_up_ms; /* set by the first failure */
    int64_t quiet_ms;   /* from when the writes that had no answer are taken to have died */
};

/* `ours` says that the drain label appeared while this replica was leading. */
struct sf_handoff sf_handoff_begin(bool ours, int64_t now_ms);
/* The replica has stopped leading, and the Lease's next holder may begin the move. */
void sf_handoff_disown(struct sf_handoff *handoff);
/* True while the object may be worked on. */
bool sf_handoff_allows_work(const struct sf_handoff *handoff);
/* Its move has ended. Failures that last for `patience_ms` give it up. */
void sf_handoff_moved(struct sf_handoff *handoff, const struct sf_move_outcome *outcome,
                      int64_t patience_ms, int64_t now_ms);

#endif
