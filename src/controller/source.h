/* A process's caches. A source is one informer, shared by every watch with the same resource and
 * selector. For the main loop, except where it says so. */
#ifndef SF_CONTROLLER_SOURCE_H
#define SF_CONTROLLER_SOURCE_H

#include "base/loop.h"
#include "controller/manager.h"
#include "kube/informer.h"

struct sf_sources;

/* All of it outlives the sources. */
struct sf_sources_options {
    struct sf_kube *kube;
    const struct sf_selector *selector;
    struct sf_strings namespaces;
    /* Optional. A cache was refused from the start, which only a person can mend. */
    void (*refused)(void *user, const struct sf_error *err);
    void *user;
};

struct sf_sources *sf_sources_new(const struct sf_sources_options *options);
/* Drops confirmations with no callback. Accepts NULL. */
void sf_sources_free(struct sf_sources *sources);

/* Before they start: the source for a watch whose resource has been discovered. */
struct sf_source *sf_source_for(struct sf_sources *sources, const struct sf_watch *watch);
/* Listeners hear of each change in the order in which they were added. */
void sf_source_listen(struct sf_source *source,
                      void (*changed)(void *user, const struct sf_change *change), void *user);

/* Starts every informer, unless that has been done. */
void sf_sources_start(struct sf_sources *sources);
bool sf_sources_have_synced(const struct sf_sources *sources);
/* Offers the reply to a write to every cache of its resource. */
void sf_sources_offer(struct sf_sources *sources, const struct sf_resource *resource,
                      const sf_object *object);
/* Calls back once, later, when consistent reads that began after this call have confirmed these
 * caches. If the sources have not started it starts them, and their first lists serve. */
void sf_sources_confirm(struct sf_sources *sources, struct sf_source *const *wanted, size_t count,
                        sf_callback confirmed, void *user);

/* NULL until the sources start. Safe on a worker. */
struct sf_informer *sf_source_cache(const struct sf_source *source);
/* A new reference to one of the controller's own objects, or NULL. Safe on a worker. */
const sf_object *sf_controller_get(const sf_controller *controller, const char *key);
/* Its health, after which a failing cache is tried again at once. */
struct sf_cache_health sf_source_check(struct sf_source *source);

#endif
