/* Which of a ring's shards are live, for a command that cannot watch a Lease for a whole duration.
 *
 * A Lease that we have seen change is judged as the fleet judges it, by our own clock. Until then
 * there is only its renewTime, which is another machine's clock. Where that would call a shard dead
 * and the ring's status does not agree, we watch briefly for a renewal. So the answer needs no
 * webhook, and survives a wrong clock. It is for showing to people: nothing moves because of it. */
#ifndef SF_CLI_LIVENESS_H
#define SF_CLI_LIVENESS_H

#include "cli/console.h"
#include "shard/ring/placement.h"

/* The roster belongs to `arena`, and borrows `ring`. With `patient`, it may take a few seconds. */
sf_status sf_liveness_check(struct sf_console *console, const struct sf_ring *ring, bool patient,
                            struct sf_arena *arena, struct sf_roster *roster, struct sf_error *err);
/* The Lease of a native shard, in `arena`; or NULL if it has none, or the ring is of another
 * protocol. After sf_liveness_check() this costs no request. */
const sf_object *sf_liveness_lease(struct sf_console *console, const struct sf_ring *ring,
                                   const char *shard, struct sf_arena *arena);

#endif
