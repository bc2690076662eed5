/* Versions of one resource are ordered, and `position` is the one up to which nothing is missing.
 * The reply to a write may run ahead of it: the object is then stored early, or noted as departed
 * if the write took it out of the selector, and the watch's older events for that key are dropped.
 *
 * Lists and audits are numbered. A slot's marks say during which of them it was last stored and
 * by which it was last seen, so finding what vanished takes no second copy of the keys. */
#include "kube/cache.h"

#include "base/hash.h"
#include "base/json.h"

struct note {
    UT_hash_handle hh;
    uint64_t version;
    uint32_t read; /* during which it was made */
    char key[];
};

struct audit {
    uint64_t newest_before; /* the list cannot be older than this */
    uint64_t lowest_ahead;  /* of the cached versions that were newer than the list's items */
    struct note *awaited;   /* items that the cache did not have yet */
    uint64_t needed;        /* the newest of those */
    uint64_t version;
    bool contradicted;
};

struct sf_cache {
    struct sf_cache_options options;
    struct sf_store *store;
    struct note *departed; /* keys known to be gone at a version beyond the position */
    uint64_t position;
    uint64_t snapshot; /* the version of the last list or audit; no event up to it is applied */
    uint64_t newest;   /* the highest version heard of */
    uint32_t read;
    bool has_listed;
    struct audit audit;
};

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* ---- Notes. ---- */

static struct note *find_note(struct note *notes, const char *key)
{
    struct note *note = NULL;
    HASH_FIND_STR(notes, key, note);
    return note;
}

static void drop_note(struct note **notes, struct note *note)
{
    if (note)
        HASH_DEL(*notes, note);
    free(note);
}

static void set_note(struct note **notes, const char *key, uint64_t version, uint32_t read)
{
    drop_note(notes, find_note(*notes, key));
    struct note *note = SF_NEW_NAMED(struct note, key, key);
    note->version = version;
    note->read = read;
    HASH_ADD_STR(*notes, key, note);
}

static void clear_notes(struct note **notes)
{
    SF_HASH_FREE_ALL(*notes, free);
}

/* ---- Changing the store. ---- */

/* The latest version at which the key's state is known ahead of the watch or by it; 0 if none. */
static uint64_t known_version(const struct sf_cache *cache, const char *key)
{
    const struct sf_slot *slot = sf_store_find(cache->store, key);
    if (slot)
        return sf_object_version(slot->object);
    const struct note *note = find_note(cache->departed, key);
    return note ? note->version : 0;
}

static void report(const struct sf_cache *cache, struct sf_change change)
{
    cache->options.changed(cache->options.user, &change);
}

/* `change` has all but its `before`. Takes over the reference to `after`. */
static void put(struct sf_cache *cache, struct sf_change change, bool listed)
{
    const sf_object *replaced = NULL;
    if (!cache->options.uncached) {
        drop_note(&cache->departed, find_note(cache->departed, sf_object_key(change.after)));
        struct sf_slot *slot = sf_store_put(cache->store, change.after, &replaced);
        slot->stored_mark = cache->read;
        slot->listed_mark = listed ? cache->read : slot->listed_mark;
    }
    if (replaced && strcmp(sf_uid(replaced), sf_uid(change.after)) != 0)
        report(cache, (struct sf_change){.before = replaced});
    else
        change.before = replaced;
    report(cache, change);
    sf_object_unref(replaced);
    sf_object_unref(change.after);
}

/* Takes over the reference. */
static void report_removal(struct sf_cache *cache, const sf_object *object)
{
    report(cache, (struct sf_change){.before = object});
    sf_object_unref(object);
}

void sf_cache_evict(struct sf_cache *cache, const char *key)
{
    struct sf_slot *slot = sf_store_find(cache->store, key);
    if (slot)
        report_removal(cache, sf_store_remove(cache->store, slot));
}

static const sf_object *make_object(const struct sf_cache *cache, const struct sf_outline *outline)
{
    const struct sf_resource *resource = cache->options.resource;
    return cache->options.metadata_only
               ? sf_object_from_metadata(outline, resource->api_version, resource->kind)
               : sf_object_from(outline, resource->api_version, resource->kind);
}

