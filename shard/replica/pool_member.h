/* A replica's part in its ring's pool: it moves an occupant between a spare's seat and those of the
 * shards. For the main loop only. */
#ifndef SF_SHARD_REPLICA_POOL_MEMBER_H
#define SF_SHARD_REPLICA_POOL_MEMBER_H

#include "shard/replica/runtime.h"
#include "shard/replica/seat.h"

struct sf_budget;
struct sf_pool_member;

/* What it points to outlives the member. */
struct sf_pool_member_options {
    const struct sf_runtime *runtime;
    struct sf_budget *budget;
    struct sf_lease_timing timing;
    struct sf_seat seat; /* a spare's */
    struct sf_occupant occupant;
};

/* Seats the occupant as a spare before it returns. */
struct sf_pool_member *sf_pool_member_start(const struct sf_pool_member_options *options);
/* The occupant has left its seat, and is given the next before this returns. */
void sf_pool_member_left(struct sf_pool_member *member);
/* The occupant stays where it is from now on. */
void sf_pool_member_stop(struct sf_pool_member *member);
/* Call after the last use of its seat. Accepts NULL. */
void sf_pool_member_free(struct sf_pool_member *member);

/* True from when it first had all that it needs to take a shard. */
bool sf_pool_member_has_started(const struct sf_pool_member *member);

#endif
