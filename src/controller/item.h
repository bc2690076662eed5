/* What a runner remembers of a key that has work, or has had trouble. A steady key has no item. A
 * table of them is a pointer to the first. For the main loop. */
#ifndef SF_CONTROLLER_ITEM_H
#define SF_CONTROLLER_ITEM_H

#include "controller/queue.h"
#include "controller/run.h"

/* Why a key waits to be tried again. */
struct sf_setback {
    unsigned failures;
    int64_t retry_ms;
    char error[];
};

struct sf_item {
    struct sf_job job;
    sf_reconcile *rc;  /* while it is reconciled */
    bool gated;        /* its gate was closed when it was last asked */
    bool is_newcomer;  /* and has been ever since it came to this shard */
    unsigned failures; /* of reconciles, in a row */
    struct sf_setback *setback;
    struct sf_futile futile_applies;
    UT_hash_handle hh;
    char key[];
};

/* NULL if the key has none. */
struct sf_item *sf_item_find(struct sf_item *table, const char *key);
struct sf_item *sf_item_for(struct sf_item **table, const char *key);
/* Frees the item if it is not in the queue, and has nothing to remember. */
void sf_item_free_if_blank(struct sf_item **table, struct sf_item *item);
/* Takes it out of the queue. It is freed unless it is running. */
void sf_item_forget(struct sf_item **table, struct sf_item *item, struct sf_queue *queue);
void sf_items_free(struct sf_item **table);

void sf_item_set_back(struct sf_item *item, unsigned failures, int64_t delay_ms, const char *error);
/* Notes the result of its reconcile, and logs a failure. Returns how long until the result wants
 * another run, or SF_NEVER. */
int64_t sf_item_weigh_result(struct sf_item *item, sf_result result);

#endif