static bool is_sifted_out(const struct sf_cache *cache, const struct sf_outline *outline)
{
    if (!cache->options.sift)
        return false;
    const sf_object *metadata = sf_object_from_metadata(outline, NULL, NULL);
    bool is_kept = cache->options.sift(cache->options.user, metadata);
    sf_object_unref(metadata);
    return !is_kept;
}

static void advance(struct sf_cache *cache, uint64_t version)
{
    cache->position = later(cache->position, version);
    cache->newest = later(cache->newest, version);
    /* They are in the order made, which is near enough to that of their versions. */
    while (cache->departed && cache->departed->version <= cache->position)
        drop_note(&cache->departed, cache->departed);
}

/* Removes what the current read, at that version, did not see and cannot have missed. */
static void sweep(struct sf_cache *cache, uint64_t version)
{
    const sf_object **gone = NULL;
    size_t count = 0;
    for (struct sf_slot *slot = NULL; (slot = sf_store_next(cache->store, slot));) {
        bool newer = slot->stored_mark == cache->read && sf_object_version(slot->object) > version;
        if (slot->listed_mark != cache->read && !newer)
            SF_PUSH(gone, count, sf_object_ref(slot->object));
    }
    /* A second pass, since a callback may change the store. */
    for (size_t i = 0; i < count; i++) {
        struct sf_slot *slot = sf_store_find(cache->store, sf_object_key(gone[i]));
        if (slot && slot->object == gone[i])
            report_removal(cache, sf_store_remove(cache->store, slot));
        sf_object_unref(gone[i]);
    }
    free((void *)gone);
}

static void begin_read(struct sf_cache *cache)
{
    cache->read++;
    clear_notes(&cache->audit.awaited);
    cache->audit = (struct audit){.newest_before = cache->newest, .lowest_ahead = UINT64_MAX};
}

/* ---- Lists. ---- */

void sf_cache_begin_list(struct sf_cache *cache)
{
    begin_read(cache);
    cache->newest = 0;
}

static bool list_is_overtaken(const struct sf_cache *cache, const struct sf_slot *slot,
                              const struct sf_outline *item)
{
    if (!slot) {
        const struct note *note = find_note(cache->departed, item->key);
        return note && note->read == cache->read && note->version >= item->version;
    }
    uint64_t cached = sf_object_version(slot->object);
    return cached == item->version ? sf_string_is(item->uid, sf_uid(slot->object))
                                   : slot->stored_mark == cache->read && cached > item->version;
}

void sf_cache_list_item(struct sf_cache *cache, const struct sf_outline *item)
{
    if (is_sifted_out(cache, item))
        return;
    struct sf_slot *slot = sf_store_find(cache->store, item->key);
    if (!list_is_overtaken(cache, slot, item))
        put(cache,
            (struct sf_change){.after = make_object(cache, item), .initial = !cache->has_listed},
            true);
    else if (slot)
        slot->listed_mark = cache->read;
}

void sf_cache_end_list(struct sf_cache *cache, uint64_t version)
{
    /* Notes are in the order made, so those that the list overrules come first. */
    while (cache->departed && cache->departed->read != cache->read)
        drop_note(&cache->departed, cache->departed);
    cache->position = cache->snapshot = version;
    cache->has_listed = true;
    advance(cache, version);
    sweep(cache, version);
}

/* ---- The watch, and replies. ---- */

void sf_cache_event(struct sf_cache *cache, const struct sf_outline *object, bool deleted)
{
    /* Events may share a version, as when several keys expire together. */
    if (object->version <= cache->snapshot || object->version < cache->position)
        return;
    uint64_t known = known_version(cache, object->key);
    advance(cache, object->version);
    deleted |= is_sifted_out(cache, object);
    if (deleted && cache->options.uncached)
        report_removal(cache, make_object(cache, object));
    else if (deleted && object->version >= known)
        sf_cache_evict(cache, object->key);
    else if (!deleted && object->version > known)
        put(cache,
            (struct sf_change){.after = make_object(cache, object),
                               .managed_fields = object->managed_fields},
            false);
}

