/* A reconciler's reads of the caches. For the worker. What they return lives as long as the run. */
#ifndef SF_CONTROLLER_LOOKUP_H
#define SF_CONTROLLER_LOOKUP_H

#include "controller/run.h"

#include <shardfleet/cache.h>

/* From one watch's cache: an object or NULL, and those that the reconciled object controls. */
const sf_object *sf_watch_get(sf_reconcile *rc, const struct sf_watch *watch,
                              const char *namespace_name, const char *name);
sf_objects sf_watch_controlled(sf_reconcile *rc, const struct sf_watch *watch);

/* As sf_follow(), for the metadata of those objects that have no controller. */
sf_status sf_follow_orphans(sf_reconcile *rc, const sf_lookup *lookup, sf_objects *found);

/* Reports a read of a resource that the controller has not declared. `verb` is "own" or "watch". */
sf_status sf_fail_undeclared(sf_reconcile *rc, const char *verb, const char *api_version,
                             const char *resource);

#endif
