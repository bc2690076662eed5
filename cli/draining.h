/* The ring's annotation that lists the shards being emptied. */
#ifndef SF_CLI_DRAINING_H
#define SF_CLI_DRAINING_H

#include "cli/console.h"

/* Adds or removes one shard, keeping any change that somebody makes at the same moment. `changed`
 * gets whether there was anything to do. */
sf_status sf_set_draining(struct sf_console *console, const char *ring, const char *shard,
                          bool draining, bool *changed, struct sf_error *err);

#endif
