/* What a stream of lists and watches does next, whatever became of its last step. Pure.
 * A zeroed sf_recovery is at its first list. */
#ifndef SF_KUBE_RECOVERY_H
#define SF_KUBE_RECOVERY_H

#include <shardfleet/common.h>

enum sf_stream_step {
    SF_STEP_LIST,
    /* Ask for the server's version. One restored from a backup accepts a watch from the future
     * and stays silent, so this precedes every watch that follows a failure. */
    SF_STEP_CHECK,
    SF_STEP_WATCH,
};

struct sf_recovery {
    enum sf_stream_step step;
    bool unpaged; /* list in one request, since a continue token expired */
    unsigned failures;
};

struct sf_step_outcome {
    /* SF_OK for a watch that closed cleanly; SF_EGONE whenever the cache cannot be resumed. */
    sf_status status;
    int64_t retry_after_ms;
    int64_t lasted_ms;
    bool progressed; /* a watch delivered something new */
};

/* False for a watch that ended, or is still open, with too little to show that watching works. */
bool sf_recovery_watch_held_up(const struct sf_step_outcome *outcome);

/* Moves to the next step, and returns how long to wait before it. */
int64_t sf_recovery_next(struct sf_recovery *recovery, const struct sf_step_outcome *outcome,
                         uint64_t random);

/* From 0.8 s to 30 s, with jitter. */
int64_t sf_recovery_backoff_ms(unsigned earlier_failures, int64_t retry_after_ms, uint64_t random);

struct sf_watch_timeouts {
    int server_s;        /* for timeoutSeconds */
    int64_t deadline_ms; /* our own, since a dead connection looks like a quiet one */
};
struct sf_watch_timeouts sf_recovery_watch_timeouts(uint64_t random);

#endif
