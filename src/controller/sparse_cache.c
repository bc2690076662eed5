/* From the moment that an interest exists, the informer keeps whatever it lists or hears of that
 * matches. What is missing is the objects that it passed over before, and a fetch brings those.
 *
 * A fetch counts only if the watch ran throughout. A list that overlaps it may be of a later moment
 * than the fetch, and nothing would tell of the changes in between. */
#include "controller/sparse_cache.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "controller/fetch.h"
#include "controller/index.h"
#include "kube/informer.h"
#include "kube/object.h"

enum {
    STALE_AFTER_MS = 30 * 1000, /* of failing, after which a cache no longer answers */
    PRUNE_EVERY_MS = 5 * 1000,
};

struct sf_sparse_cache {
    struct sf_sparse_cache_options options;
    struct sf_interests interests;
    struct sf_informer *informer; /* NULL after a failure to fill, until somebody waits again */
    struct sf_index *by_namespace;
    struct sf_cache_waiter *waiters;
    struct sf_timer prune_timer;
};

/* An object, and the interests that are being asked about it. */
struct inquiry {
    const struct sf_sparse_cache *cache;
    const sf_object *object;
    bool is_wanted;
};

/* ---- What is kept. ---- */

static void ask_interest(void *user, struct sf_interest *interest)
{
    struct inquiry *inquiry = user;
    inquiry->is_wanted |= sf_filter_matches(&interest->filter, inquiry->object);
}

static bool is_wanted(const struct sf_sparse_cache *cache, const sf_object *object)
{
    if (cache->options.orphans)
        return !sf_controller_owner(object).json;
    struct inquiry inquiry = {cache, object};
    sf_interests_near(&cache->interests, object, ask_interest, &inquiry);
    return inquiry.is_wanted;
}

static void overtake_fetch(void *key, struct sf_interest *interest)
{
    if (interest->fetch)
        sf_fetch_overtake(interest->fetch, key);
}

static bool sift(void *user, const sf_object *object)
{
    const struct sf_sparse_cache *cache = user;
    if (!cache->options.orphans)
        sf_interests_near(&cache->interests, object, overtake_fetch, (void *)sf_object_key(object));
    return is_wanted(cache, object);
}

static void prune(void *user)
{
    struct sf_sparse_cache *cache = user;
    sf_timer_after(&cache->prune_timer, PRUNE_EVERY_MS);
    if (!sf_interests_prune(&cache->interests) || !cache->informer || cache->options.orphans)
        return;
    sf_objects all = sf_informer_list(cache->informer);
    for (size_t i = 0; i < all.count; i++) {
        if (!is_wanted(cache, all.items[i]))
            sf_informer_evict(cache->informer, sf_object_key(all.items[i]));
    }
    sf_objects_free(&all);
}

/* ---- Who is told. ---- */

static void tell_followers(void *user, struct sf_interest *interest)
{
    const struct inquiry *inquiry = user;
    const struct sf_sparse_cache_options *options = &inquiry->cache->options;
    /* Until it is cached, its followers are waiting to read it, or will be tried again. */
    if (!interest->is_cached || !sf_filter_matches(&interest->filter, inquiry->object))
        return;
    for (const struct sf_interest_claim *claim = interest->claims; claim; claim = claim->next)
        options->concerns(options->user, claim->follower);
}

static void on_changed(void *user, const struct sf_change *change)
{
    const struct sf_sparse_cache *cache = user;
    sf_index_update(cache->by_namespace, change);
    const sf_object *versions[] = {cache->options.orphans ? NULL : change->before, change->after};
    for (size_t i = 0; i < SF_COUNT_OF(versions) && !change->initial; i++) {
        if (versions[i])
            sf_interests_near(&cache->interests, versions[i], tell_followers,
                              &(struct inquiry){cache, versions[i]});
    }
}

/* ---- Waiting. ---- */

void sf_sparse_cache_withdraw(struct sf_sparse_cache *cache, struct sf_cache_waiter *waiter)
{
    DL_DELETE(cache->waiters, waiter);
}

static void release(struct sf_sparse_cache *cache, struct sf_cache_waiter *waiter,
                    const struct sf_error *err)
{
    sf_sparse_cache_withdraw(cache, waiter);
    waiter->done(waiter, err);
}

/* Those of one interest, or with NULL all. */
static void fail_waiters(struct sf_sparse_cache *cache, const struct sf_interest *interest,
                         const struct sf_error *err)
{
    struct sf_cache_waiter *waiter, *after;
    DL_FOREACH_SAFE (cache->waiters, waiter, after) {
        if (!interest || waiter->interest == interest)
            release(cache, waiter, err);
    }
}

static void cancel_fetch(void *unused, struct sf_interest *interest)
{
    (void)unused;
    sf_fetch_free(interest->fetch);
    interest->fetch = NULL;
}

static void serve_waiters(struct sf_sparse_cache *cache);

static void on_fetched(void *user, struct sf_interest *interest, sf_objects found,
                       const struct sf_error *err)
{
    struct sf_sparse_cache *cache = user;
    if (err) {
        fail_waiters(cache, interest, err);
    } else if (!sf_informer_is_listing(cache->informer)) {
        for (size_t i = 0; i < found.count; i++)
            sf_informer_insert(cache->informer, found.items[i]);
        interest->is_cached = true;
    }
    cancel_fetch(NULL, interest);
    serve_waiters(cache);
}

