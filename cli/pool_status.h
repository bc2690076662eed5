/* What `status` says of a ring's pool, which it takes from the ring's own status. */
#ifndef SF_CLI_POOL_STATUS_H
#define SF_CLI_POOL_STATUS_H

#include "cli/terminal.h"
#include "shard/ring/ring.h"

/* Adds nothing for a ring with no pool. */
void sf_pool_status_show(const struct sf_ring *ring, struct sf_page *page);
/* Null for a ring with no pool. */
sf_value sf_pool_status_json(const struct sf_ring *ring, struct sf_arena *arena);

#endif
