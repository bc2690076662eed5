/* Running a program to its end, on the calling thread. Safe on any thread.
 *
 * No shell is involved. The program gets descriptors 0 to 2, default signals and a process group
 * of its own, and nothing in that group outlives the call, or this process however it dies. */
#ifndef SF_BASE_PROCESS_H
#define SF_BASE_PROCESS_H

#include "base/buf.h"
#include "base/error.h"

#include <sys/types.h>

struct sf_process {
    const char *const *argv; /* ends with NULL; a name without a slash is looked up in our PATH */
    const char *const *env;  /* "NAME=value", ending with NULL; NULL passes on our own */
    const char *directory;   /* NULL: our own */
    const void *input;       /* its stdin */
    size_t input_size;

    /* Stdout is appended to `output`, and more than `max_output` bytes stop the program. Without
     * `output` it is discarded. */
    struct sf_buf *output;
    size_t max_output;
    /* Gets each line of stderr, without its end. A very long line comes in parts. */
    void (*on_stderr)(const char *line, void *user);
    /* The same for stdout, in place of `output`. A line may have `max_output` bytes. */
    void (*on_stdout)(const char *line, void *user);
    /* Called once the program has started, and then several times a second. */
    void (*on_tick)(pid_t pid, void *user);

    /* At the timeout, or once `cancel_fd` is readable, the group gets one SIGINT. */
    int64_t timeout_ms; /* 0: none */
    int cancel_fd;      /* 0: none */
    /* Optional, and asked several times a second. True counts as `cancel_fd` does. */
    bool (*is_cancelled)(void *user);
    int64_t patience_ms; /* from that SIGINT to SIGKILL; default 2 s */
    /* How much longer the group may live, asked several times a second. It is killed just before
     * the last answer runs out, even if this process is frozen by then. NULL: no limit. */
    int64_t (*grace_ms)(void *user);

    void *user;

    /* Optional. Runs in the new process just before the program, so it may make async-signal-safe
     * calls only. False, with errno set, fails the start. */
    bool (*confine)(void *confinement);
    void *confinement;
};

struct sf_process_result {
    int exit_code;          /* -1 unless it exited by itself */
    int signal;             /* the signal that ended it, or 0 */
    int64_t cpu_ms;         /* its own, and that of the descendants that it waited for */
    char stderr_tail[2048]; /* the end of its stderr */
};

/* SF_OK if the program exited with 0 and was not stopped. Otherwise:
 *   SF_ESERVER     it exited with another status or crashed; the message does not quote stderr
 *   SF_ENOTFOUND   there is no such program
 *   SF_ETIMEOUT, SF_ECANCELLED (also when the grace ran out), SF_ETOOLARGE   we stopped it
 *   SF_ESYSTEM     it could not be started
 * `result` may be NULL. */
sf_status sf_process_run(const struct sf_process *process, struct sf_process_result *result,
                         struct sf_error *err);

#endif
