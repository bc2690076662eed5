/* Runs a command as the work of one shard: only while the shard leads, behind the API proxy, and
 * never while objects move. It serves one set of kinds. For the main loop only. */
#ifndef SF_SHARD_WRAP_SUPERVISOR_H
#define SF_SHARD_WRAP_SUPERVISOR_H

#include "shard/replica/seat.h"
#include "shard/wrap/command.h"
#include "shard/wrap/holdings.h"
#include "shard/wrap/wrap_flags.h"

struct sf_supervisor;

/* What it points to outlives the supervisor. */
struct sf_supervisor_options {
    const struct sf_wrap_settings *settings;
    const struct sf_runtime *runtime;
    struct sf_kube *kube;
    struct sf_budget *budget; /* for the command's requests; may be NULL */
    const struct sf_seat *seat;
    struct sf_holdings *holdings; /* whose caches have not started */
    struct sf_wrapped_command *command;
    struct sf_monitor *monitor;

    /* The command has ended. `restarts`: it was stopped, and is to be run again. */
    void (*command_ended)(void *user, struct sf_command_end end, bool restarts);
    /* A mistake that only a person can mend. */
    void (*failed)(void *user, const struct sf_error *err);
    /* It has been stopped, the command has ended, and the Lease is released. */
    void (*ended)(void *user);
    void *user;
};

/* Starts contending. It never calls back from inside this call. */
sf_status sf_supervisor_start(const struct sf_supervisor_options *options,
                              struct sf_supervisor **supervisor, struct sf_error *err);
/* Stops the command with that signal, makes the handoffs that wait, and releases the Lease. */
void sf_supervisor_stop(struct sf_supervisor *supervisor, int signal);
/* Not from one of its callbacks. Accepts NULL. */
void sf_supervisor_free(struct sf_supervisor *supervisor);

struct sf_owner *sf_supervisor_owner(const struct sf_supervisor *supervisor);
/* NULL once its caches have synced. */
const char *sf_supervisor_why_unready(const struct sf_supervisor *supervisor);

#endif
