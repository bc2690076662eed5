/* What the files of a run share: run.c orders the steps, run_state.c finds the state that the tool
 * may work on, and run_change.c applies a plan. */
#ifndef SF_WORKSPACE_RUN_STEPS_H
#define SF_WORKSPACE_RUN_STEPS_H

#include "workspace/run.h"
#include "workspace/state/store.h"

struct sf_workspace_run {
    struct sf_run_order order;
    struct sf_failure *failure;
    struct sf_arena arena;
    struct sf_run_record record;

    struct sf_store store;
    struct sf_history history; /* as it was before this run */
    enum sf_phase phase;
    bool must_close; /* the stored manifest may have this run as its attempt */

    struct sf_ticket ticket;
    int64_t peak_memory_bytes;
    int64_t shown_its_size_ms; /* when an apply has run long enough for that; SF_NEVER before */
    struct sf_executor *executor;
    struct sf_layout layout;
    sf_value state; /* the state file, as last seen */
};

/* ---- run_state.c ---- */

/* Opens the store, and fails unless its manifest lets a run begin. */
sf_status sf_run_open_state(struct sf_workspace_run *run);
/* Initialises the module, and fails unless the state that it finds is this Workspace's latest. */
sf_status sf_run_bind_state(struct sf_workspace_run *run);
sf_status sf_run_commit(struct sf_workspace_run *run);

/* ---- run_change.c ---- */

/* Applies the last plan and waits for its state to be saved. Afterwards the store is out of date.
 */
sf_status sf_run_change(struct sf_workspace_run *run, const struct sf_plan *plan);

#endif
