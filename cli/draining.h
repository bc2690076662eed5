/* The ring's annotation that lists the shards being emptied. */
#ifndef SF_CLI_DRAINING_H
#define SF_CLI_DRAINING_H

#include "cli/snapshot.h"

/* Fails if the shard is the last that could take some tenant's objects. */
sf_status sf_check_drainable(const struct sf_snapshot *snapshot, const char *shard,
                             struct sf_arena *arena, struct sf_error *err);

/* Adds or removes one shard, keeping any change that somebody makes at the same moment. `changed`
 * gets whether there was anything to do. */
sf_status sf_set_draining(struct sf_console *console, const char *ring, const char *shard,
                          bool draining, bool *changed, struct sf_error *err);

#endif
