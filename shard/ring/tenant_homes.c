#include "shard/ring/tenant_homes.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/informer.h"
#include "kube/object.h"

struct tenant {
    struct sf_tenant_home *homes;
    size_t home_count;
    UT_hash_handle hh;
    char name[];
};

/* One main resource. */
struct cache {
    struct sf_tenant_homes *homes;
    const struct sf_resource *resource;
    struct sf_informer *informer; /* NULL if the resource is not installed */
    bool has_failed;
};

struct sf_tenant_homes {
    struct sf_tenant_homes_options options;
    struct cache *caches;
    size_t cache_count;
    struct tenant *tenants;
    bool counted; /* if not, `tenants` is empty until it is needed */
};

/* Counting */

static void free_tenant(struct tenant *tenant)
{
    free(tenant->homes);
    free(tenant);
}

static struct tenant *tenant_named(struct sf_tenant_homes *homes, const char *name)
{
    struct tenant *tenant;
    HASH_FIND_STR(homes->tenants, name, tenant);
    if (!tenant) {
        tenant = SF_NEW_NAMED(struct tenant, name, name);
        HASH_ADD_KEYPTR(hh, homes->tenants, tenant->name, strlen(name), tenant);
    }
    return tenant;
}

static void tally(const struct cache *cache, const sf_object *object, int64_t change)
{
    struct sf_tenant_homes *homes = cache->homes;
    struct sf_subject subject =
        homes->options.subject(homes->options.user, cache->resource, object);
    struct sf_marks marks = sf_marks_of(homes->options.roster->ring, sf_object_metadata(object));
    if (!subject.tenant[0] || (!marks.shard[0] && !subject.selected))
        return;

    struct tenant *tenant = tenant_named(homes, subject.tenant);
    size_t at = 0;
    while (at < tenant->home_count && !sf_same(tenant->homes[at].shard, marks.shard))
        at++;
    if (at == tenant->home_count) {
        tenant->homes = sf_realloc(tenant->homes, ++tenant->home_count, sizeof *tenant->homes);
        tenant->homes[at].objects = 0;
        memcpy(tenant->homes[at].shard, marks.shard, sizeof marks.shard);
    }
    tenant->homes[at].objects += change;
    if (tenant->homes[at].objects <= 0)
        tenant->homes[at] = tenant->homes[--tenant->home_count];
    if (tenant->home_count == 0) {
        HASH_DEL(homes->tenants, tenant);
        free_tenant(tenant);
    }
}

static void count_if_needed(struct sf_tenant_homes *homes)
{
    for (size_t i = 0; !homes->counted && i < homes->cache_count; i++) {
        if (!homes->caches[i].informer)
            continue;
        sf_objects all = sf_informer_list(homes->caches[i].informer);
        for (size_t j = 0; j < all.count; j++)
            tally(&homes->caches[i], all.items[j], 1);
        sf_objects_free(&all);
    }
    homes->counted = true;
}

void sf_tenant_homes_recount(struct sf_tenant_homes *homes)
{
    SF_HASH_FREE_ALL(homes->tenants, free_tenant);
    homes->counted = false;
}

void sf_tenant_homes_fill(struct sf_tenant_homes *homes, struct sf_subject *subject)
{
    count_if_needed(homes);
    const struct tenant *tenant;
    HASH_FIND_STR(homes->tenants, subject->tenant, tenant);
    subject->homes = tenant ? tenant->homes : NULL;
    subject->home_count = tenant ? tenant->home_count : 0;
}

const char *sf_tenant_homes_split(struct sf_tenant_homes *homes)
{
    const struct sf_roster *roster = homes->options.roster;
    const char *first = NULL;
    count_if_needed(homes);
    for (const struct tenant *tenant = homes->tenants; tenant; tenant = tenant->hh.next) {
        size_t shards = 0;
        for (size_t i = 0; i < tenant->home_count; i++) {
            struct sf_shard shard = sf_roster_find(roster, tenant->homes[i].shard);
            shards +=
                sf_shard_is_running(shard.state) && !sf_shard_is_dedicated(roster->ring, &shard);
        }
        if (shards > roster->ring->shards_per_tenant && (!first || strcmp(tenant->name, first) < 0))
            first = tenant->name;
    }
    return first;
}

/* Watching */

static void on_change(void *user, const struct sf_change *change)
{
    const struct cache *cache = user;
    if (cache->homes->counted && change->after)
        tally(cache, change->after, 1);
    if (cache->homes->counted && change->before)
        tally(cache, change->before, -1);
}

static void on_synced(void *user)
{
    const struct cache *cache = user;
    sf_tenant_homes_recount(cache->homes);
    cache->homes->options.loaded(cache->homes->options.user);
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct cache *cache = user;
    SF_WARN("cannot tell which shards tenants are on", "error", err->message);
    cache->has_failed = true;
    cache->homes->options.loaded(cache->homes->options.user);
}

bool sf_tenant_homes_are_loaded(const struct sf_tenant_homes *homes)
{
    for (size_t i = 0; i < homes->cache_count; i++) {
        const struct cache *cache = &homes->caches[i];
        if (cache->informer && !cache->has_failed && !sf_informer_has_synced(cache->informer))
            return false;
    }
    return true;
}

bool sf_tenant_homes_are_current(const struct sf_tenant_homes *homes)
{
    const struct sf_ring *ring = homes->options.roster->ring;
    bool current = ring->resource_count == homes->cache_count;
    for (size_t i = 0; current && i < homes->cache_count; i++)
        current = homes->caches[i].resource ==
                  homes->options.resource(homes->options.user, &ring->resources[i]);
    return current;
}

struct sf_tenant_homes *sf_tenant_homes_start(const struct sf_tenant_homes_options *options)
{
    const struct sf_ring *ring = options->roster->ring;
    struct sf_tenant_homes *homes = SF_NEW(struct sf_tenant_homes);
    *homes = (struct sf_tenant_homes){
        *options, sf_calloc(ring->resource_count, sizeof(struct cache)), ring->resource_count};
    for (size_t i = 0; i < ring->resource_count; i++) {
        struct cache *cache = &homes->caches[i];
        *cache = (struct cache){homes, options->resource(options->user, &ring->resources[i])};
        struct sf_informer_options watch = {
            .resource = cache->resource,
            .metadata_only = true,
            .changed = on_change,
            .synced = on_synced,
            .failed = on_failed,
            .user = cache,
        };
        if (cache->resource)
            cache->informer = sf_informer_start(options->kube, &watch);
    }
    return homes;
}

void sf_tenant_homes_free(struct sf_tenant_homes *homes)
{
    if (!homes)
        return;
    for (size_t i = 0; i < homes->cache_count; i++)
        sf_informer_free(homes->caches[i].informer);
    SF_HASH_FREE_ALL(homes->tenants, free_tenant);
    free(homes->caches);
    free(homes);
}
