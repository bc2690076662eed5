#include "controller/follow.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "controller/index.h"
#include "kube/informer.h"
#include "kube/object.h"

enum {
    STALE_AFTER_MS = 30 * 1000 /* of failing, after which a cache no longer answers */
};

/* A worker's question, while it waits for the cache to fill. */
struct question {
    struct sf_worker_request request;
    const struct sf_resource *resource;
    const struct sf_filter *filter;
    struct cache *cache;
    struct question *prev, *next;
};

struct cache {
    struct sf_follows *follows;
    const struct sf_resource *resource;
    bool orphans;
    struct sf_informer *informer; /* NULL after a failure to fill, until somebody asks again */
    struct sf_index *by_namespace;
    struct question *waiting;
    struct cache *next;
};

struct interest {
    const struct cache *cache;
    struct sf_filter filter;
};

struct follower {
    struct interest *interests;
    size_t count;
    struct sf_arena arena;
    UT_hash_handle hh;
    char key[];
};

struct sf_follows {
    const struct sf_context *context;
    void (*concerns)(void *user, const char *key);
    void *user;
    struct cache *caches;
    struct follower *followers;
};

static void free_follower(struct follower *follower)
{
    sf_arena_clear(&follower->arena);
    free(follower->interests);
    free(follower);
}

void sf_follows_forget(struct sf_follows *follows, const char *key)
{
    struct follower *follower;
    HASH_FIND_STR(follows->followers, key, follower);
    if (follower) {
        HASH_DEL(follows->followers, follower);
        free_follower(follower);
    }
}

static void release_selector(void *selector)
{
    sf_selector_free(selector);
}

static void note_interest(const struct question *question)
{
    sf_reconcile *rc = question->request.rc;
    struct sf_follows *follows = question->cache->follows;
    const char *key = sf_object_key(sf_run_object(rc));
    if (!sf_run_draft(rc)->has_followed)
        sf_follows_forget(follows, key);
    sf_run_draft(rc)->has_followed = true;
    struct follower *follower;
    HASH_FIND_STR(follows->followers, key, follower);
    if (!follower) {
        follower = SF_NEW_NAMED(struct follower, key, key);
        HASH_ADD_STR(follows->followers, key, follower);
    }
    const struct sf_filter *filter = question->filter;
    struct sf_selector *selector;
    sf_selector_parse(sf_selector_text(filter->selector), &selector, NULL);
    struct sf_filter copy = {sf_arena_strdup(&follower->arena, filter->namespace_name),
                             sf_arena_strdup(&follower->arena, filter->name),
                             sf_arena_keep(&follower->arena, selector, release_selector),
                             filter->orphans};
    SF_PUSH(follower->interests, follower->count, (struct interest){question->cache, copy});
}

static bool is_interested(const struct follower *follower, const struct cache *cache,
                          const sf_object *object)
{
    for (size_t i = 0; object && i < follower->count; i++) {
        const struct interest *interest = &follower->interests[i];
        if (interest->cache == cache && sf_filter_matches(&interest->filter, object))
            return true;
    }
    return false;
}

static void on_changed(void *user, const struct sf_change *change)
{
    const struct cache *cache = user;
    const struct sf_follows *follows = cache->follows;
    sf_index_update(cache->by_namespace, change);
    /* Only an orphan's coming is news, and most objects are not orphans. */
    const sf_object *before = cache->orphans ? NULL : change->before;
    if (change->initial ||
        (cache->orphans && (!change->after || sf_controller_owner(change->after).json)))
        return;
    for (const struct follower *each = follows->followers; each; each = each->hh.next) {
        if (is_interested(each, cache, before) || is_interested(each, cache, change->after))
            follows->concerns(follows->user, each->key);
    }
}

static void answer_waiting(struct cache *cache, sf_status status, const char *message)
{
    struct question *question, *after;
    DL_FOREACH_SAFE (cache->waiting, question, after) {
        DL_DELETE(cache->waiting, question);
        sf_worker_request_finish(&question->request, status, message);
    }
}

static void on_synced(void *cache)
{
    answer_waiting(cache, SF_OK, NULL);
}

