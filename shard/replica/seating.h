/* What every replica does, whatever its work is: it opens the runtime and the budget, and finds a
 * seat alone, in a ring, or in a ring's pool. For the main loop only. */
#ifndef SF_SHARD_REPLICA_SEATING_H
#define SF_SHARD_REPLICA_SEATING_H

#include "shard/replica/solo.h"

/* To embed in its owner, who sets the first four fields. */
struct sf_seating {
    const struct sf_replica_settings *settings;
    struct sf_solo_program program;
    bool wrapped;
    struct sf_occupant occupant;

    struct sf_runtime runtime;
    struct sf_budget *budget;
    struct sf_kube *kube;
    bool stopping;

    struct sf_member *member;
    struct sf_pool_member *pool_member;
    struct sf_solo *solo;
};

/* Returns 0, or the status to exit with. `name` is for the User-Agent. Close it either way. */
int sf_seating_open(struct sf_seating *seating, const char *name, struct sf_error *err);
/* Looks for a seat. The occupant may be called before this returns. */
void sf_seating_start(struct sf_seating *seating);
/* The answer to the occupant's `leave`, unless it has been stopped since. */
void sf_seating_left(struct sf_seating *seating);
/* The occupant is given no other seat. */
void sf_seating_stop(struct sf_seating *seating);
/* Call once the loop has stopped, after the last use of the seat. */
void sf_seating_close(struct sf_seating *seating);

/* For /readyz. `loading` is what the occupant still waits for in its seat, or NULL. */
const char *sf_seating_why_unready(const struct sf_seating *seating, const char *loading);

#endif
