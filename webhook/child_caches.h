/* The metadata of the children in a few namespaces, for as long as objects there are being handed
 * over by shards that leave their children to us. Such a shard answers the drain label at once. So
 * there is no time for a list after that: the new shard would start without the children. For the
 * main loop only. */
#ifndef SF_WEBHOOK_CHILD_CACHES_H
#define SF_WEBHOOK_CHILD_CACHES_H

#include "kube/informer.h"

struct sf_child_caches;

/* `changed` is called when a cache has ceased to be SF_CHILDREN_LOADING. */
struct sf_child_caches *sf_child_caches_new(struct sf_kube *kube, void (*changed)(void *user),
                                            void *user);
void sf_child_caches_free(struct sf_child_caches *caches);

enum sf_children_state {
    SF_CHILDREN_CACHED,
    SF_CHILDREN_LOADING,
    SF_CHILDREN_UNCACHED, /* too many are cached already, or the list failed */
};

/* Starts that cache if there is room. One that is not asked for is dropped after a few seconds. */
enum sf_children_state sf_child_caches_want(struct sf_child_caches *caches,
                                            const struct sf_resource *resource,
                                            const char *namespace_name);
/* One that has just been found SF_CHILDREN_CACHED. It is indexed by owner. */
struct sf_informer *sf_child_caches_get(const struct sf_child_caches *caches,
                                        const struct sf_resource *resource,
                                        const char *namespace_name);

#endif
