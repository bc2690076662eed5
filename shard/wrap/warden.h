/* The warden is the wrapped command's parent: a process of its own, so that it can kill the command
 * and all its descendants when the supervisor has died, or is frozen past a deadline. command.c is
 * the other end of these messages. */
#ifndef SF_SHARD_WRAP_WARDEN_H
#define SF_SHARD_WRAP_WARDEN_H

#include <stdint.h>

struct sf_warden_order {
    enum {
        SF_WARDEN_START,  /* with `deadline_ms` */
        SF_WARDEN_EXTEND, /* to `deadline_ms` */
        SF_WARDEN_SIGNAL,
    } type;
    int signal;
    int64_t deadline_ms; /* by sf_now_ms() */
};

/* One for each start, once the command and every descendant are gone. */
struct sf_command_end {
    enum {
        SF_COMMAND_EXITED,    /* `number` is its status, or 128 plus the signal that ended it */
        SF_COMMAND_OVERDUE,   /* it was killed at the deadline */
        SF_COMMAND_UNSTARTED, /* `number` is the errno */
        SF_COMMAND_UNGUARDED, /* the warden itself was killed */
    } how;
    int number;
};

/* Takes orders from `lifeline` until that closes. Each start reads the command's environment, as
 * strings that end in NUL, from the file `environment`. Every signal must be blocked. */
_Noreturn void sf_warden_run(char *const *argv, int lifeline, int environment);

/* Kills and reaps every descendant of the calling process, which must be a subreaper. */
void sf_kill_descendants(void);

#endif
