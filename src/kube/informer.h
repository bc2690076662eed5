/* An informer keeps a cache of one resource current: it lists, watches and recovers by itself.
 * For its client's loop only, except where a contract says otherwise. */
#ifndef SF_KUBE_INFORMER_H
#define SF_KUBE_INFORMER_H

#include "kube/cache_health.h"
#include "kube/change.h"
#include "kube/client.h"

struct sf_informer;

struct sf_informer_options {
    const struct sf_resource *resource;
    const char *const *namespaces; /* one stream for each; none means all */
    size_t namespace_count;
    const char *label_selector;
    const char *field_selector;
    bool metadata_only;
    bool index_by_owner;
    bool exempt; /* its lists are outside the budget, as Leases are */
    /* Keep nothing: every listed or changed object is reported as added, and a removal carries
     * the object's last state. A relist reports everything again. */
    bool uncached;
    /* Optional. Sees the metadata of every object that is listed, changed or deleted, and says
     * whether to keep it. The rest count as absent. Such an informer cannot be confirmed. */
    bool (*sift)(void *user, const sf_object *metadata);

    void (*changed)(void *user, const struct sf_change *change); /* optional */
    /* Optional. Each time that every stream has listed, first or again. */
    void (*synced)(void *user);
    /* Optional. A list or watch failed and will be tried again. Without it the failure is logged.
     */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

/* Starts at once, and never calls back from inside this call. The options are copied. */
struct sf_informer *sf_informer_start(struct sf_kube *kube,
                                      const struct sf_informer_options *options);
/* Safe from its own callbacks. Free it before its client. Accepts NULL. */
void sf_informer_free(struct sf_informer *informer);

bool sf_informer_has_synced(const struct sf_informer *informer);
/* True from when any stream needs a list until it has one. */
bool sf_informer_is_listing(const struct sf_informer *informer);
/* True while every stream has an open watch, so that silence means that nothing changed. */
bool sf_informer_is_watching(const struct sf_informer *informer);
/* That of its worst stream. Cheap enough to poll. */
struct sf_cache_health sf_informer_health(const struct sf_informer *informer);
/* Cuts short the backoff of a list or watch that has failed. */
void sf_informer_hurry(struct sf_informer *informer);
size_t sf_informer_count(const struct sf_informer *informer);

/* Returns a new reference, or NULL if the key is not cached. Safe on any thread. */
const sf_object *sf_informer_get(struct sf_informer *informer, const char *key);
/* New references to all objects, or to those whose controller owner has this uid (with
 * `index_by_owner`), sorted by key. Release with sf_objects_free(). Safe on any thread. */
sf_objects sf_informer_list(struct sf_informer *informer);
sf_objects sf_informer_owned_by(struct sf_informer *informer, const char *owner_uid);
void sf_objects_free(sf_objects *objects);

/* Offers the server's reply to a write, so that the cache is never older than our own writes. If
 * the object belongs here and the watch has not reached its version, it is taken in as an early
 * event, and `changed` is called before this returns. */
void sf_informer_offer(struct sf_informer *informer, const sf_object *object);

/* For when `sift` changes its mind; each calls `changed` before it returns. The first adds an
 * object unless its key is cached. Since before it was read, `sift` must have wanted it and not
 * seen its key, and no list may have been under way. */
void sf_informer_insert(struct sf_informer *informer, const sf_object *object);
void sf_informer_evict(struct sf_informer *informer, const char *key);

/* Calls back once, later, when a consistent read that began after this call has shown that the
 * cache holds everything up to that read. It repairs the cache if not, and retries for as long as
 * it takes. Requests that wait together share a read. Freeing the informer drops them. */
void sf_informer_confirm(struct sf_informer *informer, void (*confirmed)(void *user), void *user);

#endif
