/* A run's log and its readable plan, in a Secret beside the state.
 *
 * The worker adds to it, and a background task writes it, so a slow API server never stalls the
 * worker while that looks after the tool. A log that cannot be written is lost, and fails nothing.
 */
#ifndef SF_WORKSPACE_RUN_LOG_H
#define SF_WORKSPACE_RUN_LOG_H

#include "base/arena.h"
#include "workspace/spec.h"
#include "workspace/state/secrets.h"

#include <shardfleet/controller.h>

enum {
    SF_MAX_LOG_SIZE = 128 * 1024,  /* its end is kept */
    SF_MAX_PLAN_SIZE = 512 * 1024, /* its start is kept */
};

struct sf_run_log;

struct sf_run_log *sf_run_log_new(void);
/* Adds one line, with the time. */
void sf_run_log_add(struct sf_run_log *log, const char *line);
void sf_run_log_set_plan(struct sf_run_log *log, const char *text);
/* Until this is called, nothing is written. Call it once at most. */
void sf_run_log_store(struct sf_run_log *log, sf_controller *controller,
                      const struct sf_workspace_spec *spec, const char *run_id);
/* Waits a short while for the last write, and lets go of the log. */
void sf_run_log_close(struct sf_run_log *log, sf_reconcile *rc);

struct sf_stored_log {
    bool exists;
    const char *log;
    size_t dropped;   /* bytes before the start of `log` */
    const char *plan; /* "" if there is none */
};

/* The strings belong to the arena. */
sf_status sf_run_log_read(const struct sf_secrets *secrets, const char *run_id,
                          struct sf_arena *arena, struct sf_stored_log *stored,
                          struct sf_error *err);
/* One that stays goes with its Workspace. */
void sf_run_log_delete(const struct sf_secrets *secrets, const char *run_id);

#endif
