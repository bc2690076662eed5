/* One planned move of move_queue.h, from its start to its end. */
#ifndef SF_WEBHOOK_PLANNED_MOVE_H
#define SF_WEBHOOK_PLANNED_MOVE_H

#include "shard/owner/mover.h"
#include "shard/ring/verdict.h"
#include "webhook/child_caches.h"
#include "webhook/handoff_watch.h"
#include "webhook/held_leases.h"
#include "webhook/retry_table.h"

struct sf_planned_move;

enum sf_planned_move_end {
    SF_PLANNED_MOVE_DONE,
    SF_PLANNED_MOVE_ASKED,     /* the drain label is set, and its shard does the rest */
    SF_PLANNED_MOVE_POSTPONED, /* its last handoff was given up; see `retry_ms` */
    SF_PLANNED_MOVE_UNDONE,    /* it failed, or must wait for something that nobody will announce */
    SF_PLANNED_MOVE_UNSETTLED, /* it moved or is moving, and that calls for another sweep */
};

/* What all planned moves share. */
struct sf_move_context {
    const struct sf_rebalancer_options *options;
    struct sf_held_leases *held_leases;
    struct sf_mover *mover;
    struct sf_handoff_watch *handoffs;
    struct sf_child_caches *children;
    struct sf_retry_table retries;
    size_t calls; /* requests under way, the mover's aside */
    void (*call_ended)(struct sf_move_context *context);
    /* Precedes SF_PLANNED_MOVE_UNDONE, if the cause is worth reporting. */
    void (*failed)(struct sf_planned_move *move, const char *message);
    /* May free the planned move, and may be called from inside sf_planned_move_run(). */
    void (*ended)(struct sf_planned_move *move, enum sf_planned_move_end end);
};

/* Where the balancer would like an object. Zeroed, there is no wish. */
struct sf_load_wish {
    char from[SF_SHARD_NAME_CAPACITY];
    char to[SF_SHARD_NAME_CAPACITY];
    enum sf_reason reason;
    int64_t until_ms; /* after which the move does not begin */
};

/* Its owner sets the first five fields. */
struct sf_planned_move {
    struct sf_move_context *context;
    const struct sf_resource *resource;
    const sf_object *object; /* a reference of its own */
    bool gather;             /* if the object needs nothing, bring its children after it */
    struct sf_load_wish wish;

    bool is_parked; /* it waits for a Lease or a cache, and does nothing until it is run again */
    int64_t retry_ms;

    unsigned conflicts;
    uint64_t hold; /* of its shard's Lease, during which a failover may write */
    struct sf_marks from;
    struct sf_verdict verdict;
    void (*then)(struct sf_planned_move *move, const struct sf_kube_reply *reply);
    struct sf_kube_call *call;
    struct sf_transfer *transfer;
};

/* With `reread`, it begins by reading the object afresh. */
void sf_planned_move_run(struct sf_planned_move *move, bool reread);
/* Takes a later version of the object. Returns false if it is not later. */
bool sf_planned_move_refresh(struct sf_planned_move *move, const sf_object *object);
/* Stops it with no callback, and releases what it holds. */
void sf_planned_move_clear(struct sf_planned_move *move);

#endif
