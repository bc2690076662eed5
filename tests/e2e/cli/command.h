/* Setting the scene for the operator's commands. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "support/commands.h"
#include "support/e2e.h"
#include "support/webhook.h"

/* A Widget with these marks, as in "a,b,-". With an `owner`, a Widget's path, it is its child. */
const char *put_widget(const struct widget_ring *ring, const char *name, const char *marks,
                       const char *owner);
/* A Lease of 15 s, last renewed long ago. `labels_json` may be NULL. Returns its path. */
const char *put_old_lease(const char *name, const char *holder, const char *labels_json);
const char *put_dead_shard(const struct widget_ring *ring, const char *shard);

#endif
