/* One chore of chores.h, from its start to its end. */
#ifndef SF_WEBHOOK_CHORE_H
#define SF_WEBHOOK_CHORE_H

#include "shard/owner/mover.h"
#include "shard/ring/verdict.h"
#include "webhook/custody.h"

struct sf_chore;

enum sf_chore_end {
    SF_CHORE_DONE,
    SF_CHORE_UNDONE,    /* it failed, or must wait for something that nobody will announce */
    SF_CHORE_UNSETTLED, /* it moved or is moving, and that calls for another sweep */
};

/* What all chores share. */
struct sf_chore_desk {
    const struct sf_rebalancer_options *options;
    struct sf_custody *custody;
    struct sf_mover *mover;
    size_t calls; /* requests under way, the mover's aside */
    void (*call_ended)(struct sf_chore_desk *desk);
    /* May free the chore, and may be called from inside sf_chore_run(). */
    void (*ended)(struct sf_chore *chore, enum sf_chore_end end);
};

/* Its owner sets the first four fields. */
struct sf_chore {
    struct sf_chore_desk *desk;
    const struct sf_resource *resource;
    const sf_object *object; /* a reference of its own */
    bool gather;             /* if the object needs nothing, bring its children after it */

    unsigned conflicts;
    struct sf_marks from;
    struct sf_verdict verdict;
    void (*then)(struct sf_chore *chore, const struct sf_kube_reply *reply);
    struct sf_kube_call *call;
    struct sf_transfer *transfer;
};

/* With `reread`, it begins by reading the object afresh. */
void sf_chore_run(struct sf_chore *chore, bool reread);
/* Takes a later version of the object. Returns false if it is not later. */
bool sf_chore_refresh(struct sf_chore *chore, const sf_object *object);
/* Stops it with no callback, and releases what it holds. */
void sf_chore_clear(struct sf_chore *chore);

#endif
