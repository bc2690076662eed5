/* How many shards a pool's load calls for, and why. Pure.
 *
 * It wants more soon after work has begun to wait, if more shards would cure that. It wants fewer
 * only when they would have been enough throughout a much longer time. It remembers nothing that
 * must outlast it: a new one simply begins that time again. */
#ifndef SF_WEBHOOK_POOL_SIZER_H
#define SF_WEBHOOK_POOL_SIZER_H

#include "webhook/pool/demand.h"

struct sf_sizing {
    int64_t shards; /* at least 1, whatever autoscale's bounds are */
    enum sf_sizing_reason reason;
    char shard[SF_SHARD_NAME_CAPACITY]; /* the one that the reason is about, or "" */
};

/* Start with a zeroed one. */
struct sf_sizer {
    struct sf_sizing sizing;
    int64_t size; /* at the last step */
    int64_t stepped_ms;

    /* Growing. */
    bool is_late;
    int64_t late_ms;   /* since when */
    int64_t looked_ms; /* when `before` was taken */
    struct sf_demand before;
    int64_t raised; /* what it has asked for and not yet got, or 0 */

    /* Shrinking. */
    double use;                                /* the pool's, smoothed */
    int64_t needed_ms[SF_MAX_POOL_SHARDS + 1]; /* when each size was last needed */
    int64_t shrunk_ms; /* until that proves right or is undone; then -SF_NEVER */
    unsigned regrets;  /* shrinkings that had to be undone lately */
};

/* Call every few seconds. `loads` has one for each shard of the roster, zeroed if it has none. */
struct sf_sizing sf_sizer_step(struct sf_sizer *sizer, const struct sf_roster *roster,
                               const struct sf_load *loads, int64_t now_ms);

/* The size that autoscale gives the pool for that. */
int64_t sf_sizing_bounded(const struct sf_sizing *sizing, const struct sf_ring_pool *pool);
/* One word, and a sentence that changes only with the sizing. */
const char *sf_sizing_reason_name(enum sf_sizing_reason reason);
const char *sf_sizing_message(const struct sf_sizing *sizing, struct sf_arena *arena);

#endif
