#include "workspace/crossplane/definition.h"

#include <stdio.h>

sf_status sf_definition_get(sf_reconcile *rc, const struct sf_workspace_api *api,
                            const sf_object **definition)
{
    char name[64];
    snprintf(name, sizeof name, SF_WORKSPACE_RESOURCE ".%s", api->group);
    sf_request request = {sizeof request, SF_GET, SF_DEFINITION_GROUP "/v1", SF_DEFINITION_RESOURCE,
                          .name = name};
    return sf_call(rc, &request, definition);
}

sf_status sf_definition_check_stays(sf_reconcile *rc, const struct sf_workspace_api *api,
                                    struct sf_failure *failure)
{
    if (!api->provider)
        return SF_OK;
    const sf_object *definition;
    sf_status status = sf_definition_get(rc, api, &definition);
    if (status != SF_OK)
        return sf_blame(failure, "SetupFailed",
                        sf_fail(&failure->err, status,
                                "cannot tell whether this Workspace is only going with its CRD: %s",
                                sf_last_error(rc)));
    if (!sf_is_deleting(definition))
        return SF_OK;
    return sf_refuse(failure, "DefinitionDeleted",
                     "the CRD %s is being deleted, as when %s is uninstalled, so nothing is "
                     "destroyed; save this manifest, let it go with %s, and apply it again once "
                     "the CRD is back",
                     sf_name(definition), api->provider,
                     api->is_namespaced ? "managementPolicies [Observe]" : "deletionPolicy Orphan");
}
