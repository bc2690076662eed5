#include "kube/recovery.h"

#include "base/duration.h"

enum {
    FIRST_BACKOFF_MS = 800,
    LONGEST_BACKOFF_MS = 20000, /* before up to half as much again of jitter */
    LONGEST_RETRY_AFTER_MS = 60000,
    SHORTEST_EMPTY_WATCH_MS = 1000,
    HEALTHY_WATCH_MS = 10000,
    /* Renewing a watch is one cheap request, and bounds how long a dead one goes unnoticed. */
    SHORTEST_WATCH_S = 30,
    WATCH_SPREAD_S = 10,
    WATCH_GRACE_S = 5,
};

int64_t sf_recovery_backoff_ms(unsigned earlier_failures, int64_t retry_after_ms, uint64_t random)
{
    int64_t base_ms = sf_backoff_ms(FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS, earlier_failures);
    int64_t jitter_ms = (int64_t)(random % (uint64_t)(base_ms / 2 + 1));
    return sf_max(base_ms, sf_min(retry_after_ms, LONGEST_RETRY_AFTER_MS)) + jitter_ms;
}

struct sf_watch_timeouts sf_recovery_watch_timeouts(uint64_t random)
{
    int server_s = SHORTEST_WATCH_S + (int)(random % (WATCH_SPREAD_S + 1));
    return (struct sf_watch_timeouts){server_s, (server_s + WATCH_GRACE_S) * 1000LL};
}

bool sf_recovery_watch_held_up(const struct sf_step_outcome *outcome)
{
    return outcome->progressed || outcome->lasted_ms >= SHORTEST_EMPTY_WATCH_MS;
}

int64_t sf_recovery_next(struct sf_recovery *recovery, const struct sf_step_outcome *outcome,
                         uint64_t random)
{
    bool watched = recovery->step == SF_STEP_WATCH;
    /* Only a watch that held up clears the record: a list may succeed for ever between watches
     * that fail at once. */
    if (watched && outcome->lasted_ms >= HEALTHY_WATCH_MS)
        recovery->failures = 0;

    bool cut_short = watched && !sf_recovery_watch_held_up(outcome);
    if (outcome->status == SF_OK && !cut_short) {
        recovery->step = SF_STEP_WATCH;
        recovery->unpaged = false;
        return 0;
    }

    bool gone = outcome->status == SF_EGONE;
    if (recovery->step == SF_STEP_LIST)
        recovery->unpaged |= gone;
    else if (gone || outcome->status == SF_ENOTINSTALLED)
        recovery->step = SF_STEP_LIST;
    else if (outcome->status != SF_ETHROTTLED)
        recovery->step = SF_STEP_CHECK;

    unsigned earlier_failures = recovery->failures++;
    if (gone && !earlier_failures)
        return 0;
    return sf_recovery_backoff_ms(earlier_failures, outcome->retry_after_ms, random);
}
