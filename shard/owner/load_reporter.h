/* Puts a leader's load into words, for its Lease. */
#ifndef SF_SHARD_OWNER_LOAD_REPORTER_H
#define SF_SHARD_OWNER_LOAD_REPORTER_H

#include "kube/work.h"
#include "shard/ring/load.h"
#include "shard/ring/ring.h"

/* The text of the summary, which belongs to `arena`; NULL if the work measures nothing. */
const char *sf_report_load(const struct sf_work *work, const struct sf_ring *ring,
                           const char *leader, struct sf_arena *arena);

#endif
