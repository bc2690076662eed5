/* The Leases that a rebalancer holds in place of shards that are down. Holding them is what
 * entitles it to move those shards' objects. For the main loop only. */
#ifndef SF_WEBHOOK_CUSTODY_H
#define SF_WEBHOOK_CUSTODY_H

#include "webhook/rebalancer.h"

struct sf_custody;

/* `changed` is called when the answer to an earlier sf_custody_take() may be different. */
struct sf_custody *sf_custody_new(const struct sf_rebalancer_options *options,
                                  void (*changed)(void *user), void *user);
void sf_custody_free(struct sf_custody *custody);

/* True if we hold every Lease of the shard this instant. */
bool sf_custody_holds(const struct sf_custody *custody, const char *shard);
/* The same; and if we do not, sets about taking them once they are due. */
bool sf_custody_take(struct sf_custody *custody, const char *shard);
/* True from sf_custody_take() until the Leases have been let go. */
bool sf_custody_involves(const struct sf_custody *custody, const char *shard);

/* Notes which shards are held now, before a look at their objects. */
void sf_custody_checkpoint(struct sf_custody *custody);
/* Lets go of those shards, and deletes the Leases of any that `is_unused`. */
void sf_custody_settle(struct sf_custody *custody, bool (*is_unused)(void *user, const char *shard),
                       void *user);
/* Call when the roster changes: it gives up on shards that have come back. */
void sf_custody_review(struct sf_custody *custody);

#endif
