/* Controllers of the foreign protocols do not move their children. This watches each shard's
 * objects, and has the children brought after any that leaves. For the main loop only. */
#ifndef SF_WEBHOOK_TRAILS_H
#define SF_WEBHOOK_TRAILS_H

#include "webhook/strays.h"

struct sf_trails;

/* Watches the running shards of this moment. NULL if the ring needs no such watch. */
struct sf_trails *sf_trails_start(const struct sf_finder_options *options);
/* Accepts NULL. */
void sf_trails_free(struct sf_trails *trails);

#endif
