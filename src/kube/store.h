/* Objects by key and by controller owner. One thread changes a store, and may use all of this;
 * other threads may call only what says so. */
#ifndef SF_KUBE_STORE_H
#define SF_KUBE_STORE_H

#include "kube/object.h"

struct sf_store;

/* Valid until its key is removed. The marks start at 0 and are the caller's to use. */
struct sf_slot {
    const sf_object *object;
    uint32_t stored_mark;
    uint32_t listed_mark;
};

struct sf_store *sf_store_new(bool index_by_owner);
void sf_store_free(struct sf_store *store);

size_t sf_store_count(const struct sf_store *store);
struct sf_slot *sf_store_find(const struct sf_store *store, const char *key);
/* The slot after that one, or the first after NULL. NULL at the end. */
struct sf_slot *sf_store_next(const struct sf_store *store, const struct sf_slot *slot);

/* Takes a reference of its own. `replaced` gets the one to what had the key before, or NULL. */
struct sf_slot *sf_store_put(struct sf_store *store, const sf_object *object,
                             const sf_object **replaced);
/* Returns the store's reference to the object. */
const sf_object *sf_store_remove(struct sf_store *store, struct sf_slot *slot);

/* Returns a new reference, or NULL. Safe on any thread. */
const sf_object *sf_store_get(struct sf_store *store, const char *key);
/* Appends new references to an SF_PUSH array: to all objects, or with an `owner_uid` to those that
 * it controls. Safe on any thread. */
void sf_store_collect(struct sf_store *store, const char *owner_uid, const sf_object ***items,
                      size_t *count);

#endif
