/* Tells the world how a wrapped shard stands: in its metrics, and in its report on the Lease. */
#ifndef SF_SHARD_WRAP_SITUATION_H
#define SF_SHARD_WRAP_SITUATION_H

#include "shard/ring/report.h"
#include "shard/wrap/batch.h"

struct sf_situation {
    const struct sf_cycle *cycle;
    struct sf_batch_survey handoffs;
    int64_t paused_ms;    /* since when the command has not been at work; SF_NEVER while it is */
    const char *obstacle; /* to starting it, or NULL */
    bool has_rival;       /* an unsharded installation does the work meanwhile */
    const char *why_busy; /* or NULL */
    const struct sf_lease_wait *lease_wait; /* of a command that runs and does not work, or NULL */
};

void sf_situation_measure(const struct sf_situation *situation);
/* Fills in the report's waits, which belong to `arena`. */
void sf_situation_report(const struct sf_situation *situation, const struct sf_holdings *holdings,
                         struct sf_leader_report *report, struct sf_arena *arena);

/* Each logs and counts. */
void sf_tell_of_start(const char *command, int64_t paused_ms);
void sf_tell_of_stop(const char *command, enum sf_stop_cause cause);

#endif
