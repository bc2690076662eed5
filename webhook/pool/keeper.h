/* Looks after a ring's pool: it retires the shards past its size, keeps the workload at that size,
 * says how many shards the load calls for and, with `autoscale`, sets that. For the main loop. */
#ifndef SF_WEBHOOK_POOL_KEEPER_H
#define SF_WEBHOOK_POOL_KEEPER_H

#include "shard/ring/view.h"
#include "webhook/pool/retirement.h"
#include "webhook/ring_status.h"

struct sf_pool_keeper;

/* For a view whose ring has a pool. `changed` asks for a step soon. */
struct sf_pool_keeper *sf_pool_keeper_new(struct sf_kube *kube, const struct sf_view *view,
                                          void (*changed)(void *user), void *user);
/* Leaves the workload as it is. Accepts NULL. */
void sf_pool_keeper_free(struct sf_pool_keeper *keeper);

/* Call every few seconds, and when the view or the remnants have changed. It fills in the report's
 * `pool` and `scaled`, which belong to `arena`. */
void sf_pool_keeper_step(struct sf_pool_keeper *keeper, const struct sf_remnants *remnants,
                         struct sf_ring_report *report, struct sf_arena *arena);

#endif
