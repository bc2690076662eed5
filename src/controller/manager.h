/* The manager: a program's controllers, the caches that they share and the Leases that they run
 * under. It is declared through <shardfleet/controller.h>, checked, started, and stopped.
 *
 *     source -> trigger -> queue -> dispatch -> worker -> writer
 *
 * All of that is on the main loop but the worker, which runs the reconciler. */
#ifndef SF_CONTROLLER_MANAGER_H
#define SF_CONTROLLER_MANAGER_H

#include "base/arena.h"
#include "base/flags.h"
#include "base/loop.h"
#include "controller/partition.h"
#include "kube/elector.h"
#include "kube/selector.h"

enum {
    SF_DEFAULT_CONCURRENCY = 5,
    SF_MAX_CONCURRENCY = 256
};

/* What the flags say for all controllers. Zero inherits, or turns a limit off. */
struct sf_tuning {
    int64_t max_concurrent_reconciles;
    struct sf_strings concurrency; /* NAME=N */
    double max_reconcile_rate;
    int64_t max_per_tenant;
    int64_t debounce_ms;
    int64_t debounce_max_ms;
    int64_t graceful_shutdown_ms;
};

/* What the manager runs with. The pointers outlive it, except those in `lease`. */
struct sf_manager_setup {
    struct sf_kube *kube;
    const struct sf_selector *selector;
    struct sf_strings namespaces;
    struct sf_partition partition;

    struct sf_elections *elections;
    struct sf_elector_options lease; /* without callbacks; without a name there is no election */
    bool skip_singletons;

    /* Called once, when the manager has stopped by request (`err` is NULL) or cannot go on. */
    void (*stopped)(void *user, const struct sf_error *err);
    void *user;
};

enum sf_manager_state {
    SF_MANAGER_DECLARED,
    SF_MANAGER_DISCOVERING,
    SF_MANAGER_RUNNING,
    SF_MANAGER_STOPPING,
    SF_MANAGER_STOPPED,
};

/* A flag given through sf_manager_set(). */
struct sf_preset {
    const char *flag;
    const char *value;
};

struct sf_manager {
    const char *name;
    struct sf_arena arena;
    struct sf_error failure; /* the first mistake in the declarations, or why it stopped */
    struct sf_preset *presets;
    size_t preset_count;
    sf_controller **controllers;
    size_t controller_count;
    struct sf_tuning tuning;

    enum sf_manager_state state;
    struct sf_manager_setup setup;
    struct sf_loop *loop;
    size_t undiscovered;
    struct sf_source *sources;
    struct sf_timer sources_timer;
    struct sf_term *shard; /* the term of every controller but the singletons */
    struct sf_term *terms; /* that one, and one for each singleton */
    struct sf_dispatcher *dispatcher;
    struct sf_confirmation *confirmations;
};

/* Checks the declarations against the tuning, and settles each controller's own. */
sf_status sf_manager_tune(sf_manager *manager, const struct sf_tuning *tuning,
                          struct sf_error *err);
void sf_manager_start(sf_manager *manager, const struct sf_manager_setup *setup);
/* Shuts a started manager down gracefully. Calling it again cancels what still runs. `why` is
 * NULL, or the failure to report once it has stopped. */
void sf_manager_stop(sf_manager *manager, const struct sf_error *why);
/* NULL once every cache has synced. */
const char *sf_manager_why_unready(const sf_manager *manager);
/* For a manager that has stopped, or never started. */
void sf_manager_free(sf_manager *manager);

const char *sf_manager_shard_name(const struct sf_selector *selector);

/* For the terms: one of them has ended for good. */
void sf_manager_term_closed(sf_manager *manager);

#endif
