/* Compares what a program's controllers are for, and own, with what its ring lists. */
#ifndef SF_SHARD_REPLICA_COVERAGE_H
#define SF_SHARD_REPLICA_COVERAGE_H

#include "controller/partition.h"
#include "shard/ring/ring.h"

/* Call once the manager has discovered its resources. It fails on what would break the invariant.
 * What the ring lacks is only a warning, since the two are seldom updated at the same moment. */
sf_status sf_check_coverage(const sf_manager *manager, const struct sf_ring *ring,
                            struct sf_error *err);

/* Whether a sharded controller is for that resource, in any version. */
bool sf_has_controller(const sf_manager *manager, const struct sf_resource *resource);

#endif
