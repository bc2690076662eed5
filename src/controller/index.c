#include "controller/index.h"

#include "base/hash.h"
#include "kube/object.h"

#include <pthread.h>

struct entry {
    const sf_object *object; /* whose key is the entry's */
    UT_hash_handle hh;
};

struct bucket {
    struct entry *entries;
    UT_hash_handle hh;
    char value[];
};

struct sf_index {
    sf_indexer *indexer;
    const char *path;
    pthread_mutex_t lock;
    struct bucket *buckets;
};

struct sf_index *sf_index_new(sf_indexer *indexer, const char *path)
{
    struct sf_index *index = SF_NEW(struct sf_index);
    *index = (struct sf_index){indexer, path};
    pthread_mutex_init(&index->lock, NULL);
    return index;
}

static void free_entry(struct entry *entry)
{
    sf_object_unref(entry->object);
    free(entry);
}

static void free_bucket(struct bucket *bucket)
{
    SF_HASH_FREE_ALL(bucket->entries, free_entry);
    free(bucket);
}

void sf_index_clear(struct sf_index *index)
{
    SF_HASH_FREE_ALL(index->buckets, free_bucket);
}

void sf_index_free(struct sf_index *index)
{
    sf_index_clear(index);
    pthread_mutex_destroy(&index->lock);
    free(index);
}

static void set_entry(struct sf_index *index, sf_value string, const sf_object *object,
                      bool present)
{
    char *value = sf_to_string(string, NULL);
    if (!value)
        return;
    const char *key = sf_object_key(object);
    struct bucket *bucket;
    struct entry *entry;
    HASH_FIND_STR(index->buckets, value, bucket);
    if (!bucket) {
        bucket = SF_NEW_NAMED(struct bucket, value, value);
        HASH_ADD_STR(index->buckets, value, bucket);
    }
    HASH_FIND_STR(bucket->entries, key, entry);
    if (present && !entry) {
        entry = SF_NEW(struct entry);
        entry->object = sf_object_ref(object);
        HASH_ADD_KEYPTR(hh, bucket->entries, key, strlen(key), entry);
    } else if (!present && entry) {
        HASH_DEL(bucket->entries, entry);
        free_entry(entry);
    }
    if (!bucket->entries) {
        HASH_DEL(index->buckets, bucket);
        free(bucket);
    }
    free(value);
}

static void set_entries(struct sf_index *index, const sf_object *object, bool present)
{
    sf_value values = object ? index->indexer(object, index->path) : (sf_value){0};
    set_entry(index, values, object, present);
    SF_EACH (item, sf_is_array(values) ? values : (sf_value){0})
        set_entry(index, item.value, object, present);
}

void sf_index_update(struct sf_index *index, const struct sf_change *change)
{
    pthread_mutex_lock(&index->lock);
    set_entries(index, change->before, false);
    set_entries(index, change->after, true);
    pthread_mutex_unlock(&index->lock);
}

void sf_index_collect(struct sf_index *index, const char *value, const sf_object ***items,
                      size_t *count)
{
    pthread_mutex_lock(&index->lock);
    struct bucket *bucket = index->buckets;
    if (value)
        HASH_FIND_STR(index->buckets, value, bucket);
    for (; bucket; bucket = value ? NULL : bucket->hh.next) {
        for (const struct entry *entry = bucket->entries; entry; entry = entry->hh.next)
            SF_PUSH(*items, *count, sf_object_ref(entry->object));
    }
    pthread_mutex_unlock(&index->lock);
}
