#include "kube/store.h"

#include "base/hash.h"

#include <pthread.h>

struct entry {
    struct sf_slot slot;
    UT_hash_handle hh; /* its key lives in the object */
    struct owner *owner;
    struct entry *prev, *next; /* among the owner's children */
};

struct owner {
    UT_hash_handle hh;
    struct entry *children;
    char *uid;
};

struct sf_store {
    pthread_mutex_t lock; /* for changes, and for reads by other threads */
    struct entry *entries;
    struct owner *owners;
    bool index_by_owner;
};

static struct entry *entry_of(const struct sf_slot *slot)
{
    return SF_CONTAINER_OF(slot, struct entry, slot);
}

static struct owner *find_owner(const struct sf_store *store, const char *uid)
{
    struct owner *owner = NULL;
    HASH_FIND_STR(store->owners, uid, owner);
    return owner;
}

static void disown(struct sf_store *store, struct entry *entry)
{
    struct owner *owner = entry->owner;
    if (!owner)
        return;
    entry->owner = NULL;
    DL_DELETE(owner->children, entry);
    if (!owner->children) {
        HASH_DEL(store->owners, owner);
        free(owner->uid);
        free(owner);
    }
}

static void index_entry(struct sf_store *store, struct entry *entry)
{
    sf_value uid_json = sf_member(sf_controller_owner(entry->slot.object), "uid");
    if (entry->owner && sf_string_is(uid_json, entry->owner->uid))
        return;
    disown(store, entry);
    char *uid = sf_to_string(uid_json, NULL);
    if (!uid)
        return;
    struct owner *owner = find_owner(store, uid);
    if (owner) {
        free(uid);
    } else {
        owner = SF_NEW(struct owner);
        owner->uid = uid;
        HASH_ADD_KEYPTR(hh, store->owners, uid, strlen(uid), owner);
    }
    entry->owner = owner;
    DL_APPEND(owner->children, entry);
}

struct sf_store *sf_store_new(bool index_by_owner)
{
    struct sf_store *store = SF_NEW(struct sf_store);
    pthread_mutex_init(&store->lock, NULL);
    store->index_by_owner = index_by_owner;
    return store;
}

void sf_store_free(struct sf_store *store)
{
    for (struct sf_slot *slot; (slot = sf_store_next(store, NULL));)
        sf_object_unref(sf_store_remove(store, slot));
    pthread_mutex_destroy(&store->lock);
    free(store);
}

size_t sf_store_count(const struct sf_store *store)
{
    return HASH_COUNT(store->entries);
}

struct sf_slot *sf_store_find(const struct sf_store *store, const char *key)
{
    struct entry *entry = NULL;
    HASH_FIND_STR(store->entries, key, entry);
    return entry ? &entry->slot : NULL;
}

struct sf_slot *sf_store_next(const struct sf_store *store, const struct sf_slot *slot)
{
    struct entry *entry = slot ? entry_of(slot)->hh.next : store->entries;
    return entry ? &entry->slot : NULL;
}

struct sf_slot *sf_store_put(struct sf_store *store, const sf_object *object,
                             const sf_object **replaced)
{
    const char *key = sf_object_key(object);
    struct sf_slot *slot = sf_store_find(store, key);
    struct entry *entry = slot ? entry_of(slot) : SF_NEW(struct entry);
    *replaced = entry->slot.object;

    pthread_mutex_lock(&store->lock);
    entry->slot.object = sf_object_ref(object);
    if (slot)
        entry->hh.key = key;
    else
        HASH_ADD_KEYPTR(hh, store->entries, key, strlen(key), entry);
    if (store->index_by_owner)
        index_entry(store, entry);
    pthread_mutex_unlock(&store->lock);
    return &entry->slot;
}

const sf_object *sf_store_remove(struct sf_store *store, struct sf_slot *slot)
{
    struct entry *entry = entry_of(slot);
    const sf_object *object = slot->object;
    pthread_mutex_lock(&store->lock);
    disown(store, entry);
    HASH_DEL(store->entries, entry);
    pthread_mutex_unlock(&store->lock);
    free(entry);
    return object;
}

const sf_object *sf_store_get(struct sf_store *store, const char *key)
{
    pthread_mutex_lock(&store->lock);
    const struct sf_slot *slot = sf_store_find(store, key);
    const sf_object *object = slot ? sf_object_ref(slot->object) : NULL;
    pthread_mutex_unlock(&store->lock);
    return object;
}

void sf_store_collect(struct sf_store *store, const char *owner_uid, const sf_object ***items,
                      size_t *count)
{
    pthread_mutex_lock(&store->lock);
    const struct entry *entry = store->entries;
    if (owner_uid) {
        const struct owner *owner = find_owner(store, owner_uid);
        entry = owner ? owner->children : NULL;
    }
    for (; entry; entry = owner_uid ? entry->next : entry->hh.next)
        SF_PUSH(*items, *count, sf_object_ref(entry->slot.object));
    pthread_mutex_unlock(&store->lock);
}
