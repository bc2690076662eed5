/* What one object waits for, in words: to reach a shard, for a leader, or within its reconcile. */
#ifndef SF_CLI_WAITS_H
#define SF_CLI_WAITS_H

#include "base/flags.h"
#include "cli/snapshot.h"

/* Each follows "It waits for", and belongs to `arena`. */
struct sf_strings sf_entry_waits(const struct sf_entry *entry, const struct sf_roster *roster,
                                 struct sf_arena *arena);

/* True for a backoff after an error. */
bool sf_wait_is_failure(const struct sf_wait *wait);

#endif
