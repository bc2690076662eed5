/* The load moves that are under way or recent. Summaries lag behind them, and a balancer that went
 * by the summaries alone would mend the same fault again and again. Pure. */
#ifndef SF_WEBHOOK_LOAD_LEDGER_H
#define SF_WEBHOOK_LOAD_LEDGER_H

#include "base/hash.h"
#include "shard/ring/ring.h"

/* An object's latest move. */
struct sf_ledger_entry {
    char from[SF_SHARD_NAME_CAPACITY];
    char to[SF_SHARD_NAME_CAPACITY];
    char *controller;
    double load;
    double queued_ms;  /* the work that it takes from one queue to the other */
    int64_t period_ms; /* between its reconciles; 0 if not known */

    int64_t ended_ms;  /* SF_NEVER while it is under way */
    unsigned failures; /* in a row. With any, an object whose move has ended is where it was. */
    UT_hash_handle hh;
    char object[];
};

/* Zeroed, it is empty. */
struct sf_ledger {
    struct sf_ledger_entry *entries; /* oldest first */
};

/* Returns the entry, for the caller to describe the move in. */
struct sf_ledger_entry *sf_ledger_begin(struct sf_ledger *ledger, const char *object,
                                        const char *controller);
void sf_ledger_end(struct sf_ledger *ledger, const char *object, bool arrived, int64_t now_ms);
void sf_ledger_forget_old(struct sf_ledger *ledger, int64_t now_ms);
void sf_ledger_clear(struct sf_ledger *ledger);

/* NULL if the object has not moved lately. */
const struct sf_ledger_entry *sf_ledger_find(const struct sf_ledger *ledger, const char *object);
/* True if the object has arrived, or is expected to. */
bool sf_ledger_entry_counts(const struct sf_ledger_entry *entry);
/* Until then the object is not chosen again. */
int64_t sf_ledger_entry_rests_until_ms(const struct sf_ledger_entry *entry);

#endif
