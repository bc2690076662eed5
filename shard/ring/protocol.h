/* The protocols that a ring's shards may speak. Each is one row, which says what its shards do for
 * themselves and what the fleet must do for them. Ask a row for a trait, never for its identity. */
#ifndef SF_SHARD_RING_PROTOCOL_H
#define SF_SHARD_RING_PROTOCOL_H

#include <stdbool.h>

/* On the Lease of a native shard. */
#define SF_LEASE_RING_LABEL "shardfleet.io/ring"
#define SF_LEASE_SHARD_LABEL "shardfleet.io/shard"

struct sf_protocol {
    const char *name;       /* in spec.protocol */
    const char *key_domain; /* of the drain label, and of the default shard label */

    /* Leases */
    bool lists_leases;             /* spec.shards names them, and they are the controller's own */
    const char *lease_ring_label;  /* otherwise this label selects them */
    const char *lease_shard_label; /* may be NULL */
    bool lease_named_after_ring;   /* <ring>.<shard>, rather than <shard> */
    bool holder_is_shard;          /* a shard is live only while its own name holds its Lease */
    bool release_is_final; /* a shard is a pod, so one that releases its Lease is not waited for */

    /* Shards */
    bool joinable;        /* by a shardfleet replica, with --ring */
    bool hands_over;      /* a live shard answers the drain label */
    bool acknowledges;    /* by removing both labels, which admission turns into the move */
    bool labels_children; /* as it creates them, and as it hands their owner over */

    /* The rebalancer */
    bool fails_over_directly; /* in one write of the object, with no drain label first */
    bool adopts_labels;       /* a label with no annotation is another sharder's, and is no pin */
};

extern const struct sf_protocol sf_protocol_native;
extern const struct sf_protocol sf_protocol_leader_election;
extern const struct sf_protocol sf_protocol_controller_ring;

/* NULL if there is none of that name. */
const struct sf_protocol *sf_protocol_named(const char *name);

#endif
