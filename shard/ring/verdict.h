/* What should happen to one object of a main resource, and why. The rebalancer acts on it, and the
 * operator's commands show it. Pure. */
#ifndef SF_SHARD_RING_VERDICT_H
#define SF_SHARD_RING_VERDICT_H

#include "shard/ring/placement.h"

enum sf_action {
    SF_ACTION_NONE,
    SF_ACTION_PLACE,     /* label its children, then it */
    SF_ACTION_HAND_OFF,  /* set the drain label; its shard does the rest */
    SF_ACTION_FAIL_OVER, /* holding its shard's Lease, start a handoff if need be, and finish it */
    SF_ACTION_RECOVER,   /* as a failover, from a live shard that does not watch its namespace */
    SF_ACTION_FOLLOW,    /* relabel it at once, like its owner, as its shard cannot hand it over */
};

enum sf_reason {
    /* Why it stays. */
    SF_REASON_IN_PLACE,
    SF_REASON_NOT_SELECTED,
    SF_REASON_PINNED,
    SF_REASON_HANDING_OFF,
    SF_REASON_AWAITING_LEADER,
    SF_REASON_AWAITING_OWNER,
    SF_REASON_NO_SHARD,
    SF_REASON_CANNOT_ACKNOWLEDGE,
    SF_REASON_LEASES_UNKNOWN,
    SF_REASON_UNSHARDED,
    SF_REASON_ADOPTED,
    SF_REASON_NOT_REBALANCED,
    /* Why it has no worker, which only its shard's own report or the ring's status can tell. */
    SF_REASON_RING_REFUSED,
    SF_REASON_STOPPING,
    SF_REASON_HANDOFF_STUCK,
    SF_REASON_NO_CONTROLLER,
    SF_REASON_PAUSED,
    /* Why it moves. */
    SF_REASON_UNASSIGNED,
    SF_REASON_REBALANCE,
    SF_REASON_DRAIN,
    SF_REASON_FAILOVER,
    SF_REASON_DEDICATION,
    SF_REASON_NAMESPACE,
    SF_REASON_OWNER,
    SF_REASON_BACKLOG,
    SF_REASON_LOAD, /* also why it stays, after either kind of load move */
};

/* One word, for logs and metrics; and a clause for people. */
const char *sf_reason_name(enum sf_reason reason);
const char *sf_reason_text(enum sf_reason reason);

struct sf_verdict {
    enum sf_action action;
    enum sf_reason reason;
    char target[SF_SHARD_NAME_CAPACITY]; /* "" with SF_ACTION_NONE */
    bool stray;                          /* no shard works on it, or is expected back to */
};

/* `owner` is the marks of its controller owner if that is in the ring and exists; else NULL. An
 * object with an owner and no tenant of its own is welcome on any shard, even a dedicated one. */
struct sf_verdict sf_judge(const struct sf_roster *roster, const struct sf_subject *subject,
                           const struct sf_marks *marks, const struct sf_marks *owner);
/* Whether the balancer may have its way, and hand the object from one shard to another. */
bool sf_may_move_for_load(const struct sf_roster *roster, const struct sf_subject *subject,
                          const struct sf_marks *marks, const struct sf_marks *owner,
                          const char *from, const char *to);

#endif
