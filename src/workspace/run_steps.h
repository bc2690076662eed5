/* What the files of a run share: run.c orders the steps, run_state.c finds the state that the tool
 * may work on, run_approval.c decides whether a plan is applied, run_change.c applies it, and
 * run_trace.c shows all that to people. */
#ifndef SF_WORKSPACE_RUN_STEPS_H
#define SF_WORKSPACE_RUN_STEPS_H

#include "workspace/approval.h"
#include "workspace/pod/courier.h"
#include "workspace/run.h"
#include "workspace/state/run_log.h"
#include "workspace/state/store.h"

struct sf_run_trace {
    struct sf_recent_run entry;
    struct sf_run_log *log;
    bool is_shown;     /* in the status */
    bool is_stored;    /* its log is being written */
    bool is_cancelled; /* by a person */
    bool has_applied;  /* or has tried to, so there is nothing left to cancel */
    int64_t next_look_ms;
};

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
    int64_t measured_bytes, peak_memory_bytes; /* the second is rounded up */
    int64_t shown_its_size_ms; /* when an apply has run long enough for that; SF_NEVER before */
    struct sf_executor *executor;
    struct sf_layout layout;
    sf_value state; /* the state file, as last seen */

    const char *salt;
    struct sf_run_trace trace;
    struct sf_failure waiting; /* has a reason if the plan may not be applied */
    sf_value waiting_plan;     /* then, status.plan */
};

/* ---- run.c ---- */

/* Before resources change, the server itself is asked, since the cache may be behind. */
sf_status sf_run_check_still_wanted(struct sf_workspace_run *run, const struct sf_plan *plan);

/* ---- run_state.c ---- */

/* Opens the store, and fails unless its manifest lets a run begin. */
sf_status sf_run_open_state(struct sf_workspace_run *run);
/* Initialises the module, and fails unless the state that it finds is this Workspace's latest. */
sf_status sf_run_bind_state(struct sf_workspace_run *run);
sf_status sf_run_commit(struct sf_workspace_run *run);

/* Of the Workspace and its inputs. It tells of secrets, so it is not for the status. */
const char *sf_run_digest_of_work(struct sf_workspace_run *run);
/* Something that only readers of the state know, for digests that others see. NULL until the
 * manifest has been stored. */
const char *sf_run_salt(struct sf_workspace_run *run);

/* ---- run_approval.c ---- */

/* Keeps the plan for people to read, and sets `waiting` if it may not be applied. */
sf_status sf_run_weigh_plan(struct sf_workspace_run *run, struct sf_plan *plan);
/* As in "1 to add, 0 to change, 0 to destroy". */
const char *sf_run_describe_plan(struct sf_workspace_run *run, const struct sf_plan *plan);

/* ---- run_trace.c ---- */

/* Corrects the result of a run whose end nobody saw, from the manifest. */
void sf_run_review_earlier(struct sf_workspace_run *run);
/* Fails if the last run was cancelled or used up the retries, and nothing has changed since. */
sf_status sf_run_check_stopped(struct sf_workspace_run *run);
/* Writes the status and the Events so far. */
sf_status sf_run_flush(struct sf_workspace_run *run);
/* Notes a phase in the log and, if the run is shown, writes it to the status. */
sf_status sf_run_enter(struct sf_workspace_run *run, const char *phase);
/* For the executor, whose `user` is the run. */
void sf_run_say(const char *line, void *user);
bool sf_run_is_cancelled(void *user);
/* What people have asked of the run: as last heard, or by that version of its Workspace. */
struct sf_steering sf_run_steering(const struct sf_workspace_run *run);
struct sf_steering sf_run_steering_of(const struct sf_workspace_run *run, const sf_object *latest);
void sf_run_notice_cancel(struct sf_workspace_run *run, struct sf_steering steering);
/* Records the outcome. A failure that ends the retries gets a reason that says so. */
sf_status sf_run_end_trace(struct sf_workspace_run *run, sf_status status);

/* ---- run_change.c ---- */

/* Applies the last plan and waits for its state to be saved. Afterwards the store is out of date.
 */
sf_status sf_run_change(struct sf_workspace_run *run, const struct sf_plan *plan);

#endif
