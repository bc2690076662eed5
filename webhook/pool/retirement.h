/* Which shards past a pool's size are retiring, and so keep a leader and a replica. Pure.
 *
 * A shard is retiring from the moment that the pool shrinks, until a search that began later finds
 * no object that names it. Should one still arrive while the shard has or awaits a leader, it is
 * retiring again. After that it is gone like any other shard, and cannot be brought back by naming
 * it, or whoever may label an object could enlarge the workload. */
#ifndef SF_WEBHOOK_POOL_RETIREMENT_H
#define SF_WEBHOOK_POOL_RETIREMENT_H

#include "shard/ring/verdict.h"

/* What one search of a ring's objects found of the shards past its pool's size. */
struct sf_remnants {
    int64_t generation; /* of the ring, when the search began */
    bool named[SF_MAX_POOL_SHARDS];
    int64_t leaving; /* objects on their way off those shards, or still on their way there */
    int64_t staying; /* objects that keep a running shard from retiring */
    /* The first of those that stay. */
    enum sf_reason reason;
    char shard[SF_SHARD_NAME_CAPACITY];
    char object[400];
};

/* Notes an object that is being handed to `shard`. */
void sf_remnants_add_bound(struct sf_remnants *remnants, const struct sf_ring *ring,
                           const char *shard);
/* Notes an object that is on `home`, and the reason of its verdict. */
void sf_remnants_add(struct sf_remnants *remnants, const struct sf_ring *ring,
                     const struct sf_shard *home, const char *plural, const char *key,
                     enum sf_reason reason);

struct sf_retirement {
    int64_t size;
    bool retiring[SF_MAX_POOL_SHARDS];
};

/* Carries on from what the ring's status says. */
struct sf_retirement sf_retirement_resume(const struct sf_ring_pool *pool);
/* Follows the ring's size. `remnants` are the last that were found, or NULL. */
void sf_retirement_update(struct sf_retirement *retirement, const struct sf_roster *roster,
                          const struct sf_remnants *remnants);
int64_t sf_retirement_count(const struct sf_retirement *retirement);
/* True if the shard with that index is within the size, or is retiring. */
bool sf_retirement_keeps(const struct sf_retirement *retirement, int64_t index);

#endif
