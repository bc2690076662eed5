/* When the wrapped command runs, and when objects move. Never both: nobody outside the command can
 * see a reconcile end, but a process's end is plain. Pure; supervisor.c does the I/O.
 *
 *          it leads         its writes have ended     the batch has ended
 *   OFF -----------> SETTLING ---------------> MOVING ---------------> RUNNING
 *    ^                  ^                         |                       | handoffs wait,
 *    |                  +----- it has exited -----|------ STOPPING <------+ or it must stop
 *    +--------- it leads no more -----------------+
 */
#ifndef SF_SHARD_WRAP_CYCLE_H
#define SF_SHARD_WRAP_CYCLE_H

#include "base/duration.h"

enum sf_cycle_state {
    SF_CYCLE_OFF,
    SF_CYCLE_SETTLING,
    SF_CYCLE_MOVING,
    SF_CYCLE_RUNNING,
    SF_CYCLE_STOPPING,
};

/* What the replica is entitled to. */
enum sf_mandate {
    SF_MANDATE_NONE,
    SF_MANDATE_FINISH, /* stop the command gracefully, and make the moves that wait */
    SF_MANDATE_MOVE,   /* it leads, but the command may not run */
    SF_MANDATE_RUN,
};

/* The shard's handoffs, in both directions. */
struct sf_backlog {
    size_t unfinished; /* in the batch; the command must not see these half done */
    size_t waiting;    /* for a batch; the two times are when they were first seen */
    int64_t first_ms, last_ms;
};

struct sf_cycle_facts {
    enum sf_mandate mandate;
    bool alive;        /* the command, or any descendant */
    bool idle;         /* it has just been seen to be, or there is no way to see */
    int64_t settle_ms; /* from when none of its writes can still land */
    struct sf_backlog backlog;
};

enum sf_cycle_action {
    SF_CYCLE_WAIT,
    SF_CYCLE_START,
    SF_CYCLE_STOP, /* signal it to, for `cause` */
    SF_CYCLE_KILL,
};

enum sf_stop_cause {
    SF_STOP_IDLE,     /* handoffs wait, and it is idle */
    SF_STOP_OVERDUE,  /* they have waited too long for that */
    SF_STOP_SHUTDOWN, /* SF_MANDATE_FINISH */
    SF_STOP_BARRED,   /* it may no longer run */
};

/* Plain data. Set the first two fields, and only read the rest. */
struct sf_cycle {
    int64_t graceful_ms;
    int64_t idle_wait_ms;

    enum sf_cycle_state state;
    int64_t entered_ms;
    enum sf_stop_cause cause;
    int64_t kill_ms;
    bool admits; /* while moving: the handoffs that wait join the batch */
    size_t unfinished;
    int64_t progressed_ms; /* when that last changed */
};

/* Step whenever a fact changes, and several times a second. */
enum sf_cycle_action sf_cycle_step(struct sf_cycle *cycle, const struct sf_cycle_facts *facts,
                                   int64_t now_ms);

#endif
