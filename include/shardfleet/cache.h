/* Reading many objects from the caches, which costs the API server nothing. What is found is sorted
 * by namespace and name, and lives until the reconciler returns. */
#ifndef SHARDFLEET_CACHE_H
#define SHARDFLEET_CACHE_H

#include <shardfleet/controller.h>

/* Which objects to find. They must meet every condition that is set. */
typedef struct sf_lookup {
    size_t size;
    const char *api_version;
    const char *resource;
    const char *namespace_name; /* NULL: the reconciled object's; "": all */
    const char *name;
    const char *label_selector; /* as in "tier=web,!canary" */
    sf_value selector;          /* a LabelSelector, such as an object's spec.selector */

    /* The name given to sf_controller_index(), and the value to find. Not for sf_follow(). */
    const char *index;
    const char *index_value;
} sf_lookup;

/* Lists a resource that the controller is for, owns or watches; any other is SF_EINVAL. Of the
 * first two, a shard sees only its own objects. */
SF_API sf_status sf_cached_list(sf_reconcile *rc, const sf_lookup *lookup, sf_objects *found);

/* Lists any resource, and reconciles the object again when the answer changes. The shard watches
 * that resource in its namespaces, and keeps only what its objects follow. A lookup that none of
 * them has made lately waits for one request, and can fail; the others cost none. */
SF_API sf_status sf_follow(sf_reconcile *rc, const sf_lookup *lookup, sf_objects *found);

/* Says that each object will follow those that it names at `referenced_by`, a path as in
 * sf_watch_options. A shard that starts then reads them all in one list. */
SF_API void sf_controller_follows(sf_controller *controller, const char *api_version,
                                  const char *resource, const char *referenced_by);

/* Indexes a resource that the controller is for, owns or watches by the string, or each of the
 * array of strings, at `path`. Declare that resource first. */
SF_API void sf_controller_index(sf_controller *controller, const char *api_version,
                                const char *resource, const char *name, const char *path);

/* Gets the controller's own objects, or none while this replica stands by. They are lent for the
 * call. Runs on the event loop, so it must not block. */
typedef void (*sf_census)(sf_objects objects, void *user);
/* Has `census` called before each scrape of the metrics, for counts that must follow objects as
 * they join and leave the shard. */
SF_API void sf_controller_census(sf_controller *controller, sf_census census);

/* True if `selector` is a valid LabelSelector that matches `labels`, an object's metadata.labels.
 * Safe on any thread. */
SF_API bool sf_selects(sf_value selector, sf_value labels);

#endif
