#include "webhook/retry_table.h"

#include "base/hash.h"

enum {
    FIRST_WAIT_MS = 20 * 1000,
    LONGEST_WAIT_MS = 10 * 60 * 1000,
    FORGET_AFTER_MS = 3 * LONGEST_WAIT_MS,
};

/* The table is in order of `asked_ms`. */
struct sf_retry {
    uint64_t note;
    unsigned failures;
    int64_t due_ms;
    int64_t asked_ms;
    UT_hash_handle hh;
    char uid[];
};

static void forget_old(struct sf_retry_table *table, int64_t now_ms)
{
    struct sf_retry *retry, *next;
    HASH_ITER (hh, table->by_uid, retry, next) {
        if (now_ms < retry->asked_ms + FORGET_AFTER_MS)
            break;
        HASH_DEL(table->by_uid, retry);
        free(retry);
    }
}

int64_t sf_retry_table_due_ms(struct sf_retry_table *table, const char *uid, uint64_t note,
                              int64_t now_ms)
{
    forget_old(table, now_ms);
    struct sf_retry *retry;
    HASH_FIND_STR(table->by_uid, uid, retry);
    if (retry)
        HASH_DEL(table->by_uid, retry);
    else
        retry = SF_NEW_NAMED(struct sf_retry, uid, uid);
    HASH_ADD_KEYPTR(hh, table->by_uid, retry->uid, strlen(uid), retry);

    retry->asked_ms = now_ms;
    if (retry->failures == 0 || retry->note != note) {
        retry->note = note;
        retry->due_ms = now_ms + sf_backoff_ms(FIRST_WAIT_MS, LONGEST_WAIT_MS, retry->failures++);
    }
    return retry->due_ms;
}

void sf_retry_table_clear(struct sf_retry_table *table)
{
    SF_HASH_FREE_ALL(table->by_uid, free);
}
