#include "workspace/pod/slots.h"

#include "base/arena.h"
#include "base/hash.h"
#include "base/text.h"

struct sf_slot {
    struct sf_slot_holder holder;
    struct sf_arena arena;
    bool has_pod;
    int64_t renewed_ms;
    UT_hash_handle hh; /* in the order of their coming */
};

static void free_entry(struct sf_slot *entry)
{
    sf_arena_clear(&entry->arena);
    free(entry);
}

void sf_slots_free(struct sf_slots *slots)
{
    SF_HASH_FREE_ALL(slots->entries, free_entry);
}

static struct sf_slot *find(const struct sf_slots *slots, const char *uid)
{
    struct sf_slot *entry;
    HASH_FIND_STR(slots->entries, uid, entry);
    return entry;
}

static struct sf_slot *renew(struct sf_slots *slots, const struct sf_slot_holder *holder,
                             int64_t now_ms)
{
    struct sf_slot *entry = find(slots, holder->uid);
    if (!entry) {
        entry = SF_NEW(struct sf_slot);
        entry->holder = (struct sf_slot_holder){
            sf_arena_strdup(&entry->arena, holder->uid),
            sf_arena_strdup(&entry->arena, holder->namespace_name),
            sf_arena_strdup(&entry->arena, holder->name),
            sf_arena_strdup(&entry->arena, holder->tenant),
        };
        HASH_ADD_KEYPTR(hh, slots->entries, entry->holder.uid, strlen(holder->uid), entry);
    }
    entry->renewed_ms = now_ms;
    return entry;
}

static size_t count_of(const char *const *tenants, size_t count, const char *tenant)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += sf_same(tenants[i], tenant);
    return found;
}

const struct sf_slot_holder *sf_slots_next(const struct sf_slots *slots)
{
    const char **tenants = NULL; /* of each pod */
    size_t pods = 0, fewest = slots->most_per_tenant ? slots->most_per_tenant : SIZE_MAX;
    for (const struct sf_slot *entry = slots->entries; entry; entry = entry->hh.next)
        if (entry->has_pod)
            SF_PUSH(tenants, pods, entry->holder.tenant);
    const struct sf_slot_holder *next = NULL;
    for (const struct sf_slot *entry = slots->entries; entry && pods < slots->most;
         entry = entry->hh.next) {
        size_t own = entry->has_pod ? SIZE_MAX : count_of(tenants, pods, entry->holder.tenant);
        if (own < fewest) {
            fewest = own;
            next = &entry->holder;
        }
    }
    free((void *)tenants);
    return next;
}

bool sf_slots_take(struct sf_slots *slots, const struct sf_slot_holder *holder, int64_t now_ms)
{
    struct sf_slot *entry = renew(slots, holder, now_ms);
    entry->has_pod = false;
    entry->has_pod = sf_slots_next(slots) == &entry->holder;
    return entry->has_pod;
}

bool sf_slots_hold(struct sf_slots *slots, const struct sf_slot_holder *holder, int64_t now_ms)
{
    struct sf_slot *entry = renew(slots, holder, now_ms);
    bool is_news = !entry->has_pod;
    entry->has_pod = true;
    return is_news;
}

bool sf_slots_must_wait(struct sf_slots *slots, const char *uid, int64_t now_ms)
{
    struct sf_slot *entry = find(slots, uid);
    if (!entry || entry->has_pod)
        return false;
    entry->renewed_ms = now_ms;
    return sf_slots_next(slots) != &entry->holder;
}

void sf_slots_leave(struct sf_slots *slots, const char *uid)
{
    struct sf_slot *entry = find(slots, uid);
    if (entry) {
        HASH_DEL(slots->entries, entry);
        free_entry(entry);
    }
}

void sf_slots_lapse(struct sf_slots *slots, int64_t now_ms)
{
    struct sf_slot *entry, *after;
    HASH_ITER (hh, slots->entries, entry, after) {
        if (now_ms - entry->renewed_ms >= SF_SLOT_LAPSE_MS)
            sf_slots_leave(slots, entry->holder.uid);
    }
}
