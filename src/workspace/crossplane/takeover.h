/* What a run does so that it can follow Crossplane's provider, and be followed by it. For our own
 * kind each of these does nothing. */
#ifndef SF_WORKSPACE_CROSSPLANE_TAKEOVER_H
#define SF_WORKSPACE_CROSSPLANE_TAKEOVER_H

#include "workspace/executor/executor.h"

#include <shardfleet/controller.h>

/* Gives a controller the provider's finalizer, and room for our status beside the provider's. */
void sf_takeover_adapt(sf_controller_options *options);
/* The verdict while the provider runs. The status is left to it. */
sf_result sf_takeover_wait(sf_reconcile *rc, const struct sf_failure *failure);
/* Records that the provider has applied the Workspace, before our conditions cover the signs. */
void sf_takeover_note(sf_reconcile *rc, const struct sf_workspace_spec *spec);

/* The provider leaves the namespace out of a name in a shared backend, and we do not. Fails if
 * there is a state under its choice, which may or may not be this Workspace's. */
sf_status sf_takeover_check_namesake(struct sf_executor *executor,
                                     const struct sf_workspace_spec *spec,
                                     const struct sf_history *history,
                                     const struct sf_binding *chosen, struct sf_failure *failure);
/* Writes the tool's workspace where the provider would look for it, as the external name. */
void sf_takeover_record_name(sf_reconcile *rc, const sf_object *workspace,
                             struct sf_binding *found);
/* Records the commit that `remotePullPolicy: IfNotPresent` stays with. It may be NULL. */
void sf_takeover_record_commit(sf_reconcile *rc, const struct sf_workspace_spec *spec,
                               const char *commit);
/* After a destroy, removes the tool's workspace from the module's own backend, as the provider
 * does. A failure, which the executor leaves in `failure`, is only reported. */
void sf_takeover_delete_workspace(sf_reconcile *rc, struct sf_executor *executor,
                                  const struct sf_workspace_spec *spec,
                                  const struct sf_binding *binding,
                                  const struct sf_failure *failure);

/* Whether managementPolicies let a plan be applied. Without Update that is only until the first
 * apply has succeeded. */
bool sf_policies_allow_apply(sf_reconcile *rc, const struct sf_workspace_spec *spec,
                             const struct sf_history *history);

#endif
