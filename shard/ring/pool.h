/* A ring's pool: the shards named shard-0 onwards, for which replicas with no selector of their own
 * contend. Pure.
 *
 * The spec says how many there are. A shard past that size is emptied like one that is draining,
 * and needs a leader until the webhook finds that no object names it. So the webhook keeps two
 * things in the ring's status: the size that it has acted on, and the shards that are retiring. */
#ifndef SF_SHARD_RING_POOL_H
#define SF_SHARD_RING_POOL_H

#include "base/arena.h"
#include "base/error.h"

#include <shardfleet/object.h>

enum {
    SF_MAX_POOL_SHARDS = 1000
};

struct sf_scale_target {
    const char *api_version;
    const char *kind; /* NULL: no workload is scaled */
    const char *namespace_name;
    const char *name;
};

struct sf_ring_pool {
    int64_t shards; /* 0: the ring has no pool, and the rest is zero too */
    bool is_sized;  /* the spec has `shards`; otherwise that is the last size, or the least */
    int64_t spares;
    struct sf_scale_target target;

    bool autoscales;
    int64_t min; /* these three have defaults without `autoscale` too */
    int64_t max;
    int64_t target_wait_ms;

    /* From the status. */
    int64_t observed_shards;
    const int64_t *retiring; /* indexes */
    size_t retiring_count;
};

/* Reads a ShardRing's pool, which then belongs to `arena`. An error names the field. */
sf_status sf_ring_pool_parse(const sf_object *ring, struct sf_arena *arena,
                             struct sf_ring_pool *pool, struct sf_error *err);

struct sf_pool_shard_name {
    char text[32];
};
struct sf_pool_shard_name sf_pool_shard_name(int64_t index);
/* The inverse, or -1 for a name that no pool's shard has. */
int64_t sf_pool_index(const char *shard);

/* True if it is named like one of the pool's shards, but the pool is not that large. */
bool sf_pool_has_shed(const struct sf_ring_pool *pool, const char *shard);
/* True if a spare should take that shard. A leader lets go when this turns false. */
bool sf_pool_needs_leader(const struct sf_ring_pool *pool, const char *shard);
/* No shard with this index or a higher one needs a leader. */
int64_t sf_pool_extent(const struct sf_ring_pool *pool);

#endif
