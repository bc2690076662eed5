/* Declaring controllers and running them. Call these from one thread, before sf_main(). They do
 * not fail: sf_main() reports the first mistake in one line and returns 2. */
#ifndef SHARDFLEET_CONTROLLER_H
#define SHARDFLEET_CONTROLLER_H

#include <shardfleet/reconcile.h>

/* Runs on a worker thread, never on two for one object. */
typedef sf_result (*sf_reconciler)(sf_reconcile *rc, const sf_object *object, void *user);

/* Says whether an update is worth a reconcile; a creation or deletion always is. Runs on the
 * event loop, so it must not block. */
typedef bool (*sf_predicate)(const sf_object *before, const sf_object *after, void *user);

/* Anything changed but the status, the finalizers and the marks of a handoff. The default for a
 * controller's own resource. */
SF_API bool sf_spec_or_metadata_changed(const sf_object *before, const sf_object *after,
                                        void *user);
SF_API bool sf_generation_changed(const sf_object *before, const sf_object *after, void *user);
/* Also the status, unless the controller wrote it itself. */
SF_API bool sf_anything_changed(const sf_object *before, const sf_object *after, void *user);

typedef struct sf_controller_options {
    size_t size;
    const char *name; /* a DNS label; it names the controller in flags, logs and metrics */
    const char *api_version;
    const char *resource;
    sf_reconciler reconcile;
    void *user; /* passed to every callback here; it must outlive sf_main() */

    /* If set, each object gets a finalizer before its first reconcile, and this runs instead of
     * `reconcile` once the object is being deleted. Returning sf_done() removes the finalizer. */
    sf_reconciler finalize;
    const char *finalizer; /* default "shardfleet.io/<name>" */
    /* For a controller that handles its finalizer itself: `reconcile` also gets objects that are
     * being deleted, and no finalizer is added or removed for it. */
    bool reconcile_deleting;

    sf_predicate predicate;

    int concurrency;    /* workers, 1 to 256; default --max-concurrent-reconciles */
    bool serial;        /* one worker in each shard, whatever the flags say */
    bool singleton;     /* unsharded: one worker in the whole fleet, under a Lease of its own */
    int max_per_tenant; /* workers one tenant may hold; default --max-reconciles-per-tenant */
    bool spare_worker;  /* when neither of those is set, a tenant may hold all workers but one */

    int64_t debounce_ms;      /* default --debounce */
    int64_t debounce_max_ms;  /* default --debounce-max, or ten times the debounce */
    int64_t resync_period_ms; /* reconcile each object this often, with jitter; default never */
    int64_t timeout_ms;       /* cancel a reconcile that takes longer; default never */
    int64_t first_retry_ms;   /* a backoff starts here and doubles up to 1000 s; default 5 */

    /* Reconcile only the objects that match, as in "class=ours". One that stops matching is left as
     * it is, but is still finalized when it is deleted. */
    const char *label_selector;

    /* While a reconcile that has made many requests waits for its next, a tenant with no worker may
     * start one beyond `concurrency`. That is so anyway if `concurrency` is left to the flags, and
     * never with one worker or with `spare_worker`. */
    bool lends_workers;

    /* For a kind whose CRD is not yours and prunes what you add to its status: the paths that it
     * keeps, as in "/conditions", ending with NULL. The rest is also stored in an annotation, and
     * the reconciler finds it in the status again. The list must outlive sf_main(). */
    const char *const *status_kept;
} sf_controller_options;

/* `name` names the program in its Lease, its Events and its writes. sf_main() frees the manager. */
SF_API sf_manager *sf_manager_new(const char *name);

/* Gives any flag of sf_main() a value, as in ("kube-api-qps", "20"). The command line beats it. */
SF_API void sf_manager_set(sf_manager *manager, const char *flag, const char *value);

/* The manager owns the controller. */
SF_API sf_controller *sf_controller_add(sf_manager *manager, const sf_controller_options *options);

/* A change to a child reconciles its owner. Children are sharded with their owner. */
SF_API void sf_controller_owns(sf_controller *controller, const char *api_version,
                               const char *resource);

typedef struct sf_mapping sf_mapping;

/* Calls sf_enqueue() for each object that `changed` concerns. An update is mapped both as it was
 * and as it is. Runs on the event loop, so it must not block. */
typedef void (*sf_mapper)(sf_mapping *mapping, const sf_object *changed, void *user);
/* Asks for a reconcile. An object that this shard does not hold is ignored. */
SF_API void sf_enqueue(sf_mapping *mapping, const char *namespace_name, const char *name);

typedef struct sf_watch_options {
    size_t size;
    const char *api_version;
    const char *resource;
    const char *label_selector; /* default: every object; such a watch is not sharded */
    sf_predicate predicate;     /* default: every update */

    /* Set exactly one of these two. `referenced_by` is a path in the controller's own object to
     * the watched object's name, or to an array of names, in the same namespace. */
    sf_mapper map;
    const char *referenced_by;
} sf_watch_options;

/* Watches a resource that the controller reads but does not own, and caches all of it. To keep only
 * the objects that are needed, use sf_follow(). */
SF_API void sf_controller_watches(sf_controller *controller, const sf_watch_options *options);

/* Returns false if its work is lost, which makes the process exit 1 when it ends. */
typedef bool (*sf_background_task)(sf_reconcile *rc, void *user);

/* Runs `task` on a thread of its own, for work on one object that must go on without a worker and
 * without the Lease, such as saving a result. Call it before sf_main(), or from a reconciler.
 *
 * Until the task returns the object is not handed to another shard, and the process does not end.
 * Its `rc` is cancelled only when a shutdown runs out of time. Its calls must be final saves, and
 * each is tried once. It cannot read the caches, edit the object or record Events. */
SF_API void sf_start_background_task(sf_controller *controller, const char *namespace_name,
                                     const char *name, sf_background_task task, void *user);

/* Parses the flags of `shardfleet run` and runs one replica of one shard until SIGTERM or SIGINT.
 * Frees the manager. Returns the exit status: 0, 1 for a failure, 2 for a usage error. */
SF_API int sf_main(sf_manager *manager, int argc, char **argv);

#endif
