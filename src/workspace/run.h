/* One run of a Workspace. It takes the four parts through their steps:
 *
 *   spec.h                what is wanted
 *   state/store.h         the state and its manifest, in Secrets
 *   state/phases.h        what may happen next, given the manifest
 *   executor/executor.h   the tool
 *
 * and edits the status with what it learns, except for the conditions Ready and Synced. */
#ifndef SF_WORKSPACE_RUN_H
#define SF_WORKSPACE_RUN_H

#include "workspace/admission.h"
#include "workspace/crossplane/provider.h"
#include "workspace/executor/executor.h"
#include "workspace/isolation.h"
#include "workspace/metrics.h"
#include "workspace/state/saver.h"

/* What the runs of one controller share. */
struct sf_run_settings {
    struct sf_executor_settings executor;
    struct sf_isolation isolation;
    struct sf_run_admission *admission;
    sf_controller *controller;
    struct sf_savers *savers;
    struct sf_workspace_metrics *metrics;
    struct sf_provider_lookout *provider;
    struct sf_pods *pods; /* NULL inside a pod */
    bool is_borrowed;     /* `admission` and the executor's directories are another controller's */
    const char *state_namespace; /* for cluster-scoped Workspaces; NULL: the process's own */
    bool trusts_configs;
    bool *served; /* for each of sf_workspace_apis; shared by the process's controllers */
    const char *journal_directory;
    const char *host;
    const char *process; /* differs from every other's */
};

struct sf_run_order {
    const struct sf_run_settings *settings;
    sf_reconcile *rc;
    const sf_object *workspace;
    const struct sf_workspace_spec *spec;
    const char *digest;       /* of the Workspace; see schedule.h */
    struct sf_inputs *inputs; /* NULL has the run read them, if it turns out to need them */
    struct sf_workdir *workdir;
    int64_t timeout_ms;
    bool is_sandboxed;
    bool is_check;   /* nothing but the time asks for it */
    bool has_rested; /* Synced says that it waits or is stopped, which an apply makes untrue */

    /* Only inside a pod; see pod/pods.h. */
    struct sf_courier *courier;
    const char *run_id;
};

/* Applies the spec or, if the Workspace is being deleted, destroys its resources. A plan that may
 * not be applied is left in status.plan, and the run fails with SF_AWAITING_APPROVAL or SF_DRIFTED.
 */
sf_status sf_run_workspace(const struct sf_run_order *order, struct sf_failure *failure);

sf_status sf_refuse_as_paused(struct sf_failure *failure);

#endif
