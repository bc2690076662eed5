/* A ring's resources as the API server knows them. One that cannot be found is asked about again
 * until it can. For the main loop only. */
#ifndef SF_SHARD_RING_CATALOG_H
#define SF_SHARD_RING_CATALOG_H

#include "kube/client.h"
#include "shard/ring/ring.h"

/* To embed in its owner, who sets the first three fields. */
struct sf_catalog {
    struct sf_kube *kube;
    void (*changed)(void *user);
    void *user;
    struct sf_catalog_entry *entries;
};

/* Makes it the catalog of this ring's main and owned resources, keeping what it knows of them. */
void sf_catalog_follow(struct sf_catalog *catalog, const struct sf_ring *ring);
/* Asks again about those that requests have stopped finding. Call it now and then. */
void sf_catalog_review(struct sf_catalog *catalog);
void sf_catalog_clear(struct sf_catalog *catalog);

/* True once every resource has had an answer, good or bad. */
bool sf_catalog_has_asked(const struct sf_catalog *catalog);
/* NULL until it has been found. */
const struct sf_resource *sf_catalog_find(const struct sf_catalog *catalog,
                                          const struct sf_ring_resource *name);
/* True while the server has not said whether that resource is installed. */
bool sf_catalog_is_unsure(const struct sf_catalog *catalog, const struct sf_ring_resource *name);
/* Why some resource was not found, or NULL. */
const char *sf_catalog_problem(const struct sf_catalog *catalog);

#endif
