/* The controller that applies Workspaces with OpenTofu or Terraform. */
#ifndef SF_WORKSPACE_WORKSPACE_H
#define SF_WORKSPACE_WORKSPACE_H

#include "workspace/api.h"
#include "workspace/isolation.h"

#include <shardfleet/controller.h>

/* Zero means the default throughout. */
struct sf_workspace_options {
    /* Only the name (default "workspace") and the fields from `concurrency` on are read.
     * `resync_period_ms` is the time between drift checks (10m) and `timeout_ms` the limit on a
     * run (20m); a Workspace can set its own of both. */
    sf_controller_options tuning;
    const char *binary;          /* default: tofu if it is in PATH, else terraform */
    const char *const *pass_env; /* names of our own variables that runs get too */
    size_t pass_env_count;
    int64_t memory_limit_bytes; /* for the process and its runs; default: its cgroup's */
    sf_value runner; /* that section of the config file, with `binary`; set, each run is a pod */
    struct sf_isolation isolation;

    const struct sf_workspace_api *api; /* default: ours */
    const char *state_namespace;        /* of cluster-scoped Workspaces; default: the process's */
    const char *provider_namespace;     /* where Crossplane's provider may run; default: anywhere */
    bool
        trusts_configs; /* a namespaced ProviderConfig may read the shard's environment and files */
};

/* The limit on a run of a Workspace that sets none. */
int64_t sf_workspace_timeout_ms(const struct sf_workspace_options *options);

struct sf_workspaces;

/* Adds the controller for one API. The options are copied. `earlier` is the result of the last
 * call, or NULL, and becomes part of this one. Free the last result after sf_main() has returned.
 */
struct sf_workspaces *sf_workspaces_add(sf_manager *manager,
                                        const struct sf_workspace_options *options,
                                        struct sf_workspaces *earlier);
/* Accepts NULL. */
void sf_workspaces_free(struct sf_workspaces *workspaces);

#endif