void sf_cache_bookmark(struct sf_cache *cache, uint64_t version)
{
    advance(cache, version);
}

void sf_cache_offer(struct sf_cache *cache, const sf_object *object, bool selected)
{
    const char *key = sf_object_key(object);
    uint64_t version = sf_object_version(object);
    if (cache->options.uncached || version <= later(cache->position, known_version(cache, key)))
        return;
    cache->newest = later(cache->newest, version);
    struct sf_outline outline;
    if (!selected) {
        set_note(&cache->departed, key, version, cache->read);
        sf_cache_evict(cache, key);
    } else if (!cache->options.metadata_only) {
        put(cache, (struct sf_change){.after = sf_object_ref(object)}, false);
    } else if (sf_outline_read(&outline, sf_get(object, ""))) {
        put(cache, (struct sf_change){.after = make_object(cache, &outline)}, false);
    }
}

void sf_cache_insert(struct sf_cache *cache, const sf_object *object)
{
    if (!sf_store_find(cache->store, sf_object_key(object)))
        put(cache, (struct sf_change){.after = sf_object_ref(object)}, false);
}

/* ---- Audits. ---- */

void sf_cache_begin_audit(struct sf_cache *cache)
{
    begin_read(cache);
}

void sf_cache_audit_item(struct sf_cache *cache, const struct sf_outline *item)
{
    struct audit *audit = &cache->audit;
    struct sf_slot *slot = sf_store_find(cache->store, item->key);
    uint64_t known = slot ? sf_object_version(slot->object) : known_version(cache, item->key);
    if (known < item->version) {
        set_note(&audit->awaited, item->key, item->version, cache->read);
        audit->needed = later(audit->needed, item->version);
        return;
    }
    if (slot)
        slot->listed_mark = cache->read;
    if (known == item->version)
        audit->contradicted |= !slot || !sf_string_is(item->uid, sf_uid(slot->object));
    else if (known < audit->lowest_ahead)
        audit->lowest_ahead = known;
}

void sf_cache_end_audit(struct sf_cache *cache, uint64_t version)
{
    struct audit *audit = &cache->audit;
    audit->version = version;
    audit->contradicted |= version < audit->newest_before || audit->lowest_ahead <= version;
}

/* Once the watch has passed an awaited item, the cache has it or has seen it go since. */
static bool has_received(struct sf_cache *cache, const struct note *awaited)
{
    struct sf_slot *slot = sf_store_find(cache->store, awaited->key);
    if (slot)
        slot->listed_mark = cache->read;
    return known_version(cache, awaited->key) >= awaited->version ||
           (!slot && cache->position > cache->audit.version);
}

/* The goal is a fixed version, so steady changes cannot keep an audit from ending. */
enum sf_audit_verdict sf_cache_audit_verdict(struct sf_cache *cache)
{
    struct audit *audit = &cache->audit;
    if (audit->contradicted)
        return SF_AUDIT_FAILED;
    if (cache->position < audit->needed)
        return SF_AUDIT_BEHIND;
    for (const struct note *note = audit->awaited; note; note = note->hh.next) {
        if (!has_received(cache, note))
            return SF_AUDIT_FAILED;
    }
    clear_notes(&audit->awaited);
    /* Jump to the list's version. The watch may still hold an object that came and went before
     * it, and showing that now would have us work on what is another shard's. */
    cache->snapshot = later(cache->snapshot, audit->version);
    advance(cache, audit->version);
    sweep(cache, audit->version);
    return SF_AUDIT_PASSED;
}

/* ---- The cache. ---- */

struct sf_cache *sf_cache_new(const struct sf_cache_options *options)
{
    struct sf_cache *cache = SF_NEW(struct sf_cache);
    cache->options = *options;
    cache->store = sf_store_new(options->index_by_owner);
    return cache;
}

void sf_cache_free(struct sf_cache *cache)
{
    clear_notes(&cache->departed);
    clear_notes(&cache->audit.awaited);
    sf_store_free(cache->store);
    free(cache);
}

struct sf_store *sf_cache_store(const struct sf_cache *cache)
{
    return cache->store;
}

uint64_t sf_cache_position(const struct sf_cache *cache)
{
    return cache->position;
}
