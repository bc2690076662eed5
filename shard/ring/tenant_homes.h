/* Which shards each tenant's objects are on, for a ring that sf_ring_keeps_tenants(). Its objects
 * cannot follow the hash when shards come and go, so a tenant's new objects follow its old ones.
 * It caches the metadata of every object of the main resources. For the main loop only. */
#ifndef SF_SHARD_RING_TENANT_HOMES_H
#define SF_SHARD_RING_TENANT_HOMES_H

#include "kube/client.h"
#include "shard/ring/placement.h"

struct sf_tenant_homes;

/* All of it outlives the homes. */
struct sf_tenant_homes_options {
    struct sf_kube *kube;
    const struct sf_roster *roster; /* kept current by its owner */
    /* A main resource, or NULL while it is not installed. */
    const struct sf_resource *(*resource)(void *user, const struct sf_ring_resource *name);
    struct sf_subject (*subject)(void *user, const struct sf_resource *resource,
                                 const sf_object *object);
    /* sf_tenant_homes_are_loaded() may have become true. */
    void (*loaded)(void *user);
    void *user;
};

/* For the resources that the ring has now. */
struct sf_tenant_homes *sf_tenant_homes_start(const struct sf_tenant_homes_options *options);
/* Accepts NULL. */
void sf_tenant_homes_free(struct sf_tenant_homes *homes);

/* False if the ring's resources are no longer those that it started with. */
bool sf_tenant_homes_are_current(const struct sf_tenant_homes *homes);
/* True once each resource has been listed, or has failed to be. */
bool sf_tenant_homes_are_loaded(const struct sf_tenant_homes *homes);
/* Call when any object's tenant may have changed without the object. */
void sf_tenant_homes_recount(struct sf_tenant_homes *homes);

/* Gives a classified subject its tenant's homes, until control returns to the loop. */
void sf_tenant_homes_fill(struct sf_tenant_homes *homes, struct sf_subject *subject);
/* The first tenant by name that is on more running shards than the ring allows, or NULL. It is
 * valid until control returns to the loop. */
const char *sf_tenant_homes_split(struct sf_tenant_homes *homes);

#endif
