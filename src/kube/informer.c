/* An informer is one cache and one stream for each namespace, shown to its user as a whole. */
#include "kube/informer.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "base/text.h"
#include "kube/call.h"
#include "kube/selector.h"
#include "kube/stream.h"

#include <string.h>

static const struct sf_metric cache_objects = {
    .name = "shardfleet_cache_objects",
    .type = SF_GAUGE,
    .help = "Objects held in this process's caches.",
    .labels = {"resource"},
};

struct part {
    const char *namespace_name; /* NULL for all */
    struct sf_cache *cache;
    struct sf_stream *stream;
};

struct waiter {
    void (*confirmed)(void *user);
    void *user;
};

struct waiters {
    struct waiter *items;
    size_t count;
};

struct sf_informer {
    struct sf_informer_options options;
    struct sf_loop *loop;
    struct sf_arena arena;
    struct sf_selector *selector; /* NULL if it is invalid, which the server will report */
    bool selects_fields;
    struct part *parts;
    size_t part_count;
    bool has_synced;
    bool freed;

    struct sf_series *gauge; /* NULL if uncached */
    double gauged;           /* our share of it */

    /* Those who ask during a round wait for the next, since its reads began too early for them. */
    struct waiters this_round, next_round;
    size_t unconfirmed_parts;
    struct sf_timer round_timer;
};

/* ---- What the parts report. ---- */

static void add_to_gauge(struct sf_informer *informer, double count)
{
    informer->gauged += count;
    if (informer->gauge)
        sf_series_add(informer->gauge, count);
}

static void on_changed(void *user, const struct sf_change *change)
{
    struct sf_informer *informer = user;
    if (informer->freed)
        return;
    if (!change->before || !change->after)
        add_to_gauge(informer, change->after ? 1 : -1);
    if (informer->options.changed)
        informer->options.changed(informer->options.user, change);
}

static bool sift(void *user, const sf_object *metadata)
{
    const struct sf_informer *informer = user;
    return !informer->freed && informer->options.sift(informer->options.user, metadata);
}

static void on_listed(void *user)
{
    struct sf_informer *informer = user;
    if (sf_informer_is_listing(informer))
        return;
    informer->has_synced = true;
    if (informer->options.synced)
        informer->options.synced(informer->options.user);
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct sf_informer *informer = user;
    if (informer->options.failed)
        informer->options.failed(informer->options.user, err);
    else
        SF_WARN("a list or watch failed and will be tried again", "error", err->message);
}

static void on_confirmed(void *user)
{
    struct sf_informer *informer = user;
    if (informer->freed || --informer->unconfirmed_parts)
        return;
    struct waiters done = informer->this_round;
    informer->this_round = (struct waiters){0};
    if (informer->next_round.count)
        sf_timer_after(&informer->round_timer, 0);
    for (size_t i = 0; i < done.count && !informer->freed; i++)
        done.items[i].confirmed(done.items[i].user);
    free(done.items);
}

static void start_round(void *user)
{
    struct sf_informer *informer = user;
    informer->this_round = informer->next_round;
    informer->next_round = (struct waiters){0};
    informer->unconfirmed_parts = informer->part_count;
    for (size_t i = 0; i < informer->part_count; i++)
        sf_stream_confirm(informer->parts[i].stream);
}

void sf_informer_confirm(struct sf_informer *informer, void (*confirmed)(void *user), void *user)
{
    SF_PUSH(informer->next_round.items, informer->next_round.count,
            (struct waiter){confirmed, user});
    if (!informer->unconfirmed_parts)
        sf_timer_after(&informer->round_timer, 0);
}

/* ---- Starting and freeing. ---- */

/* `key` is an object's key, or a namespace alone. */
static const struct part *part_for(const struct sf_informer *informer, const char *key)
{
    size_t size = strcspn(key, "/");
    for (size_t i = 0; i < informer->part_count; i++) {
        const char *name = informer->parts[i].namespace_name;
        if (!name || (strncmp(name, key, size) == 0 && !name[size]))
            return &informer->parts[i];
    }
    return NULL;
}

static void add_part(struct sf_informer *informer, struct sf_kube *kube,
                     const struct sf_informer_options *options, const char *namespace_name)
{
    struct sf_cache *cache = sf_cache_new(&(struct sf_cache_options){
        .resource = options->resource,
        .metadata_only = options->metadata_only,
        .index_by_owner = options->index_by_owner,
        .uncached = options->uncached,
        .sift = options->sift ? sift : NULL,
        .changed = on_changed,
        .user = informer,
    });
    struct sf_kube_request collection = {
        .resource = options->resource,
        .namespace_name = namespace_name,
        .label_selector = options->label_selector,
        .field_selector = options->field_selector,
        .metadata_only = options->metadata_only,
        .lane = options->exempt ? SF_LANE_EXEMPT : SF_LANE_URGENT,
    };
    collection = sf_request_copy(&informer->arena, &collection);
    struct sf_stream *stream = sf_stream_start(&(struct sf_stream_options){
        .kube = kube,
        .cache = cache,
        .collection = collection,
        .uncached = options->uncached,
        .listed = on_listed,
        .confirmed = on_confirmed,
        .failed = on_failed,
        .user = informer,
    });
    SF_PUSH(informer->parts, informer->part_count,
            (struct part){collection.namespace_name, cache, stream});
}