static void stop_cache(struct cache *cache)
{
    if (!cache->informer)
        return;
    sf_informer_free(cache->informer);
    sf_index_free(cache->by_namespace);
    cache->informer = NULL;
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct cache *cache = user;
    if (sf_informer_has_synced(cache->informer)) {
        SF_WARN("watch interrupted; trying again", "resource", cache->resource->plural, "error",
                err->message);
        return;
    }
    answer_waiting(cache, err->code, err->message);
    stop_cache(cache);
}

static sf_value namespace_of(const sf_object *object, const char *path)
{
    sf_value name = sf_member(sf_object_metadata(object), path);
    return sf_is_string(name) ? name : SF_JSON("\"\"");
}

static sf_value namespace_of_orphan(const sf_object *object, const char *path)
{
    return sf_controller_owner(object).json ? (sf_value){0} : namespace_of(object, path);
}

static struct cache *cache_for(struct sf_follows *follows, const struct sf_resource *resource,
                               bool orphans)
{
    struct cache *cache = follows->caches;
    while (cache && !(cache->resource == resource && cache->orphans == orphans))
        cache = cache->next;
    if (!cache) {
        cache = SF_NEW(struct cache);
        *cache = (struct cache){follows, resource, orphans};
        LL_PREPEND(follows->caches, cache);
    }
    if (cache->informer)
        return cache;
    struct sf_strings namespaces = follows->context->namespaces;
    cache->by_namespace = sf_index_new(orphans ? namespace_of_orphan : namespace_of, "namespace");
    cache->informer = sf_informer_start(
        follows->context->kube, &(struct sf_informer_options){
                                    .resource = resource,
                                    .namespaces = namespaces.items,
                                    .namespace_count = resource->namespaced ? namespaces.count : 0,
                                    .metadata_only = orphans,
                                    .changed = on_changed,
                                    .synced = on_synced,
                                    .failed = on_failed,
                                    .user = cache,
                                });
    return cache;
}

static void ask(struct sf_worker_request *request)
{
    struct question *question = SF_CONTAINER_OF(request, struct question, request);
    struct cache *cache = question->cache =
        cache_for(sf_run_follows(request->rc), question->resource, question->filter->orphans);
    note_interest(question);
    struct sf_cache_health health = sf_informer_health(cache->informer);
    if (!sf_informer_has_synced(cache->informer))
        DL_APPEND(cache->waiting, question);
    else if (health.state == SF_CACHE_FAILING && sf_now_ms() - health.since_ms > STALE_AFTER_MS)
        sf_worker_request_finish(request, health.why->code, health.why->message);
    else
        sf_worker_request_finish(request, SF_OK, NULL);
}

static void withdraw(struct sf_worker_request *request)
{
    struct question *question = SF_CONTAINER_OF(request, struct question, request);
    DL_DELETE(question->cache->waiting, question);
}

sf_status sf_follows_collect(sf_reconcile *rc, const struct sf_resource *resource,
                             const struct sf_filter *filter, const sf_object ***items,
                             size_t *count)
{
    struct question question = {{.start = ask, .abort = withdraw}, resource, filter};
    sf_status status = sf_worker_request_run(rc, &question.request);
    if (status != SF_OK)
        return status;
    char key[SF_KEY_CAPACITY];
    const char *place = filter->namespace_name;
    if (!filter->name || (resource->namespaced && !*place)) {
        sf_index_collect(question.cache->by_namespace, *place ? place : NULL, items, count);
    } else if (sf_make_key(key, place, filter->name)) {
        const sf_object *object = sf_informer_get(question.cache->informer, key);
        if (object)
            SF_PUSH(*items, *count, object);
    }
    return SF_OK;
}

struct sf_follows *sf_follows_new(const struct sf_context *context,
                                  void (*concerns)(void *user, const char *key), void *user)
{
    struct sf_follows *follows = SF_NEW(struct sf_follows);
    *follows = (struct sf_follows){context, concerns, user};
    return follows;
}

void sf_follows_free(struct sf_follows *follows)
{
    struct cache *cache, *after;
    LL_FOREACH_SAFE (follows->caches, cache, after) {
        stop_cache(cache);
        free(cache);
    }
    SF_HASH_FREE_ALL(follows->followers, free_follower);
    free(follows);
}