static void serve_waiters(struct sf_sparse_cache *cache)
{
    if (!sf_informer_has_synced(cache->informer))
        return;
    struct sf_cache_waiter *waiter, *after;
    DL_FOREACH_SAFE (cache->waiters, waiter, after) {
        struct sf_interest *interest = waiter->interest;
        if (interest->is_cached)
            release(cache, waiter, NULL);
        else if (!interest->fetch && !sf_informer_is_listing(cache->informer))
            interest->fetch = sf_fetch_start(
                &(struct sf_fetch_options){cache->options.context, cache->options.resource,
                                           interest, waiter->tenant, on_fetched, cache});
    }
}

/* ---- The informer. ---- */

static void on_synced(void *user)
{
    struct sf_sparse_cache *cache = user;
    sf_interests_each(&cache->interests, cancel_fetch, NULL);
    serve_waiters(cache);
}

static void stop_informer(struct sf_sparse_cache *cache)
{
    if (!cache->informer)
        return;
    sf_informer_free(cache->informer);
    sf_index_free(cache->by_namespace);
    cache->informer = NULL;
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct sf_sparse_cache *cache = user;
    bool has_synced = sf_informer_has_synced(cache->informer);
    if (sf_informer_is_listing(cache->informer))
        fail_waiters(cache, NULL, err);
    if (has_synced)
        SF_WARN("watch interrupted; trying again", "resource", cache->options.resource->plural,
                "error", err->message);
    else
        stop_informer(cache);
}

static sf_value namespace_of(const sf_object *object, const char *path)
{
    sf_value name = sf_member(sf_object_metadata(object), path);
    return sf_is_string(name) ? name : SF_JSON("\"\"");
}

static void leave_to_first_list(void *unused, struct sf_interest *interest)
{
    (void)unused;
    interest->is_cached = true;
}

static void start_informer(struct sf_sparse_cache *cache)
{
    const struct sf_context *context = cache->options.context;
    sf_interests_each(&cache->interests, leave_to_first_list, NULL);
    cache->by_namespace = sf_index_new(namespace_of, "namespace");
    cache->informer =
        sf_informer_start(context->kube, &(struct sf_informer_options){
                                             .resource = cache->options.resource,
                                             .namespaces = context->namespaces.items,
                                             .namespace_count = context->namespaces.count,
                                             .metadata_only = cache->options.orphans,
                                             .sift = sift,
                                             .changed = on_changed,
                                             .synced = on_synced,
                                             .failed = on_failed,
                                             .user = cache,
                                         });
}

/* ---- The cache. ---- */

struct sf_sparse_cache *sf_sparse_cache_new(const struct sf_sparse_cache_options *options)
{
    struct sf_sparse_cache *cache = SF_NEW(struct sf_sparse_cache);
    cache->options = *options;
    sf_timer_init(&cache->prune_timer, options->context->loop, prune, cache);
    sf_timer_after(&cache->prune_timer, PRUNE_EVERY_MS);
    return cache;
}

void sf_sparse_cache_free(struct sf_sparse_cache *cache)
{
    sf_timer_stop(&cache->prune_timer);
    stop_informer(cache);
    sf_interests_each(&cache->interests, cancel_fetch, NULL);
    sf_interests_free(&cache->interests);
    free(cache);
}

struct sf_interest_claim *sf_sparse_cache_claim(struct sf_sparse_cache *cache,
                                                const struct sf_filter *filter,
                                                const char *follower)
{
    struct sf_interest_claim *claim = sf_interests_claim(&cache->interests, filter, follower);
    claim->interest->is_cached |= cache->options.orphans;
    return claim;
}

void sf_sparse_cache_await(struct sf_sparse_cache *cache, struct sf_cache_waiter *waiter)
{
    if (!cache->informer)
        start_informer(cache);
    struct sf_cache_health health = sf_informer_health(cache->informer);
    if (health.state == SF_CACHE_FAILING && sf_now_ms() - health.since_ms > STALE_AFTER_MS) {
        waiter->done(waiter, health.why);
        return;
    }
    DL_APPEND(cache->waiters, waiter);
    serve_waiters(cache);
}

void sf_sparse_cache_collect(struct sf_sparse_cache *cache, const struct sf_filter *filter,
                             const sf_object ***items, size_t *count)
{
    char key[SF_KEY_CAPACITY];
    const char *place = filter->namespace_name;
    if (!filter->name || (cache->options.resource->namespaced && !*place)) {
        sf_index_collect(cache->by_namespace, *place ? place : NULL, items, count);
    } else if (sf_make_key(key, place, filter->name)) {
        const sf_object *object = sf_informer_get(cache->informer, key);
        if (object)
            SF_PUSH(*items, *count, object);
    }
}

struct sf_cache_health sf_sparse_cache_check(struct sf_sparse_cache *cache)
{
    if (!cache->informer || !sf_informer_has_synced(cache->informer))
        return (struct sf_cache_health){0};
    struct sf_cache_health health = sf_informer_health(cache->informer);
    if (health.state != SF_CACHE_FAILING || health.why->code == SF_ENOTINSTALLED)
        return (struct sf_cache_health){0};
    sf_informer_hurry(cache->informer);
    return health;
}
