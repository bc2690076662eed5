#include "webhook/load/ledger.h"

#include "base/duration.h"

enum {
    REST_MS = 30 * 1000,
    FIRST_RETRY_MS = 4 * 1000,
    MEMORY_MS = 3 * 60 * 1000,
    MAX_ENTRIES = 32 * 1024,
};

static struct sf_ledger_entry *find(const struct sf_ledger *ledger, const char *object)
{
    struct sf_ledger_entry *entry;
    HASH_FIND_STR(ledger->entries, object, entry);
    return entry;
}

static void free_entry(struct sf_ledger_entry *entry)
{
    free(entry->controller);
    free(entry);
}

static void forget(struct sf_ledger *ledger, struct sf_ledger_entry *entry)
{
    HASH_DEL(ledger->entries, entry);
    free_entry(entry);
}

struct sf_ledger_entry *sf_ledger_begin(struct sf_ledger *ledger, const char *object,
                                        const char *controller)
{
    struct sf_ledger_entry *entry = SF_NEW_NAMED(struct sf_ledger_entry, object, object);
    struct sf_ledger_entry *earlier = find(ledger, object);
    entry->controller = sf_strdup(controller);
    entry->ended_ms = SF_NEVER;
    entry->failures = earlier ? earlier->failures : 0;
    if (earlier)
        forget(ledger, earlier);
    HASH_ADD_STR(ledger->entries, object, entry);
    return entry;
}

void sf_ledger_end(struct sf_ledger *ledger, const char *object, bool arrived, int64_t now_ms)
{
    struct sf_ledger_entry *entry = find(ledger, object);
    if (!entry)
        return;
    entry->ended_ms = now_ms;
    entry->failures = arrived ? 0 : entry->failures + 1;
}

void sf_ledger_forget_old(struct sf_ledger *ledger, int64_t now_ms)
{
    struct sf_ledger_entry *entry, *next;
    HASH_ITER (hh, ledger->entries, entry, next) {
        /* Its new shard measures it only from its second reconcile there. */
        bool is_old = now_ms >= entry->ended_ms + entry->period_ms + MEMORY_MS;
        if (is_old || (entry->ended_ms != SF_NEVER && HASH_COUNT(ledger->entries) > MAX_ENTRIES))
            forget(ledger, entry);
    }
}

void sf_ledger_clear(struct sf_ledger *ledger)
{
    SF_HASH_FREE_ALL(ledger->entries, free_entry);
}

const struct sf_ledger_entry *sf_ledger_find(const struct sf_ledger *ledger, const char *object)
{
    return find(ledger, object);
}

bool sf_ledger_entry_counts(const struct sf_ledger_entry *entry)
{
    return entry->ended_ms == SF_NEVER || !entry->failures;
}

int64_t sf_ledger_entry_rests_until_ms(const struct sf_ledger_entry *entry)
{
    return entry->ended_ms + (entry->failures
                                  ? sf_backoff_ms(FIRST_RETRY_MS, MEMORY_MS, entry->failures - 1)
                                  : REST_MS);
}
