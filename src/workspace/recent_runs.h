/* status.runs: a Workspace's latest runs, newest first. Pure. A string that is not set is NULL. */
#ifndef SF_WORKSPACE_RECENT_RUNS_H
#define SF_WORKSPACE_RECENT_RUNS_H

#include "base/arena.h"

#include <shardfleet/doc.h>

#define SF_RUN_RUNNING "Running"
#define SF_RUN_SUCCEEDED "Succeeded"
#define SF_RUN_NO_CHANGES "NoChanges"
#define SF_RUN_PLANNED "Planned"
#define SF_RUN_FAILED "Failed"
#define SF_RUN_CANCELLED "Cancelled"
#define SF_RUN_INTERRUPTED "Interrupted"
#define SF_RUN_CUT_OFF "CutOff"

/* A reason of the Synced condition, as SF_RUN_CANCELLED is too. */
#define SF_RETRY_LIMIT_REACHED "RetryLimitReached"

enum {
    SF_MAX_RECENT_RUNS = 10
};

struct sf_recent_run {
    const char *id;
    const char *operation; /* "apply" or "destroy"; "plan" once it has ended with no more */
    const char *result;
    const char *reason; /* of the Synced condition, if it did not succeed */
    const char *started_at, *ended_at;
    const char *commit;
    const char *plan; /* the id of its plan, if that needed one */
    int64_t generation;
    int64_t add, change, destroy;
    const char *digest; /* of the Workspace and its inputs, as it found them */
    int64_t failures;   /* in a row with that digest, up to and including this run */
};

/* A missing entry gives a run with no id. */
struct sf_recent_run sf_recent_run_read(struct sf_arena *arena, sf_value entry);
/* The entry with that id, or a missing value. */
sf_value sf_recent_runs_find(sf_value status, const char *id);
/* Replaces the entry with its id, or else puts it first. Returns the id of a run that had to make
 * room, or NULL. */
const char *sf_recent_runs_put(struct sf_arena *arena, sf_doc *status,
                               const struct sf_recent_run *run);

/* For a status that nobody is working on: ends a run that it shows as under way. `cancel` is the
 * run that a person has cancelled, or NULL. */
void sf_recent_runs_end_abandoned(struct sf_arena *arena, sf_doc *status, const char *cancel);

#endif
