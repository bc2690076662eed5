/* The Leases that a rebalancer holds in place of shards that are down. Holding them is what
 * entitles it to move those shards' objects. For the main loop only. */
#ifndef SF_WEBHOOK_HELD_LEASES_H
#define SF_WEBHOOK_HELD_LEASES_H

#include "webhook/rebalancer.h"

enum {
    SF_LATE_WRITE_MS = 60000 /* after which the API server has abandoned any request */
};

struct sf_held_leases;

/* `changed` is called when an answer below may be different. With `wanted`, a shard that was asked
 * for is now held, or can be asked for again. */
struct sf_held_leases *sf_held_leases_new(const struct sf_rebalancer_options *options,
                                          void (*changed)(void *user, bool wanted), void *user);
void sf_held_leases_free(struct sf_held_leases *held_leases);

/* 0 unless we hold every Lease of the shard this instant. Otherwise a number that is the same for
 * as long as that hold is unbroken. */
uint64_t sf_held_leases_hold(const struct sf_held_leases *held_leases, const char *shard);
/* Sets about taking the shard's Leases once they are due. Returns true if we hold them, or if that
 * is worth waiting for: `changed` then follows within a few seconds. */
bool sf_held_leases_take(struct sf_held_leases *held_leases, const char *shard);
/* Keeps sf_held_leases_settle() from letting go of that shard for so long. */
void sf_held_leases_prolong(struct sf_held_leases *held_leases, const char *shard,
                            int64_t duration_ms);
/* True while it holds some shard, and not only to prolong that. */
bool sf_held_leases_any(const struct sf_held_leases *held_leases);
/* True from sf_held_leases_take() until the Leases have been let go. */
bool sf_held_leases_involves(const struct sf_held_leases *held_leases, const char *shard);

/* Notes which shards are held now, before a look at their objects. Returns how many. */
size_t sf_held_leases_checkpoint(struct sf_held_leases *held_leases);
/* Lets go of those shards, and deletes the Leases of any that `is_unused`. */
void sf_held_leases_settle(struct sf_held_leases *held_leases,
                           bool (*is_unused)(void *user, const char *shard), void *user);
/* Call when the roster changes: it gives up on shards that have come back. */
void sf_held_leases_review(struct sf_held_leases *held_leases);

#endif
