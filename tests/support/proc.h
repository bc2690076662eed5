/* Processes that a test starts.
 *
 * Each leads a process group, and is killed if the thread that started it ends, as on a test's
 * timeout. One that the test has not reaped by its end goes through proc_stop(). A sanitizer's
 * report in any process's output fails the test, however the process ended. */
#ifndef SUPPORT_PROC_H
#define SUPPORT_PROC_H

#include <sys/types.h>

#include "support/harness.h"

/* A NULL-terminated list of strings: ARGV(binary_path("shardfleet"), "run"). */
#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The two lists, one after the other. Either may be NULL. */
const char *const *argv_join(const char *const *first, const char *const *second);

struct proc_options {
    const char *const *argv; /* argv[0] is looked up in PATH */
    const char *const *env;  /* changes to the environment: "NAME=value", or "NAME" to unset */
    const char *name;        /* heads its log when a test fails; default: argv[0] */
    const char *directory;   /* default: the runner's */
    const char *input;       /* default: none */
    bool any_exit;           /* not ours, so proc_stop() accepts any exit status */
};

struct proc;

/* Starts a process, with stdout and stderr going to one log. */
struct proc *proc_start(const struct proc_options *options);
#define START(...) proc_start(&(struct proc_options){.argv = ARGV(__VA_ARGS__)})

pid_t proc_pid(const struct proc *proc);
bool proc_running(struct proc *proc);
void proc_signal(struct proc *proc, int signal_number);

/* Waits for it to end. Returns its exit status, or 128 plus the signal that ended it. */
int proc_wait(struct proc *proc);

/* Sends SIGCONT and SIGTERM, waits, and fails the test unless it exits 0. */
void proc_stop(struct proc *proc);

/* Sends SIGKILL to the process alone, as a crash would end it, and waits. */
void proc_kill(struct proc *proc);

/* All that it has written so far. */
const char *proc_log(const struct proc *proc);
bool proc_logged(const struct proc *proc, const char *needle);
int proc_log_count(const struct proc *proc, const char *needle);

struct run_result {
    int status; /* as from proc_wait() */
    const char *out;
    const char *err;
};

/* Runs a command to its end, whatever its exit status. */
struct run_result proc_run(const struct proc_options *options);
#define RUN(...) proc_run(&(struct proc_options){.argv = ARGV(__VA_ARGS__)})

/* Runs a command that must exit 0, and returns its stdout. */
const char *proc_output(const struct proc_options *options);
#define RUN_OK(...) proc_output(&(struct proc_options){.argv = ARGV(__VA_ARGS__)})

/* Prints the end of each started process's log to stderr. */
void proc_show_logs(void);

#endif
