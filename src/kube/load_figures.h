/* What a shard's work costs, and what waits for it. The work measures these, and its overseer
 * publishes them. A load is a number of workers: 0.5 keeps one worker occupied half of the time. */
#ifndef SF_KUBE_LOAD_FIGURES_H
#define SF_KUBE_LOAD_FIGURES_H

#include <shardfleet/common.h>

enum {
    /* The time constant of `busy`, `blocked` and the recent waits. */
    SF_LOAD_RECENT_MS = 5 * 1000,
    /* An object's load is the time of its reconciles over the time that they span, for about this
     * long plus one of its periods. It is taken from the end of one reconcile to the end of
     * another, so it stands still for an object that runs regularly, however seldom. */
    SF_LOAD_STEADY_MS = 30 * 1000,
    /* No load is taken over less than this, so that of a newcomer rises for as long. */
    SF_LOAD_LEAST_SPAN_MS = 5 * 1000,
};

/* One controller's, since each has workers of its own. */
struct sf_controller_load {
    const char *name;
    const char *resource; /* "widgets.example.com" */
    int64_t workers;
    int64_t running; /* now; a few more than `workers` while places are lent */

    double busy;    /* workers taken lately, by any reconcile, running ones included */
    double blocked; /* the part of `busy` that only waited for the API budget */
    /* The sum of its objects' loads: what will go on. It leaves out time blocked on the budget,
     * each object's first reconcile here, and objects that have left. */
    double load;

    /* Keys that are due and have no worker: not those that wait for a timer or for themselves. */
    int64_t queued;
    int64_t backlog_ms;   /* the worker time that they should need. These are parts of it: */
    int64_t capped_ms;    /* of tenants that hold as many workers as one may */
    int64_t throttled_ms; /* held up by the API budget or the limit on the rate of reconciles */
    int64_t resync_ms;    /* of the rest, start-up and resync work */

    int64_t wait_ms;   /* the mean wait in the queue of the reconciles that began lately */
    int64_t oldest_ms; /* how long the first of the queued keys has waited */
    /* The wait that more workers would cure: the greater of those two, without start-up and resync
     * work, and without what a tenant's cap, the budget or the rate explains. */
    int64_t worker_wait_ms;
    int64_t full_ms; /* with every worker taken, the time since a reconcile began; else 0 */
};

/* Over all the controllers. */
struct sf_tenant_load {
    const char *name;
    double busy;
    double load;
    int64_t queued;
    int64_t backlog_ms;
    bool capped; /* it has keys queued, and holds as many workers as one tenant may */
};

/* What tenants are ranked by: a burst shows only in `busy`, and work that comes seldom in `load`.
 */
static inline double sf_tenant_workers(const struct sf_tenant_load *tenant)
{
    return tenant->busy > tenant->load ? tenant->busy : tenant->load;
}

enum sf_object_state {
    SF_OBJECT_IDLE,
    SF_OBJECT_QUEUED,
    SF_OBJECT_RUNNING,
};

struct sf_object_load {
    size_t controller; /* an index; of several, the one for which it runs, or else is queued */
    const char *key;
    const char *tenant;
    double load;
    double cost_ms;      /* of one reconcile; its tenant's mean until it has been measured */
    int64_t measured_ms; /* the time that `load` is taken over; 0 before its second reconcile */
    enum sf_object_state state;
    bool fixed; /* not to be moved for its load: it is pinned, follows an owner, or is leaving */
    /* If queued: how many of its tenant's keys come after it, or all of them if that is unknown. */
    int64_t behind;
};

struct sf_load_figures {
    int64_t span_ms; /* since the measuring began, with the leader's term */
    struct sf_controller_load *controllers;
    size_t controller_count;
    struct sf_tenant_load *tenants; /* the busiest, and those with most queued */
    size_t tenant_count;
    /* Each once, by falling load: the costliest. Under `balance: Load` also some middling ones,
     * and the last in the queue of tenants that only lack workers. */
    struct sf_object_load *objects;
    size_t object_count;
};

#endif
