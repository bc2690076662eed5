/* Which tenant gets the next free worker: the one that has had the least worker time. Pure.
 *
 * Time is charged as it passes, so a slow or failing reconcile costs what it takes. A tenant that
 * was quiet starts level with those that are waiting: it goes next, but has saved up nothing.
 *
 * A job is stalled while all that it does is wait for the API budget or the server. Its place is
 * then lent to a tenant that holds no worker, which would otherwise wait for hundreds of another's
 * requests. */
#ifndef SF_CONTROLLER_FAIRNESS_H
#define SF_CONTROLLER_FAIRNESS_H

#include "base/hash.h"
#include "base/heap.h"

struct sf_job;

struct sf_tenant {
    size_t ready;   /* jobs that wait for a worker */
    size_t running; /* workers that it holds */
    size_t backlog; /* writes that it has left behind, not yet sent */
    size_t holds;

    /* The queue's, for ordering jobs within the tenant. */
    struct sf_job *changes;
    struct sf_job *resyncs;
    unsigned ready_resyncs;
    unsigned resyncs_passed_over;

    int64_t used_us; /* up to `charged_at_us` */
    int64_t charged_at_us;
    struct sf_heap_node in_line;
    struct sf_tenant *prev, *next; /* in `working` or in `unheld` */
    UT_hash_handle hh;
    char name[];
};

/* Set the limits, where zero means none, and leave the rest zeroed. */
struct sf_fairness {
    size_t workers;
    size_t max_lent;    /* jobs beyond that number; zero lends nothing */
    size_t max_running; /* of one tenant */
    size_t max_backlog;

    size_t running;
    size_t stalled; /* of those */
    struct sf_tenant *tenants;
    struct sf_heap line;       /* may start and hold no worker, so their time stands still */
    struct sf_tenant *working; /* hold a worker; there are at most as many as workers */
    struct sf_tenant *unheld;  /* kept for the time that they have used, oldest first */
    size_t unheld_count;
    int64_t level_us;
};

void sf_fairness_free(struct sf_fairness *fairness);

/* A tenant lives while it is held. */
struct sf_tenant *sf_tenant_hold(struct sf_fairness *fairness, const char *name);
void sf_tenant_release(struct sf_fairness *fairness, struct sf_tenant *tenant);

void sf_tenant_add_ready(struct sf_fairness *fairness, struct sf_tenant *tenant, int64_t now_us);
void sf_tenant_drop_ready(struct sf_fairness *fairness, struct sf_tenant *tenant);

/* The tenant to serve next, or NULL if none may start. */
struct sf_tenant *sf_fairness_pick(const struct sf_fairness *fairness, int64_t now_us);
/* One of its ready jobs takes a worker, and later gives it back. */
void sf_tenant_start(struct sf_fairness *fairness, struct sf_tenant *tenant, int64_t now_us);
void sf_tenant_stop(struct sf_fairness *fairness, struct sf_tenant *tenant, int64_t now_us);

/* Counts one unsent write, holding the tenant. At `max_backlog` the tenant starts nothing. */
struct sf_tenant *sf_tenant_add_backlog(struct sf_fairness *fairness, const char *name);
void sf_tenant_drop_backlog(struct sf_fairness *fairness, struct sf_tenant *tenant);

#endif
