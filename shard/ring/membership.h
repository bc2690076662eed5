/* Which shards are live, from sightings of their Leases, under all three protocols. Pure.
 *
 * A Lease expires by the observer's clock, one duration after the last change that it saw. */
#ifndef SF_SHARD_RING_MEMBERSHIP_H
#define SF_SHARD_RING_MEMBERSHIP_H

#include "kube/lease_observer.h"
#include "shard/ring/placement.h"

/* On the Lease of a native shard. They repeat its --dedicated and --namespace flags. */
#define SF_LEASE_DEDICATED_ANNOTATION "shardfleet.io/dedicated"
#define SF_LEASE_NAMESPACES_ANNOTATION "shardfleet.io/namespaces"
/* Likewise, "true" for a shard of `shardfleet wrap`. */
#define SF_LEASE_WRAPPED_ANNOTATION "shardfleet.io/wrapped"
/* Starts the holderIdentity of a rebalancer, whose hold does not make a shard live. */
#define SF_REBALANCER_HOLDER_PREFIX "shardfleet-rebalancer_"

/* One version of a Lease. No string is NULL. */
struct sf_sighting {
    struct sf_lease_name lease;
    struct sf_lease_record record;
    bool dedicated;
    const char *namespaces;
    bool wrapped;
};

/* The strings belong to `lease` and `arena`. */
struct sf_sighting sf_sighting_of(const sf_object *lease, struct sf_arena *arena);

/* The label selector of the ring's Leases in its leaseNamespace, or NULL under LeaderElection,
 * where spec.shards names them. */
const char *sf_ring_lease_selector(const struct sf_ring *ring, struct sf_arena *arena);
/* The Leases that stand for a shard, and their number: 0 if it can have none. The shard "" is the
 * controller of the unlabelled objects. */
size_t sf_ring_leases_of(const struct sf_ring *ring, const char *shard, struct sf_arena *arena,
                         const struct sf_lease_name **leases);

struct sf_membership;

/* `usual_duration_ms` is how long a Lease that we never saw might still protect its last holder. */
struct sf_membership *sf_membership_new(int64_t usual_duration_ms, int64_t now_ms);
void sf_membership_free(struct sf_membership *membership);

/* The sighting is copied. Give them in order. Seeing the same version again changes nothing. */
void sf_membership_see(struct sf_membership *membership, const struct sf_sighting *sighting,
                       int64_t now_ms);
void sf_membership_see_deleted(struct sf_membership *membership, const struct sf_sighting *last,
                               int64_t now_ms);
/* The observer could not see for this long, which brings no failover nearer. */
void sf_membership_excuse(struct sf_membership *membership, int64_t blind_ms);
/* Gives every shard a whole failoverAfter from now. */
void sf_membership_forgive(struct sf_membership *membership, int64_t now_ms);

/* Every shard that is listed or has a Lease, by name. It belongs to `arena` and borrows `ring`.
 * `next_ms`, if not NULL, gets the time at which it would next differ. */
struct sf_roster sf_membership_roster(struct sf_membership *membership, const struct sf_ring *ring,
                                      int64_t now_ms, struct sf_arena *arena, int64_t *next_ms);

/* What has been seen of a Lease, until the next call that changes the membership; or NULL. */
const struct sf_lease_observer *sf_membership_lease(const struct sf_membership *membership,
                                                    struct sf_lease_name lease);
/* The same for the first of a shard's Leases. */
const struct sf_lease_observer *sf_membership_shard_lease(const struct sf_membership *membership,
                                                          const struct sf_ring *ring,
                                                          const char *shard);
/* When a rebalancer may take that Lease, unless it changes first. */
int64_t sf_membership_failover_ms(const struct sf_membership *membership,
                                  const struct sf_ring *ring, struct sf_lease_name lease);

#endif
