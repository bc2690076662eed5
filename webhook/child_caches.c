#include "webhook/child_caches.h"

#include "base/hash.h"
#include "base/loop.h"
#include "base/text.h"

enum {
    MAX_CACHES = 32,
    IDLE_MS = 3000,
};

struct cache {
    struct sf_child_caches *caches;
    const struct sf_resource *resource;
    struct sf_informer *informer;
    enum sf_children_state state;
    struct sf_timer idle; /* not set while it loads */
    struct cache *next;
    char namespace_name[];
};

struct sf_child_caches {
    struct sf_kube *kube;
    void (*changed)(void *user);
    void *user;
    struct cache *all;
    size_t count;
};

static struct cache *find(const struct sf_child_caches *caches, const struct sf_resource *resource,
                          const char *namespace_name)
{
    struct cache *cache = caches->all;
    while (cache &&
           !(cache->resource == resource && sf_same(cache->namespace_name, namespace_name)))
        cache = cache->next;
    return cache;
}

static void drop(void *user)
{
    struct cache *cache = user;
    LL_DELETE(cache->caches->all, cache);
    cache->caches->count--;
    sf_timer_stop(&cache->idle);
    sf_informer_free(cache->informer);
    free(cache);
}

static void enter(struct cache *cache, enum sf_children_state state)
{
    if (cache->state == SF_CHILDREN_LOADING)
        sf_timer_after(&cache->idle, IDLE_MS);
    cache->state = state;
    cache->caches->changed(cache->caches->user);
}

static void on_synced(void *user)
{
    enter(user, SF_CHILDREN_CACHED);
}

/* The moves then make lists of their own, and report what goes wrong with those. */
static void on_failed(void *user, const struct sf_error *err)
{
    (void)err;
    enter(user, SF_CHILDREN_UNCACHED);
}

static void start(struct sf_child_caches *caches, const struct sf_resource *resource,
                  const char *namespace_name)
{
    struct cache *cache = SF_NEW_NAMED(struct cache, namespace_name, namespace_name);
    struct sf_informer_options options = {
        .resource = resource,
        .namespaces = &namespace_name,
        .namespace_count = 1,
        .metadata_only = true,
        .index_by_owner = true,
        .synced = on_synced,
        .failed = on_failed,
        .user = cache,
    };
    cache->caches = caches;
    cache->resource = resource;
    cache->state = SF_CHILDREN_LOADING;
    cache->informer = sf_informer_start(caches->kube, &options);
    sf_timer_init(&cache->idle, sf_kube_loop(caches->kube), drop, cache);
    LL_PREPEND(caches->all, cache);
    caches->count++;
}

enum sf_children_state sf_child_caches_want(struct sf_child_caches *caches,
                                            const struct sf_resource *resource,
                                            const char *namespace_name)
{
    struct cache *cache = find(caches, resource, namespace_name);
    if (cache && cache->state == SF_CHILDREN_CACHED)
        sf_timer_after(&cache->idle, IDLE_MS);
    if (cache)
        return cache->state;
    /* The children of a cluster-scoped object could be anywhere, and too many to hold. */
    if (caches->count >= MAX_CACHES || !namespace_name[0] || !resource->namespaced)
        return SF_CHILDREN_UNCACHED;
    start(caches, resource, namespace_name);
    return SF_CHILDREN_LOADING;
}

struct sf_informer *sf_child_caches_get(const struct sf_child_caches *caches,
                                        const struct sf_resource *resource,
                                        const char *namespace_name)
{
    return find(caches, resource, namespace_name)->informer;
}

struct sf_child_caches *sf_child_caches_new(struct sf_kube *kube, void (*changed)(void *user),
                                            void *user)
{
    struct sf_child_caches *caches = SF_NEW(struct sf_child_caches);
    *caches = (struct sf_child_caches){kube, changed, user};
    return caches;
}

void sf_child_caches_free(struct sf_child_caches *caches)
{
    struct cache *cache, *next;
    LL_FOREACH_SAFE (caches->all, cache, next)
        drop(cache);
    free(caches);
}
