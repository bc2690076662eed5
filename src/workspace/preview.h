/* What a Workspace's next run would do. A preview takes a run's steps as far as its plan, with the
 * same checks of the state, and writes nothing: no status, no Secret, no lock, and no workspace of
 * the tool's. So it may go on beside whoever works on the Workspace. */
#ifndef SF_WORKSPACE_PREVIEW_H
#define SF_WORKSPACE_PREVIEW_H

#include "workspace/run.h"
#include "workspace/state/store.h"

/* Set the first five, and leave the rest zeroed. */
struct sf_preview {
    const struct sf_run_settings *settings;
    sf_reconcile *rc;
    const sf_object *workspace;
    int64_t timeout_ms; /* unless the Workspace has its own */
    /* Settings, as NAME=VALUE, for a kubernetes backend that asks for the identity of a pod. */
    struct sf_strings outside_pod;
    _Atomic bool is_cancelled;

    /* Results, as far as it got. */
    struct sf_workspace_spec spec;
    struct sf_inputs inputs;
    struct sf_layout layout;
    struct sf_binding found;
    struct sf_plan plan;
    struct sf_failure failure;

    /* Private. */
    struct sf_arena arena;
    struct sf_store store;
    struct sf_history history;
    struct sf_ticket ticket;
    struct sf_workdir *workdir;
    struct sf_executor *executor;
};

/* Reads all that it needs from the API server. */
sf_status sf_preview_read(struct sf_preview *preview);
/* Then runs the tool. This makes no call to the API server, and may be on another thread. */
sf_status sf_preview_plan(struct sf_preview *preview);
/* Close it whatever the outcome. */
void sf_preview_close(struct sf_preview *preview);

#endif
