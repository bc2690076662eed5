/* The CRD of Crossplane's Workspaces. It belongs to the provider's package, so uninstalling that
 * deletes the CRD, and Kubernetes then deletes every Workspace. Nobody meant a destroy by that. */
#ifndef SF_WORKSPACE_CROSSPLANE_DEFINITION_H
#define SF_WORKSPACE_CROSSPLANE_DEFINITION_H

#include "workspace/api.h"
#include "workspace/failure.h"

#define SF_DEFINITION_GROUP "apiextensions.k8s.io"
#define SF_DEFINITION_RESOURCE "customresourcedefinitions"

/* Reads it from the server. */
sf_status sf_definition_get(sf_reconcile *rc, const struct sf_workspace_api *api,
                            const sf_object **definition);
/* Before a destroy. Fails if the CRD is being deleted, or if that cannot be ruled out. Our own API
 * always passes. */
sf_status sf_definition_check_stays(sf_reconcile *rc, const struct sf_workspace_api *api,
                                    struct sf_failure *failure);

#endif
