/* The Leases that a rebalancer holds in place of shards that are down. Holding them is what
 * entitles it to move those shards' objects. For the main loop only. */
#ifndef SF_WEBHOOK_HELD_LEASES_H
#define SF_WEBHOOK_HELD_LEASES_H

#include "webhook/rebalancer.h"

struct sf_held_leases;

/* `changed` is called when the answer to an earlier sf_held_leases_take() may be different. */
struct sf_held_leases *sf_held_leases_new(const struct sf_rebalancer_options *options,
                                          void (*changed)(void *user), void *user);
void sf_held_leases_free(struct sf_held_leases *held_leases);

/* True if we hold every Lease of the shard this instant. */
bool sf_held_leases_holds(const struct sf_held_leases *held_leases, const char *shard);
/* The same; and if we do not, sets about taking them once they are due. */
bool sf_held_leases_take(struct sf_held_leases *held_leases, const char *shard);
/* True from sf_held_leases_take() until the Leases have been let go. */
bool sf_held_leases_involves(const struct sf_held_leases *held_leases, const char *shard);

/* Notes which shards are held now, before a look at their objects. */
void sf_held_leases_checkpoint(struct sf_held_leases *held_leases);
/* Lets go of those shards, and deletes the Leases of any that `is_unused`. */
void sf_held_leases_settle(struct sf_held_leases *held_leases,
                           bool (*is_unused)(void *user, const char *shard), void *user);
/* Call when the roster changes: it gives up on shards that have come back. */
void sf_held_leases_review(struct sf_held_leases *held_leases);

#endif
