/* The controller that applies Workspaces with OpenTofu or Terraform. */
#ifndef SF_WORKSPACE_WORKSPACE_H
#define SF_WORKSPACE_WORKSPACE_H

#include <shardfleet/controller.h>

#define SF_WORKSPACE_API_VERSION "shardfleet.io/v1alpha1"
#define SF_WORKSPACE_RESOURCE "workspaces"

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
};

struct sf_workspaces;

/* Adds the controller. The options are copied. Free the result after sf_main() has returned. */
struct sf_workspaces *sf_workspaces_add(sf_manager *manager,
                                        const struct sf_workspace_options *options);
/* Accepts NULL. */
void sf_workspaces_free(struct sf_workspaces *workspaces);

#endif
