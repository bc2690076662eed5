/* What a controller's objects follow of other resources: a sparse cache for each resource, and each
 * object's claims on them. A cache is unsharded, and stays until the controller ends. For the main
 * loop, except where it says so. */
#ifndef SF_CONTROLLER_FOLLOW_H
#define SF_CONTROLLER_FOLLOW_H

#include "controller/filter.h"
#include "controller/run.h"
#include "kube/cache_health.h"

struct sf_follows;

/* `concerns` is called with the key of an object whose answer has changed. */
struct sf_follows *sf_follows_new(const sf_controller *controller, const struct sf_context *context,
                                  void (*concerns)(void *user, const char *key), void *user);
/* No reconcile may be running. */
void sf_follows_free(struct sf_follows *follows);
/* The object has left, or is about to be reconciled and to say anew what it follows. */
void sf_follows_forget(struct sf_follows *follows, const char *key);
/* The worst health among the resources of sf_controller_follows(). Any other may have been asked
 * for by one tenant alone, who must not unseat the leader of all. */
struct sf_cache_health sf_follows_check(struct sf_follows *follows);

/* For the worker. Has the run's object follow what the filter matches. Then appends new references
 * to an SF_PUSH array: to those objects, and perhaps more. A filter for orphans finds only their
 * metadata. */
sf_status sf_follows_collect(sf_reconcile *rc, const struct sf_resource *resource,
                             const struct sf_filter *filter, const sf_object ***items,
                             size_t *count);

#endif
