/* A shard with no ring, whose objects are labelled by hand. In place of a ring's member, this
 * names its Lease and its tenants, and counts the shards that share a fleet budget. */
#ifndef SF_SHARD_REPLICA_SOLO_H
#define SF_SHARD_REPLICA_SOLO_H

#include "shard/replica/member.h"
#include "shard/replica/replica_flags.h"

struct sf_solo;

/* The same for every shard of one fleet. */
struct sf_solo_program {
    const char *name;
    uint64_t controllers; /* a hash of their names */
};

struct sf_solo_program sf_solo_program_of(const sf_manager *manager);
/* Labels its shards' Leases, and names their budget. The caller frees it. */
char *sf_solo_fleet_name(struct sf_solo_program program);
/* Names one shard's Lease. Replicas of different releases must agree on it, so how it is made
 * never changes. The caller frees it. */
char *sf_solo_lease_name(struct sf_solo_program program, const struct sf_selector *selector,
                         struct sf_strings namespaces);
/* The same for a singleton, whose Lease is the same on every shard. */
char *sf_singleton_lease_name(const sf_controller *singleton);

/* Calls back as a member does, but may do so before it returns. `lease_namespace` outlives it. */
struct sf_solo *sf_solo_start(struct sf_solo_program program,
                              const struct sf_member_options *options, const char *lease_namespace);
/* Accepts NULL. */
void sf_solo_free(struct sf_solo *solo);

#endif
