/* Decides which objects some work may touch now: those of its shard, while it holds the Lease,
 * whose gates are open. It needs nothing of the work but kube/work.h. For the main loop only. */
#ifndef SF_SHARD_OWNER_OWNER_H
#define SF_SHARD_OWNER_OWNER_H

#include "kube/elector.h"
#include "shard/owner/gatekeeper.h"
#include "shard/ring/report.h"

struct sf_owner;

/* What it points to outlives the owner, except what is in `lease` if it contends at once. */
struct sf_owner_options {
    struct sf_kube *kube;
    struct sf_elections *elections;
    struct sf_elector_options lease; /* without callbacks; without a name there is no election */
    bool is_held_back; /* it keeps its caches warm, but contends only after sf_owner_contend() */
    int64_t graceful_shutdown_ms;
    struct sf_work work;
    struct sf_territory territory;
    /* The work stops only as a whole. It never shares its Lease with a successor or a predecessor,
     * so it can go on making handoffs while it stops, and it needs no `survey`. */
    bool is_indivisible;
    /* With that: fills in the waits of a leader's report, which belong to `arena`. */
    void (*report_waits)(void *user, struct sf_leader_report *report, struct sf_arena *arena);

    /* A mistake that only a person can mend. */
    void (*failed)(void *user, const struct sf_error *err);
    /* It has been stopped, its work has ended, and its Lease is released. */
    void (*ended)(void *user);
    void *user;
};

/* Starts contending. It never calls back from inside this call. */
struct sf_owner *sf_owner_start(const struct sf_owner_options *options);
/* For one that is held back. `seen` is as in struct sf_elector_options. */
void sf_owner_contend(struct sf_owner *owner, const struct sf_lease_observer *seen);
/* Makes way for a successor, lets the work end, and releases the Lease. A second call cancels the
 * work. Work that will not end in time ends the process, with status 1. */
void sf_owner_stop(struct sf_owner *owner);
/* A Lease that it still holds is left to expire. */
void sf_owner_free(struct sf_owner *owner);

struct sf_term_standing sf_owner_standing(struct sf_owner *owner);
/* Why it cannot work, and so will not lead; or NULL. */
const char *sf_owner_why_unable(const struct sf_owner *owner);
const struct sf_gate *sf_owner_gate(const struct sf_owner *owner, const struct sf_resource *main);

#endif
