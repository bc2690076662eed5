/* Keeps a ProviderConfig of Crossplane's for as long as a Workspace names it. */
#ifndef SF_WORKSPACE_CROSSPLANE_IN_USE_H
#define SF_WORKSPACE_CROSSPLANE_IN_USE_H

#include "workspace/crossplane/provider.h"

#include <shardfleet/controller.h>

/* Adds a singleton controller for each of the API's kinds of config. Their names start with `name`.
 */
void sf_in_use_controllers_add(sf_manager *manager, const char *name,
                               const struct sf_workspace_api *api,
                               struct sf_provider_lookout *provider);

#endif
