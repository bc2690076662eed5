/* The APIs whose Workspaces can be served: ours, and those of Crossplane's two providers. */
#ifndef SF_WORKSPACE_API_H
#define SF_WORKSPACE_API_H

#include "base/arena.h"

#include <shardfleet/client.h>

#define SF_WORKSPACE_API_VERSION "shardfleet.io/v1alpha1"
#define SF_WORKSPACE_RESOURCE "workspaces"
#define SF_CONFIG_RESOURCE "providerconfigs"
#define SF_CLUSTER_CONFIG_RESOURCE "clusterproviderconfigs"

enum {
    SF_WORKSPACE_API_COUNT = 5
};

struct sf_workspace_api {
    const char *api_version;
    const char *group;
    /* Otherwise its ProviderConfigs are cluster-scoped too, and it has no ClusterProviderConfig. */
    bool is_namespaced;
    const char *provider; /* Crossplane's package that defines it; NULL for ours */
};

/* Ours comes first. */
extern const struct sf_workspace_api sf_workspace_apis[SF_WORKSPACE_API_COUNT];

const struct sf_workspace_api *sf_workspace_api_of(const sf_object *workspace);

/* What stands for a Workspace in the names and labels of its Secrets. */
const char *sf_state_name(struct sf_arena *arena, const sf_object *workspace);
/* NAMESPACE/NAME, or the name alone if it is cluster-scoped. */
const char *sf_workspace_title(struct sf_arena *arena, const sf_object *workspace);
/* Its status, including what its CRD has no room for. A reconciler gets its own Workspace with that
 * already in place. */
sf_value sf_workspace_status(struct sf_arena *arena, const sf_object *workspace);

/* Visits the Workspaces that `request` selects, until a visit fails. A shard that may not list
 * every namespace looks in those that it watches. A server that cannot select by that field gives
 * them all, and the request then loses its selector. */
sf_status sf_workspaces_each(sf_reconcile *rc, sf_request *request,
                             sf_status (*visit)(const sf_object *workspace, void *user),
                             void *user);

#endif
