#include "controller/follow.h"

#include "base/hash.h"
#include "base/text.h"
#include "controller/references.h"
#include "controller/source.h"
#include "controller/sparse_cache.h"
#include "kube/object.h"

struct followed {
    const struct sf_resource *resource;
    bool orphans;
    bool is_declared;
    struct sf_sparse_cache *cache;
    struct followed *next;
};

struct follower {
    struct sf_interest_claim **claims;
    size_t count;
    UT_hash_handle hh;
    char key[];
};

struct sf_follows {
    const sf_controller *controller;
    const struct sf_context *context;
    void (*concerns)(void *user, const char *key);
    void *user;
    struct followed *followed;
    struct follower *followers;
};

/* A worker's question, while it waits for the cache. */
struct question {
    struct sf_worker_request request;
    const struct sf_resource *resource;
    const struct sf_filter *filter;
    struct sf_sparse_cache *cache;
    struct sf_cache_waiter waiter;
};

/* ---- Claims. ---- */

static struct sf_interest *claim(struct sf_follows *follows, struct sf_sparse_cache *cache,
                                 const struct sf_filter *filter, const char *key)
{
    struct follower *follower;
    HASH_FIND_STR(follows->followers, key, follower);
    if (!follower) {
        follower = SF_NEW_NAMED(struct follower, key, key);
        HASH_ADD_STR(follows->followers, key, follower);
    }
    struct sf_interest_claim *made = sf_sparse_cache_claim(cache, filter, follower->key);
    SF_PUSH(follower->claims, follower->count, made);
    return made->interest;
}

static void free_follower(struct follower *follower)
{
    for (size_t i = 0; i < follower->count; i++)
        sf_interest_claim_drop(follower->claims[i]);
    free((void *)follower->claims);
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

/* ---- Declared references, which are claimed in time for the first list to serve them all. ---- */

struct anticipation {
    struct sf_follows *follows;
    const struct followed *followed;
    const struct sf_selector *everything;
};

static void claim_referent(void *user, const char *key, const char *referrer)
{
    const struct anticipation *anticipation = user;
    char text[SF_KEY_CAPACITY];
    sf_make_key(text, "", key);
    struct sf_filter filter = {"", text, anticipation->everything};
    if (anticipation->followed->resource->namespaced) {
        char *slash = strchr(text, '/');
        if (!slash || slash == text)
            return;
        *slash = '\0';
        filter = (struct sf_filter){text, slash + 1, anticipation->everything};
    }
    claim(anticipation->follows, anticipation->followed->cache, &filter, referrer);
}

static void anticipate(struct sf_follows *follows, const struct followed *followed,
                       const char *path)
{
    struct sf_selector *everything;
    sf_selector_parse("", &everything, NULL);
    struct anticipation anticipation = {follows, followed, everything};
    struct sf_references references = {path, followed->resource->namespaced};
    sf_objects own = sf_informer_list(sf_source_cache(follows->controller->inputs[0]->source));
    for (size_t i = 0; i < own.count; i++) {
        if (sf_controller_wants(follows->controller, own.items[i]))
            sf_references_of(&references, own.items[i], claim_referent, &anticipation);
    }
    sf_objects_free(&own);
    sf_selector_free(everything);
}

static struct sf_sparse_cache *cache_for(struct sf_follows *follows,
                                         const struct sf_resource *resource, bool orphans)
{
    struct followed *followed = follows->followed;
    while (followed && !(followed->resource == resource && followed->orphans == orphans))
        followed = followed->next;
    if (followed)
        return followed->cache;
    followed = SF_NEW(struct followed);
    *followed = (struct followed){resource, orphans};
    followed->cache = sf_sparse_cache_new(&(struct sf_sparse_cache_options){
        follows->context, resource, orphans, follows->concerns, follows->user});
    LL_PREPEND(follows->followed, followed);
    for (const struct sf_reference_path *each = follows->controller->follows; each && !orphans;
         each = each->next) {
        if (sf_same(each->api_version, resource->api_version) &&
            sf_same(each->resource, resource->plural)) {
            followed->is_declared = true;
            anticipate(follows, followed, each->path);
        }
    }
    return followed->cache;
}

struct sf_cache_health sf_follows_check(struct sf_follows *follows)
{
    struct sf_cache_health worst = {0};
    for (const struct followed *each = follows->followed; each; each = each->next) {
        if (each->is_declared)
            worst = sf_cache_health_worse(worst, sf_sparse_cache_check(each->cache));
    }
    return worst;
}

/* ---- Questions. ---- */

static void answer(struct sf_cache_waiter *waiter, const struct sf_error *err)
{
    struct question *question = SF_CONTAINER_OF(waiter, struct question, waiter);
    sf_worker_request_finish(&question->request, err ? err->code : SF_OK,
                             err ? err->message : NULL);
}

static void ask(struct sf_worker_request *request)
{
    struct question *question = SF_CONTAINER_OF(request, struct question, request);
    sf_reconcile *rc = request->rc;
    struct sf_follows *follows = sf_run_follows(rc);
    question->cache = cache_for(follows, question->resource, question->filter->orphans);
    question->waiter = (struct sf_cache_waiter){
        claim(follows, question->cache, question->filter, sf_object_key(sf_run_object(rc))),
        sf_run_tenant(rc), answer};
    sf_sparse_cache_await(question->cache, &question->waiter);
}

static void withdraw(struct sf_worker_request *request)
{
    struct question *question = SF_CONTAINER_OF(request, struct question, request);
    sf_sparse_cache_withdraw(question->cache, &question->waiter);
}

sf_status sf_follows_collect(sf_reconcile *rc, const struct sf_resource *resource,
                             const struct sf_filter *filter, const sf_object ***items,
                             size_t *count)
{
    struct question question = {{.start = ask, .abort = withdraw}, resource, filter};
    sf_status status = sf_worker_request_run(rc, &question.request);
    if (status == SF_OK)
        sf_sparse_cache_collect(question.cache, filter, items, count);
    return status;
}

struct sf_follows *sf_follows_new(const sf_controller *controller, const struct sf_context *context,
                                  void (*concerns)(void *user, const char *key), void *user)
{
    struct sf_follows *follows = SF_NEW(struct sf_follows);
    *follows = (struct sf_follows){controller, context, concerns, user};
    return follows;
}

void sf_follows_free(struct sf_follows *follows)
{
    SF_HASH_FREE_ALL(follows->followers, free_follower);
    struct followed *followed, *after;
    LL_FOREACH_SAFE (follows->followed, followed, after) {
        sf_sparse_cache_free(followed->cache);
        free(followed);
    }
    free(follows);
}
