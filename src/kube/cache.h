/* Decides what a store holds, from four sources that overtake one another: lists, one watch, the
 * replies to our own writes, and audits. Pure.
 *
 * No object goes back to an older version or returns after its removal, with one exception: a
 * consistent list overrules all that was known before it began. The two differ only when etcd has
 * been restored from a backup. */
#ifndef SF_KUBE_CACHE_H
#define SF_KUBE_CACHE_H

#include "kube/change.h"
#include "kube/resource.h"
#include "kube/store.h"

struct sf_cache;

struct sf_cache_options {
    const struct sf_resource *resource;
    bool metadata_only;
    bool index_by_owner;
    bool uncached;
    bool (*sift)(void *user, const sf_object *object); /* as an informer's */
    /* It may offer an object, but not free the cache. */
    void (*changed)(void *user, const struct sf_change *change);
    void *user;
};

struct sf_cache *sf_cache_new(const struct sf_cache_options *options);
void sf_cache_free(struct sf_cache *cache);

struct sf_store *sf_cache_store(const struct sf_cache *cache);
/* The cache holds every change up to this version, so a watch resumes from it. */
uint64_t sf_cache_position(const struct sf_cache *cache);

/* A consistent list. Begin before sending it, with the watch closed. One that fails must be
 * followed by another. Beginning one abandons any audit. */
void sf_cache_begin_list(struct sf_cache *cache);
void sf_cache_list_item(struct sf_cache *cache, const struct sf_outline *item);
void sf_cache_end_list(struct sf_cache *cache, uint64_t version);

/* The watch's events, in order. */
void sf_cache_event(struct sf_cache *cache, const struct sf_outline *object, bool deleted);
void sf_cache_bookmark(struct sf_cache *cache, uint64_t version);

/* The reply to a write. `selected` says whether the object matches the watch's selector. */
void sf_cache_offer(struct sf_cache *cache, const sf_object *object, bool selected);

/* As their namesakes for an informer. */
void sf_cache_insert(struct sf_cache *cache, const sf_object *object);
void sf_cache_evict(struct sf_cache *cache, const char *key);

/* An audit compares the cache with a consistent list of metadata, while the watch goes on. Begin
 * before sending the list, and after its end ask for the verdict until there is one. */
void sf_cache_begin_audit(struct sf_cache *cache);
void sf_cache_audit_item(struct sf_cache *cache, const struct sf_outline *item);
void sf_cache_end_audit(struct sf_cache *cache, uint64_t version);

enum sf_audit_verdict {
    SF_AUDIT_BEHIND, /* the watch has yet to deliver something that the list had */
    SF_AUDIT_PASSED, /* the position is now at least the list's version */
    SF_AUDIT_FAILED, /* only a list can mend the cache */
};
enum sf_audit_verdict sf_cache_audit_verdict(struct sf_cache *cache);

#endif
