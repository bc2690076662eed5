/* spec.dependsOn: a Workspace is applied after those that it names, and destroyed before them.
 *
 * The others may be on any shard, so they are read from the API server, and a change to the one
 * that is waited for reconciles the Workspace again. */
#ifndef SF_WORKSPACE_DEPENDENCIES_H
#define SF_WORKSPACE_DEPENDENCIES_H

#include "workspace/failure.h"
#include "workspace/spec.h"

#define SF_WAITING_FOR_DEPENDENCY "WaitingForDependency"
#define SF_WAITING_FOR_DEPENDENT "WaitingForDependent"
#define SF_DEPENDENCY_CYCLE "DependencyCycle"

/* Fails with one of those reasons unless it is this Workspace's turn to be applied or, if it is
 * being deleted, destroyed. */
sf_status sf_dependencies_check(sf_reconcile *rc, const struct sf_workspace_spec *spec,
                                struct sf_failure *failure);

#endif
