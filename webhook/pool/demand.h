/* The load summaries of a pool's shards, summed up for the sizer. Pure.
 *
 * The unit of work is a shard: a use of 1 keeps all the workers of one shard busy. Each controller
 * has workers of its own, so a shard counts as its most strained one. */
#ifndef SF_WEBHOOK_POOL_DEMAND_H
#define SF_WEBHOOK_POOL_DEMAND_H

#include "shard/ring/load.h"
#include "shard/ring/placement.h"

/* Of two obstacles, the later one here is reported. */
enum sf_sizing_reason {
    SF_SIZING_STEADY,
    SF_SIZING_UNDERUSED,
    SF_SIZING_LATE,
    SF_SIZING_CATCHING_UP,
    SF_SIZING_UNEVEN,
    /* Work waits on a shard, and more shards would not cure it. */
    SF_SIZING_HOT_OBJECT,
    SF_SIZING_TENANT_CONFINED,
    SF_SIZING_TENANT_CAPPED,
    SF_SIZING_STARTING_UP,
    SF_SIZING_BUDGET,
    /* The figures do not show the whole pool. */
    SF_SIZING_AWAITING_SHARD,
    SF_SIZING_SETTLING,
    SF_SIZING_NO_REPORT,
};

struct sf_demand {
    int64_t sharing; /* the live shards that share the load */
    int64_t apart;   /* those that are dedicated or have no weight, and count for nothing else */
    int64_t measured_ms; /* the mean of the leaders' clocks; only differences mean anything */
    int64_t youngest_ms; /* the shortest of their terms */

    double use;         /* lately, with that of retiring shards */
    double blocked;     /* the part of it that only waited for the API budget */
    double steady;      /* the use that will go on */
    double most_steady; /* that of the busiest shard */

    /* Only what more shards would cure. */
    int64_t wait_ms; /* the longest */
    int64_t summed_wait_ms;
    double backlog_ms;
    double queued;

    enum sf_sizing_reason obstacle; /* SF_SIZING_STEADY if there is none */
    char obstacle_shard[SF_SHARD_NAME_CAPACITY];
};

/* From this wait on, work is late: the pool grows before the target is missed. */
int64_t sf_pool_late_ms(const struct sf_ring_pool *pool);
/* `loads` has one for each shard of the roster, zeroed if it has none. */
struct sf_demand sf_demand_of(const struct sf_roster *roster, const struct sf_load *loads);

#endif
