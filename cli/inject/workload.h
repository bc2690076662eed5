/* The object that runs a controller's pods, and the shards that take its place. Pure.
 *
 * A Deployment becomes one Deployment for each shard. Crossplane makes a single Deployment from a
 * DeploymentRuntimeConfig, so there each pod is a shard, with the pod's name. As a pool, either
 * is one Deployment whose pods take the shards that have no leader. */
#ifndef SF_CLI_INJECT_WORKLOAD_H
#define SF_CLI_INJECT_WORKLOAD_H

#include "base/json.h"
#include "cli/roles.h"

struct sf_target_workload {
    sf_value original; /* one of the objects that it was found among */
    bool is_runtime_config;
    const char *name;
    struct sf_account account; /* of its pods */
    const char *shard_field;   /* see struct sf_pod_injection */
    sf_doc *pod;               /* the spec of its shards' pods, for the caller to edit */
};

struct sf_fleet_shape {
    int64_t shards;
    bool is_pool;
    int64_t spares;   /* of a pool */
    int64_t standbys; /* of each shard, without one */
};

/* Finds it in an array. `name` and `namespace_name` may be NULL. It borrows from all three. */
sf_status sf_target_workload_find(struct sf_arena *arena, sf_value objects, const char *name,
                                  const char *namespace_name, struct sf_target_workload *workload,
                                  struct sf_error *err);

/* Sets the ring's spec.pool. */
void sf_target_workload_set_pool(struct sf_arena *arena, const struct sf_target_workload *workload,
                                 struct sf_fleet_shape shape, sf_doc *ring);

/* Appends what takes the original's place. */
sf_status sf_target_workload_add_shards(struct sf_arena *arena,
                                        const struct sf_target_workload *workload,
                                        struct sf_fleet_shape shape, sf_doc *objects,
                                        struct sf_error *err);

#endif
