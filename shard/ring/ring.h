/* A ShardRing, parsed and with its defaults, and the marks that it puts on objects. Pure. */
#ifndef SF_SHARD_RING_RING_H
#define SF_SHARD_RING_RING_H

#include "base/arena.h"
#include "kube/resource.h"
#include "kube/selector.h"
#include "shard/ring/pool.h"
#include "shard/ring/protocol.h"

#include <shardfleet/object.h>

/* The field manager of the fleet's own moves, by which admission knows them. */
#define SF_MOVE_MANAGER "shardfleet-move"
/* On a ring: the shards that are being emptied, separated by commas. */
#define SF_DRAINING_ANNOTATION "shardfleet.io/draining"
/* The reason in the status of a ring that sf_ring_check_conflict() refuses. */
#define SF_RING_CONFLICT "Conflict"
/* The `assigned` mark of an object whose shard a person chose. */
#define SF_ASSIGNED_BY_HAND "-"

enum {
    SF_SHARD_NAME_CAPACITY = 64, /* a label value and its NUL */
    SF_MAX_WEIGHT = 1000,
};

extern const struct sf_resource sf_shardrings;

struct sf_ring_resource {
    const char *group;
    const char *plural;
    const struct sf_ring_resource *owns; /* a main resource's children, which own nothing here */
    size_t owns_count;
};

struct sf_lease_name {
    const char *namespace_name;
    const char *name;
};

/* An entry of spec.shards. */
struct sf_ring_shard {
    const char *name;
    int64_t weight;
    const char *const *tenants; /* with any, the shard is dedicated */
    size_t tenant_count;
    const struct sf_lease_name *leases; /* for protocol LeaderElection */
    size_t lease_count;
};

/* Immutable once parsed. */
struct sf_ring {
    const sf_object *object; /* what it was parsed from */
    const char *name;
    const struct sf_protocol *protocol;
    const char *lease_namespace;

    const char *label_key;    /* label: the object's shard */
    const char *drain_key;    /* label: the shard that it is being handed to */
    const char *assigned_key; /* annotation: the shard that the fleet chose */
    const char *load_key;     /* annotation: the shard that was chosen for load */
    const char *given_up_key; /* annotation: the last handoff, if it was given up */

    const struct sf_ring_resource *resources; /* the main resources */
    size_t resource_count;
    const struct sf_ring_shard *shards;
    size_t shard_count;
    /* The Leases that a controller of the unlabelled objects might have. Not all need exist. */
    const struct sf_lease_name *unsharded_leases;
    size_t unsharded_lease_count;
    const char *const *draining;
    size_t draining_count;
    struct sf_ring_pool pool;

    const struct sf_selector *namespace_selector; /* NULL: all but kube-system */
    const struct sf_selector *object_selector;    /* NULL: every object */
    const char *tenant_label;                     /* NULL: the namespace is the tenant */
    size_t shards_per_tenant;                     /* 0: all shared shards */
    int64_t failover_after_ms;
    bool balances_load;    /* spec.balance is Load */
    bool never_rebalances; /* an object that has a worker stays, unless its shard is emptied */
    bool refused;          /* its status says that an older ring has the same label */

    struct sf_arena arena;
};

/* An error names the field. The ring keeps a reference to `object`. */
sf_status sf_ring_parse(const sf_object *object, struct sf_ring **ring, struct sf_error *err);
/* Accepts NULL. */
void sf_ring_free(struct sf_ring *ring);
/* Has the arena free it. Returns it, and accepts NULL. */
struct sf_ring *sf_ring_keep(struct sf_arena *arena, struct sf_ring *ring);
/* For a copy on which to try another spec.balance. It fails as parsing would. */
sf_status sf_ring_set_balance(struct sf_ring *ring, const char *balance, struct sf_error *err);

/* Each returns NULL if the ring does not list it. */
const struct sf_ring_resource *sf_ring_main(const struct sf_ring *ring, const char *group,
                                            const char *plural);
const struct sf_ring_resource *sf_ring_owned(const struct sf_ring_resource *main, const char *group,
                                             const char *plural);
const struct sf_ring_shard *sf_ring_shard(const struct sf_ring *ring, const char *name);
/* True if any main resource owns that one. */
bool sf_ring_owns(const struct sf_ring *ring, const char *group, const char *plural);

/* By `shardfleet drain`, or because the pool has shrunk. */
bool sf_ring_is_draining(const struct sf_ring *ring, const char *shard);
/* True if it confines tenants, and cannot move one from a running shard. */
bool sf_ring_keeps_tenants(const struct sf_ring *ring);
/* True if the two differ in nothing that is parsed. */
bool sf_ring_same(const struct sf_ring *a, const struct sf_ring *b);

/* Fails if `other` is older and puts the same label on one of the same resources. */
sf_status sf_ring_check_conflict(const struct sf_ring *ring, const struct sf_ring *other,
                                 struct sf_error *err);

/* True if an entry of ownerReferences points at that resource, in any version. */
bool sf_reference_is_to(sf_value reference, const struct sf_resource *resource);

/* The fleet's keys on one object. One that is absent is "". */
struct sf_marks {
    char shard[SF_SHARD_NAME_CAPACITY];
    char drain[SF_SHARD_NAME_CAPACITY];
    char assigned[SF_SHARD_NAME_CAPACITY];
    bool given_up; /* it has the note of a given-up handoff; sf_marks_equal() ignores this */
    char load[SF_SHARD_NAME_CAPACITY];
};

/* `metadata` is the object's. An annotation that could name no shard reads as "-". */
struct sf_marks sf_marks_of(const struct sf_ring *ring, sf_value metadata);
/* Any of the three may be NULL. It has no load mark. */
struct sf_marks sf_marks_make(const char *shard, const char *drain, const char *assigned);
bool sf_marks_equal(const struct sf_marks *a, const struct sf_marks *b);
/* Where the object is going, or else where it is. */
const char *sf_marks_destination(const struct sf_marks *marks);
/* What they will be once its handoff, if it has one, has ended. */
struct sf_marks sf_marks_on_arrival(const struct sf_marks *marks);
/* True if its destination was chosen for load. */
bool sf_marks_for_load(const struct sf_marks *marks);
/* True if it has reached a wrapped shard whose command is not to see it yet (owner/move.h). */
bool sf_marks_hidden(const struct sf_marks *marks);
/* True if it has a shard, and a person chose its destination. */
bool sf_marks_pinned(const struct sf_marks *marks);
/* The same, but false for a label that the ring has adopted from another sharder. */
bool sf_marks_are_pin(const struct sf_ring *ring, const struct sf_marks *marks);

#endif