static bool watches_everywhere(const struct sf_informer_options *options)
{
    for (size_t i = 0; i < options->namespace_count; i++) {
        if (sf_is_empty(options->namespaces[i]))
            return true;
    }
    return !options->resource->namespaced || !options->namespace_count;
}

struct sf_informer *sf_informer_start(struct sf_kube *kube,
                                      const struct sf_informer_options *options)
{
    struct sf_informer *informer = SF_NEW(struct sf_informer);
    informer->options = *options;
    informer->loop = sf_kube_loop(kube);
    informer->selects_fields = !sf_is_empty(options->field_selector);
    sf_selector_parse(options->label_selector, &informer->selector, NULL);
    if (!options->uncached)
        informer->gauge = SF_SERIES(&cache_objects, options->resource->plural);
    sf_timer_init(&informer->round_timer, informer->loop, start_round, informer);

    if (watches_everywhere(options))
        add_part(informer, kube, options, NULL);
    for (size_t i = 0; i < options->namespace_count; i++) {
        const char *name = options->namespaces[i];
        if (name && !part_for(informer, name))
            add_part(informer, kube, options, name);
    }
    return informer;
}

static void release(void *user)
{
    struct sf_informer *informer = user;
    for (size_t i = 0; i < informer->part_count; i++) {
        sf_stream_free(informer->parts[i].stream);
        sf_cache_free(informer->parts[i].cache);
    }
    free(informer->parts);
    free(informer->this_round.items);
    free(informer->next_round.items);
    sf_selector_free(informer->selector);
    sf_arena_clear(&informer->arena);
    free(informer);
}

void sf_informer_free(struct sf_informer *informer)
{
    if (!informer)
        return;
    informer->freed = true;
    add_to_gauge(informer, -informer->gauged);
    sf_timer_stop(&informer->round_timer);
    for (size_t i = 0; i < informer->part_count; i++)
        sf_stream_stop(informer->parts[i].stream);
    /* Later, since we may be inside a callback from any of its parts. */
    sf_loop_post(informer->loop, release, informer);
}

/* ---- Reading. ---- */

bool sf_informer_has_synced(const struct sf_informer *informer)
{
    return informer->has_synced;
}

bool sf_informer_is_listing(const struct sf_informer *informer)
{
    for (size_t i = 0; i < informer->part_count; i++) {
        if (sf_stream_is_listing(informer->parts[i].stream))
            return true;
    }
    return false;
}

bool sf_informer_is_watching(const struct sf_informer *informer)
{
    for (size_t i = 0; i < informer->part_count; i++) {
        if (!sf_stream_is_watching(informer->parts[i].stream))
            return false;
    }
    return true;
}

struct sf_cache_health sf_informer_health(const struct sf_informer *informer)
{
    struct sf_cache_health worst = {SF_CACHE_CURRENT};
    for (size_t i = 0; i < informer->part_count; i++)
        worst = sf_cache_health_worse(worst, sf_stream_health(informer->parts[i].stream));
    return worst;
}

void sf_informer_hurry(struct sf_informer *informer)
{
    for (size_t i = 0; i < informer->part_count; i++)
        sf_stream_hurry(informer->parts[i].stream);
}

size_t sf_informer_count(const struct sf_informer *informer)
{
    size_t count = 0;
    for (size_t i = 0; i < informer->part_count; i++)
        count += sf_store_count(sf_cache_store(informer->parts[i].cache));
    return count;
}

const sf_object *sf_informer_get(struct sf_informer *informer, const char *key)
{
    const struct part *part = part_for(informer, key);
    return part ? sf_store_get(sf_cache_store(part->cache), key) : NULL;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(sf_object_key(*(const sf_object *const *)a),
                  sf_object_key(*(const sf_object *const *)b));
}

static sf_objects collect(struct sf_informer *informer, const char *owner_uid)
{
    const sf_object **items = NULL;
    size_t count = 0;
    for (size_t i = 0; i < informer->part_count; i++)
        sf_store_collect(sf_cache_store(informer->parts[i].cache), owner_uid, &items, &count);
    if (items)
        qsort((void *)items, count, sizeof(const sf_object *), compare_keys);
    return (sf_objects){items, count};
}

sf_objects sf_informer_list(struct sf_informer *informer)
{
    return collect(informer, NULL);
}

sf_objects sf_informer_owned_by(struct sf_informer *informer, const char *owner_uid)
{
    return collect(informer, owner_uid ? owner_uid : "");
}

void sf_objects_free(sf_objects *objects)
{
    for (size_t i = 0; i < objects->count; i++)
        sf_object_unref(objects->items[i]);
    free((void *)objects->items);
    *objects = (sf_objects){0};
}

void sf_informer_offer(struct sf_informer *informer, const sf_object *object)
{
    const struct part *part = object ? part_for(informer, sf_object_key(object)) : NULL;
    if (!part || !informer->selector)
        return;
    /* Only the server can evaluate a field selector, so trust it for what it has already sent. */
    if (informer->selects_fields &&
        !sf_store_find(sf_cache_store(part->cache), sf_object_key(object)))
        return;
    sf_cache_offer(part->cache, object,
                   sf_selector_matches(informer->selector, sf_object_labels(object)));
}

void sf_informer_insert(struct sf_informer *informer, const sf_object *object)
{
    const struct part *part = part_for(informer, sf_object_key(object));
    if (part)
        sf_cache_insert(part->cache, object);
}

void sf_informer_evict(struct sf_informer *informer, const char *key)
{
    const struct part *part = part_for(informer, key);
    if (part)
        sf_cache_evict(part->cache, key);
}
