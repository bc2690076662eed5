/* Puts into words, for the Lease, what a replica keeps, what its objects wait for, and its load. */
#ifndef SF_SHARD_OWNER_REPORTER_H
#define SF_SHARD_OWNER_REPORTER_H

#include "shard/owner/gatekeeper.h"
#include "shard/ring/report.h"

/* An array of the names of every key that the work is busy with, or a missing value while there
 * are too many for a Lease. It belongs to `arena`. */
sf_value sf_keys_to_keep(const struct sf_work *work, struct sf_arena *arena);

/* Fills in the report's waits, those of objects with no worker first. They belong to `arena`. */
void sf_report_waits(struct sf_leader_report *report, const struct sf_work *work,
                     const struct sf_gatekeeper *keeper, struct sf_arena *arena);
/* Fills in which of the ring's main resources the work lacks. They belong to `arena`. */
void sf_report_lacks(struct sf_leader_report *report, const struct sf_work *work,
                     const struct sf_ring *ring, struct sf_arena *arena);

/* The text of the load summary, which belongs to `arena`; NULL if the work measures nothing. */
const char *sf_report_load(const struct sf_work *work, const struct sf_ring *ring,
                           const char *leader, struct sf_arena *arena);

#endif
