/* Compares what a program's controllers are for, and own, with what its ring lists. */
#ifndef SF_SHARD_OWNER_COVERAGE_H
#define SF_SHARD_OWNER_COVERAGE_H

#include "kube/work.h"
#include "shard/ring/ring.h"

/* It fails on what would break the invariant.
 * What the ring lacks is only a warning, since the two are seldom updated at the same moment. */
sf_status sf_check_coverage(const struct sf_work *work, const struct sf_ring *ring,
                            struct sf_error *err);

/* Whether that is one of the work's main resources, in any version. */
bool sf_works_on(const struct sf_work *work, const char *group, const char *plural);
/* Whether its controller owner is of a resource that the work is on. */
bool sf_follows_an_owner(const struct sf_work *work, const sf_object *object);

#endif
