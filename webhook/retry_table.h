/* When to ask again for handoffs that shards have given up. Pure.
 *
 * The wait doubles each time that an object's handoff is given up. It is counted from when we first
 * saw the shard's note, and not from the time in it, which is another machine's. */
#ifndef SF_WEBHOOK_RETRY_TABLE_H
#define SF_WEBHOOK_RETRY_TABLE_H

#include "base/duration.h"

/* Zeroed, it is empty. */
struct sf_retry_table {
    struct sf_retry *by_uid;
};

/* The time from which the object may be asked for again. `note` stands for the note that it has
 * now, and differs for each handoff that is given up. */
int64_t sf_retry_table_due_ms(struct sf_retry_table *table, const char *uid, uint64_t note,
                              int64_t now_ms);
void sf_retry_table_clear(struct sf_retry_table *table);

#endif
