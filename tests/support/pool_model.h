/* A pool on a fake clock, placed by the product's hash and sized by the product's sizer.
 *
 * Changes come at random times to random objects, and each reconcile takes a random time. A shard
 * queues an object once. Moves take no time, but an object that arrives is reconciled, as a resync
 * unless it has changed. */
#ifndef SUPPORT_POOL_MODEL_H
#define SUPPORT_POOL_MODEL_H

#include "webhook/pool/sizer.h"

enum {
    POOL_MODEL_TICK_MS = 50,
    POOL_MODEL_WAITS = 4000, /* the longest wait that is told apart, in ticks */
};

struct pool_model_options {
    struct sf_ring_pool pool; /* `shards` is the first size; without `autoscales` it stays */
    int objects;
    int workers;      /* of each shard; at most 16 */
    int64_t cost_ms;  /* the mean */
    int64_t start_ms; /* from asking for a shard to its having a leader */
    unsigned seed;
};

struct pool_model {
    int64_t now_ms;
    int64_t size;
    struct sf_sizer sizer; /* zero it to restart the webhook */
    /* The rest only adds up, and may be zeroed. */
    int ups, downs;
    int64_t largest;
    int64_t shard_ms;                /* shards count from when they are asked for */
    int64_t waits[POOL_MODEL_WAITS]; /* changes, by how many ticks they waited */
};

struct pool_model *pool_model_new(const struct pool_model_options *options);
void pool_model_free(struct pool_model *model);
/* `demand` is how many workers the changes would keep busy. */
void pool_model_run(struct pool_model *model, double demand, int64_t duration_ms);
/* The wait that this share of the changes did not exceed. */
int64_t pool_model_wait_ms(const struct pool_model *model, double share);

#endif
