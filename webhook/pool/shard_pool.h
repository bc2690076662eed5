/* Follows a ring's ShardPool. A HorizontalPodAutoscaler can scale only what is in its own
 * namespace, and a ring is in none, so this object stands in for it there. For the main loop only.
 */
#ifndef SF_WEBHOOK_POOL_SHARD_POOL_H
#define SF_WEBHOOK_POOL_SHARD_POOL_H

#include "kube/client.h"
#include "shard/ring/ring.h"

struct sf_shard_pool;

/* `changed` is called when it comes, changes or goes. */
struct sf_shard_pool *sf_shard_pool_watch(struct sf_kube *kube, const struct sf_ring *ring,
                                          void (*changed)(void *user), void *user);
void sf_shard_pool_free(struct sf_shard_pool *pool);

/* The size that it asks for; 0 if it asks for none, or there is none. */
int64_t sf_shard_pool_size(const struct sf_shard_pool *pool);
/* Call every few seconds with the ring's status.pool. It copies what `scale` needs. */
void sf_shard_pool_update(struct sf_shard_pool *pool, sf_value status);

#endif
