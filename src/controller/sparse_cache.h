/* A cache of only those objects of a resource that somebody follows. It has one watch of the whole
 * resource, and lets the rest of what that brings go by. For the main loop, except where it says
 * so. */
#ifndef SF_CONTROLLER_SPARSE_CACHE_H
#define SF_CONTROLLER_SPARSE_CACHE_H

#include "controller/context.h"
#include "controller/interests.h"
#include "kube/cache_health.h"

struct sf_sparse_cache;

struct sf_sparse_cache_options {
    const struct sf_context *context;
    const struct sf_resource *resource;
    /* Keep the metadata of every object that has no controller, and tell only of new ones. Each
     * parent has a selector of its own for these, and a fetch for each would cost more. */
    bool orphans;
    void (*concerns)(void *user, const char *follower); /* what it follows has changed */
    void *user;
};

/* Somebody who waits until the cache holds all that an interest matches. */
struct sf_cache_waiter {
    struct sf_interest *interest; /* which it has claimed */
    const char *tenant;
    void (*done)(struct sf_cache_waiter *waiter, const struct sf_error *err); /* NULL: it does */
    struct sf_cache_waiter *prev, *next;
};

struct sf_sparse_cache *sf_sparse_cache_new(const struct sf_sparse_cache_options *options);
/* No claim or waiter may be left. */
void sf_sparse_cache_free(struct sf_sparse_cache *cache);

/* As sf_interests_claim(). The cache's first list serves every claim that was made before the first
 * wait. A later one that asks something new costs a request. */
struct sf_interest_claim *sf_sparse_cache_claim(struct sf_sparse_cache *cache,
                                                const struct sf_filter *filter,
                                                const char *follower);
/* Calls `done` once, unless the waiter is withdrawn. That may be from inside this call. */
void sf_sparse_cache_await(struct sf_sparse_cache *cache, struct sf_cache_waiter *waiter);
void sf_sparse_cache_withdraw(struct sf_sparse_cache *cache, struct sf_cache_waiter *waiter);

/* Appends new references to an SF_PUSH array: to what the filter matches, and perhaps more. Safe on
 * any thread after a wait has succeeded. */
void sf_sparse_cache_collect(struct sf_sparse_cache *cache, const struct sf_filter *filter,
                             const sf_object ***items, size_t *count);

/* As sf_source_check(). It can fail only once it has filled. */
struct sf_cache_health sf_sparse_cache_check(struct sf_sparse_cache *cache);

#endif
