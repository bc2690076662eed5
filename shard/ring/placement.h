/* Where an object belongs: weighted rendezvous hashing over the shards that its tenant may use.
 * Pure, in integers only, and frozen by test vectors: a change would move every fleet's objects. */
#ifndef SF_SHARD_RING_PLACEMENT_H
#define SF_SHARD_RING_PLACEMENT_H

#include "shard/ring/ring.h"

enum sf_shard_state {
    SF_SHARD_LIVE,         /* one of its replicas holds its Lease */
    SF_SHARD_STOPPING,     /* its leader starts nothing new, and has no successor yet */
    SF_SHARD_WAITING,      /* has no leader, and keeps its objects until failoverAfter has passed */
    SF_SHARD_FAILING_OVER, /* a rebalancer holds its Lease */
    SF_SHARD_DOWN,         /* has had no leader for failoverAfter, or has no Lease */
};

/* "Live", "Stopping", "Waiting", "FailingOver" or "Down". */
const char *sf_shard_state_name(enum sf_shard_state state);
/* Stopping or Waiting: it gains no objects, and keeps those that it has for its next leader. */
bool sf_shard_awaits_leader(enum sf_shard_state state);
/* Those, or Live: its objects are not failed over. */
bool sf_shard_is_running(enum sf_shard_state state);

/* What a shard's Lease says of it. The ring says the rest. */
struct sf_shard {
    const char *name;
    enum sf_shard_state state;
    bool dedicated;         /* runs with --dedicated */
    const char *leader;     /* NULL unless it is live or stopping */
    const char *namespaces; /* its --namespace flags, separated by commas; NULL or "": all */
    bool wrapped;           /* its leader is `shardfleet wrap` */
};

/* A ring and its shards at one moment. It borrows both, so anybody can make one up. */
struct sf_roster {
    const struct sf_ring *ring;
    const struct sf_shard *shards;
    size_t count;
    /* The controller of the unlabelled objects, as a shard named ""; NULL if none has a Lease. */
    const struct sf_shard *unsharded;
};

/* The shard of that name, or one that is down if the roster has none. */
struct sf_shard sf_roster_find(const struct sf_roster *roster, const char *name);
size_t sf_roster_count(const struct sf_roster *roster, enum sf_shard_state state);
/* The pool has shed it and let its leader go. Only its Lease remains, and nobody waits for it. */
bool sf_shard_is_retired(const struct sf_ring *ring, const struct sf_shard *shard);
/* How many shards should be live: all but the retired, and those of the pool that have no Lease. */
size_t sf_roster_expected(const struct sf_roster *roster);
/* True if any of its shards is. */
bool sf_roster_is_wrapped(const struct sf_roster *roster);

/* The weight that placement uses: 1 for a shard that is not listed, 0 while it is draining. */
int64_t sf_shard_weight(const struct sf_ring *ring, const char *name);
/* By its flag, or because the ring gives it tenants. */
bool sf_shard_is_dedicated(const struct sf_ring *ring, const struct sf_shard *shard);

/* How many of a tenant's objects one shard has. */
struct sf_tenant_home {
    char shard[SF_SHARD_NAME_CAPACITY];
    int64_t objects;
};

/* What placement needs to know of an object. Its strings are borrowed or inside it. */
struct sf_subject {
    const char *group;
    const char *plural;
    const char *namespace_name; /* "" if cluster-scoped */
    const char *name;
    char tenant[SF_SHARD_NAME_CAPACITY];
    bool selected; /* the ring's selectors allow its first placement */
    /* Only if sf_ring_keeps_tenants(). Its tenant prefers these shards to any other, even while
     * they wait for a leader. */
    const struct sf_tenant_home *homes;
    size_t home_count;
};

/* Fills in `tenant` and `selected`. `labels` are those of the object's Namespace, or its own if it
 * is cluster-scoped. Without the ring's tenantLabel among them, the namespace is the tenant. */
void sf_subject_classify(struct sf_subject *subject, const struct sf_ring *ring, sf_value labels);
/* Then this, with the object's own labels, applies objectSelector. */
void sf_subject_select(struct sf_subject *subject, const struct sf_ring *ring, sf_value labels);

/* False if the object is on the wrong side of a dedication, or outside the shard's namespaces.
 * This beats a pin, and does not depend on the shard's state or weight. */
bool sf_shard_accepts(const struct sf_ring *ring, const struct sf_shard *shard,
                      const struct sf_subject *subject);
bool sf_shard_watches(const struct sf_shard *shard, const char *namespace_name);

/* True if the hash could choose this shard of the roster for an object of the same tenant and
 * namespace, were every waiting shard back. */
bool sf_shard_is_candidate(const struct sf_roster *roster, const struct sf_shard *shard,
                           const struct sf_subject *subject);
/* The same of each shard of the roster, in its order. */
void sf_roster_find_candidates(const struct sf_roster *roster, const struct sf_subject *subject,
                               bool *found);

/* The live shard that the object belongs on, or NULL if its tenant has none. A shard that is
 * draining is the last resort, when no other is running. */
const struct sf_shard *sf_place(const struct sf_roster *roster, const struct sf_subject *subject);
/* The same, were every waiting shard back. */
const struct sf_shard *sf_place_hopefully(const struct sf_roster *roster,
                                          const struct sf_subject *subject);

#endif
