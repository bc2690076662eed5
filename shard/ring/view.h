/* A live view of one ring: its Leases and, where the ring needs them, the Namespaces' labels. It
 * answers who an object's tenant is and where the object should go. For the main loop only.
 *
 * Its owner watches the ShardRing itself, and passes on each version. */
#ifndef SF_SHARD_RING_VIEW_H
#define SF_SHARD_RING_VIEW_H

#include "kube/cache_health.h"
#include "kube/client.h"
#include "shard/ring/membership.h"

struct sf_view;

struct sf_view_options {
    struct sf_kube *kube;
    /* For admission and the rebalancer: also discover the ring's resources, and follow Namespaces
     * for namespaceSelector. Without it, `selected` means nothing. */
    bool placing;
    int64_t lease_duration_ms; /* this process's own; default 15 s */
};

/* Takes over `ring`, here and in sf_view_update(). */
struct sf_view *sf_view_start(const struct sf_view_options *options, struct sf_ring *ring);
/* A later version of the same ring. */
void sf_view_update(struct sf_view *view, struct sf_ring *ring);
/* Not from one of its own callbacks. Accepts NULL. */
void sf_view_free(struct sf_view *view);

enum sf_view_change {
    SF_VIEW_RING,      /* its spec, its draining shards, or which of its resources are installed */
    SF_VIEW_SHARDS,    /* the roster; also when the view becomes ready */
    SF_VIEW_NAMESPACE, /* a Namespace was seen for the first time */
    SF_VIEW_TENANTS,   /* a Namespace changed its tenant, or whether it is selected */
};

/* To embed in its owner, who removes it before freeing that. */
struct sf_view_listener {
    void (*changed)(void *user, enum sf_view_change change);
    void *user;
    struct sf_view_listener *next;
};
void sf_view_listen(struct sf_view *view, struct sf_view_listener *listener);
void sf_view_unlisten(struct sf_view *view, struct sf_view_listener *listener);

/* True once it has listed all that it follows, and asked about every resource. */
bool sf_view_is_ready(const struct sf_view *view);
/* Of the cache of Namespaces, if it has one. One that is failing is tried again at once. */
struct sf_cache_health sf_view_check_namespaces(const struct sf_view *view);
/* These two are valid until control returns to the loop, or sf_view_update() is called. */
const struct sf_ring *sf_view_ring(const struct sf_view *view);
const struct sf_roster *sf_view_roster(const struct sf_view *view);
struct sf_membership *sf_view_membership(const struct sf_view *view);
/* Gives every shard a whole failoverAfter from now. */
void sf_view_forgive(struct sf_view *view);

/* Fills in the tenant and `selected` of a subject whose other fields are set. `labels` are the
 * object's own. Returns false if the answer depends on a Namespace that has not been seen yet:
 * then decide nothing, and wait for SF_VIEW_NAMESPACE. */
bool sf_view_classify(const struct sf_view *view, struct sf_subject *subject, sf_value labels);
/* The same for a stored object, from which the subject borrows. */
bool sf_view_subject(const struct sf_view *view, const struct sf_resource *resource,
                     const sf_object *object, struct sf_subject *subject);

/* With `placing`: gives a classified subject what sf_place() needs to keep its tenant together. */
void sf_view_find_homes(const struct sf_view *view, struct sf_subject *subject);
/* With `placing`: as sf_tenant_homes_split(). */
const char *sf_view_split_tenant(const struct sf_view *view);
/* A new reference to a shard's first Lease, or NULL. */
const sf_object *sf_view_lease(const struct sf_view *view, const char *shard);

/* With `placing`: a main or owned resource of the ring, or NULL while it is not installed. */
const struct sf_resource *sf_view_resource(const struct sf_view *view,
                                           const struct sf_ring_resource *name);
/* With `placing`: true while the server has not said whether that resource is installed. */
bool sf_view_is_unsure(const struct sf_view *view, const struct sf_ring_resource *name);
/* With `placing`: the main resource that an entry of ownerReferences points at, or NULL. */
const struct sf_resource *sf_view_owner_resource(const struct sf_view *view, sf_value reference);
/* Why one of the ring's resources cannot be used, or NULL. */
const char *sf_view_problem(const struct sf_view *view);

#endif
