/* A shard's side of a handoff, going and coming, and the gate that keeps reconciles away from an
 * object meanwhile. Pure; member.c does the I/O.
 *
 * Going: the drain label closes the gate, and the move starts once the object's last reconcile and
 * write have ended. Coming: the children were relabelled first, but each watch has its own lag, so
 * the gate stays closed until a consistent read has confirmed the caches of children. */
#ifndef SF_SHARD_OWNER_HANDOFF_H
#define SF_SHARD_OWNER_HANDOFF_H

#include "shard/ring/ring.h"

enum sf_standing {
    SF_STANDING_BY,
    SF_CATCHING_UP, /* holds the Lease, and its caches are not yet confirmed */
    SF_WORKING,
};

/* What a replica knows for one main resource. Reads of children are numbered from 1, and run one
 * at a time, so that each serves every object that arrived before it began. */
struct sf_resource_gate {
    enum sf_standing standing;
    bool has_children;
    uint64_t reads_begun;
    uint64_t reads_finished;
    uint64_t read_wanted;
    uint64_t read_for_all; /* every object waits for this one */
};

/* True if a read should begin now, which it then counts as begun. */
bool sf_resource_gate_begin_read(struct sf_resource_gate *gate);
/* Returns true if that may have opened every gate, rather than just those of arrivals. */
bool sf_resource_gate_finish_read(struct sf_resource_gate *gate);

enum sf_handoff_state {
    SF_HANDOFF_NONE, /* nothing to remember: a zeroed struct will do */
    SF_HANDOFF_ARRIVING,
    SF_HANDOFF_WAITING,
    SF_HANDOFF_MOVING,
};

struct sf_handoff {
    enum sf_handoff_state state;
    uint64_t read;    /* that an arrival waits for */
    int64_t since_ms; /* when the drain label was first seen */
    int64_t retry_ms;
    unsigned failures;
};

/* A change to the cached object. */
struct sf_handoff_news {
    const struct sf_marks *before; /* NULL: it was added */
    const struct sf_marks *after;  /* NULL: it is gone */
    bool listed;                   /* no watch event brought it, so steps may have been missed */
    bool moved;                    /* its managedFields show that the fleet has relabelled it */
};

/* A move under way must be cancelled if this, or sf_handoff_step(), leaves SF_HANDOFF_MOVING. */
void sf_handoff_observe(struct sf_handoff *handoff, struct sf_resource_gate *gate,
                        const struct sf_handoff_news *news, int64_t now_ms);

enum sf_handoff_action {
    SF_HANDOFF_IDLE,
    SF_HANDOFF_OPEN,  /* have the gate asked again */
    SF_HANDOFF_MOVE,  /* start the move, and end it with sf_handoff_moved() */
    SF_HANDOFF_SLEEP, /* step again at `retry_ms` */
};

/* Call after any change to its arguments. `busy`: a reconcile or a write of it is under way. */
enum sf_handoff_action sf_handoff_step(struct sf_handoff *handoff,
                                       const struct sf_resource_gate *gate, bool busy,
                                       int64_t now_ms);
void sf_handoff_moved(struct sf_handoff *handoff, bool succeeded, int64_t now_ms);

/* Whether a reconcile of a cached object may start. `handoff` may be NULL. */
bool sf_handoff_gate(const struct sf_handoff *handoff, const struct sf_resource_gate *gate,
                     const struct sf_marks *marks);

#endif
