/* The seam between the manager, which runs controllers, and whatever decides which objects are
 * this process's to reconcile. Everything here is for the main loop.
 *
 * A "main" resource is one that a sharded controller is for. Singletons do not show up here. */
#ifndef SF_CONTROLLER_PARTITION_H
#define SF_CONTROLLER_PARTITION_H

#include "kube/informer.h"

#include <shardfleet/controller.h>

enum sf_role {
    SF_ROLE_STANDBY,    /* does not hold the Lease */
    SF_ROLE_CONFIRMING, /* holds it, and waits for a consistent read to confirm its caches */
    SF_ROLE_LEADING,    /* reconciles */
    SF_ROLE_DRAINING,   /* shutting down: holds it, starts nothing, and lets its work end */
    SF_ROLE_ABORTING,   /* lost it, and waits for its cancelled work to stop */
};

/* Every callback is optional. */
struct sf_partition {
    /* The object's tenant, valid until the next call. Default: its namespace. */
    const char *(*tenant)(void *user, const struct sf_resource *resource, const sf_object *object);
    /* Whether a reconcile of this cached object may start. Asked when it changes and again just
     * before each start. A running reconcile is not cancelled when its gate closes. */
    bool (*gate)(void *user, const struct sf_resource *resource, const sf_object *object);
    /* Each change to the cache of a main resource, in any role, before the gate is asked. */
    void (*changed)(void *user, const struct sf_resource *resource, const struct sf_change *change);
    void (*role_changed)(void *user, enum sf_role role);
    /* An object's last reconcile and pending write have ended; see sf_manager_is_busy(). */
    void (*settled)(void *user, const struct sf_resource *resource, const char *key);
    /* The manager is about to be freed, and the loop has stopped. */
    void (*closing)(void *user);
    void *user;
};

/* The main resources once they are discovered, and the resources that their controllers own. Each
 * returns NULL past the last. */
const struct sf_resource *sf_manager_main_resource(const sf_manager *manager, size_t index);
const struct sf_resource *sf_manager_owned_resource(const sf_manager *manager,
                                                    const struct sf_resource *main, size_t index);
/* The cache of a main resource, to read, and to offer one's own writes to. */
struct sf_informer *sf_manager_cache(const sf_manager *manager, const struct sf_resource *main);

/* True if a write may be sent this instant. Ask in each write's before_send. */
bool sf_manager_in_term(const sf_manager *manager);

/* True while any controller has a running reconcile, a write in flight or a pending write for the
 * object. If so, `settled` is called when that ends. */
bool sf_manager_is_busy(const sf_manager *manager, const struct sf_resource *main, const char *key);

/* Asks the gate again, and enqueues if it has opened; a NULL `key` asks about every object. */
void sf_manager_recheck(sf_manager *manager, const struct sf_resource *main, const char *key);

/* Calls back once, later, when consistent reads that began after this call have confirmed the
 * caches of all that `main`'s controllers own. */
void sf_manager_confirm_children(sf_manager *manager, const struct sf_resource *main,
                                 void (*confirmed)(void *user), void *user);

#endif
