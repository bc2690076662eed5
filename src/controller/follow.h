/* A controller's caches of the resources that its reconciles ask for as they run, and who has asked
 * for what. A cache is unsharded, and once it has filled it stays until the controller ends. For
 * the main loop, except where it says so. */
#ifndef SF_CONTROLLER_FOLLOW_H
#define SF_CONTROLLER_FOLLOW_H

#include "controller/filter.h"
#include "controller/run.h"

struct sf_follows;

/* `concerns` is called with the key of an object whose answer has changed. */
struct sf_follows *sf_follows_new(const struct sf_context *context,
                                  void (*concerns)(void *user, const char *key), void *user);
/* No reconcile may be running. */
void sf_follows_free(struct sf_follows *follows);
/* The object has left. */
void sf_follows_forget(struct sf_follows *follows, const char *key);

/* For the worker. Notes the run's interest, in place of those of its object's earlier runs. Then
 * appends new references to an SF_PUSH array: to what the filter matches, and perhaps more. A
 * filter for orphans finds only their metadata. */
sf_status sf_follows_collect(sf_reconcile *rc, const struct sf_resource *resource,
                             const struct sf_filter *filter, const sf_object ***items,
                             size_t *count);

#endif
