/* What a program declares through <shardfleet/controller.h>: a manager, its controllers, and what
 * each of them watches. It is plain data. The engine fills in each watch's resource and source
 * before any worker starts, and from then on nothing changes, so any thread may read it. */
#ifndef SF_CONTROLLER_MANAGER_H
#define SF_CONTROLLER_MANAGER_H

#include "base/arena.h"
#include "base/flags.h"
#include "kube/resource.h"
#include "kube/selector.h"

#include <shardfleet/cache.h>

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

enum sf_watch_relation {
    SF_RELATION_FOR,
    SF_RELATION_OWNS,
    SF_RELATION_WATCHES,
};

struct sf_watch_index {
    const char *name;
    const char *path;
    struct sf_index *index;
    struct sf_watch_index *next;
};

/* One resource that a controller follows. */
struct sf_watch {
    const sf_controller *controller;
    enum sf_watch_relation relation;
    sf_watch_options options;
    struct sf_selector *selector; /* except with SF_RELATION_OWNS */
    struct sf_watch_index *indexes;

    const struct sf_resource *resource;
    struct sf_source *source;
};

/* A call of sf_controller_follows(). */
struct sf_reference_path {
    const char *api_version;
    const char *resource;
    const char *path;
    struct sf_reference_path *next;
};

struct sf_controller {
    sf_manager *manager;
    sf_controller_options options; /* with every default filled in by sf_manager_tune() */
    const char *field_manager;
    struct sf_watch **inputs; /* the first is the resource that it is for */
    size_t input_count;
    struct sf_reference_path *follows;
    sf_census census; /* or NULL */
};

/* A flag given through sf_manager_set(). */
struct sf_preset {
    const char *flag;
    const char *value;
};

/* A call of sf_start_background_task(). */
struct sf_task_order {
    const sf_controller *controller;
    const sf_object *object; /* only its name and namespace */
    sf_background_task task;
    void *user;
};

struct sf_manager {
    const char *name;
    struct sf_arena arena;
    struct sf_error failure; /* the first mistake in the declarations */
    struct sf_preset *presets;
    size_t preset_count;
    struct sf_flag_group *flags; /* the program's own, one in each group */
    size_t flag_count;
    sf_controller **controllers;
    size_t controller_count;
    struct sf_tuning tuning;
    struct sf_task_order *early_tasks; /* until there is a `background` to run them */
    size_t early_task_count;
    struct sf_background *background;
};

/* Keeps the first mistake in the declarations. */
void sf_manager_note_mistake(sf_manager *manager, const char *format, ...) SF_PRINTF(2);
/* Checks the declarations against the tuning, and settles each controller's own. */
sf_status sf_manager_tune(sf_manager *manager, const struct sf_tuning *tuning,
                          struct sf_error *err);
/* Free its engine first. */
void sf_manager_free(sf_manager *manager);

const char *sf_manager_shard_name(const struct sf_selector *selector);

const struct sf_resource *sf_controller_resource(const sf_controller *controller);
/* Whether the object matches its label_selector, or waits to be finalized. */
bool sf_controller_wants(const sf_controller *controller, const sf_object *object);
/* The first input of that resource, or NULL. */
const struct sf_watch *sf_controller_input(const sf_controller *controller, const char *api_version,
                                           const char *resource);

#endif
