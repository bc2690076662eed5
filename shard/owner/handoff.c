#include "shard/owner/handoff.h"

#include "base/duration.h"

enum {
    FIRST_RETRY_MS = 20,
    LAST_RETRY_MS = 3000,
    FIRST_REFUSED_RETRY_MS = 250,
    MAX_REFUSALS = 4,
    /* Times the patience, for one that was given up and whose drain label could not be removed. */
    REQUEUE_FACTOR = 4,
};

struct sf_handoff sf_handoff_begin(bool ours, int64_t now_ms)
{
    return (struct sf_handoff){ours ? SF_HANDOFF_QUEUED : SF_HANDOFF_PAUSED, .exclusive = ours,
                               .since_ms = now_ms, .give_up_ms = SF_NEVER, .quiet_ms = SF_NEVER};
}

void sf_handoff_disown(struct sf_handoff *handoff)
{
    if (handoff->state != SF_HANDOFF_NONE)
        *handoff = sf_handoff_begin(false, handoff->since_ms);
}

bool sf_handoff_allows_work(const struct sf_handoff *handoff)
{
    return handoff->state <= SF_HANDOFF_QUEUED || handoff->declined;
}

/* However late its writes land, they leave the object here. So it stays exclusive. */
static void decline_again(struct sf_handoff *handoff, const struct sf_move_outcome *outcome,
                          int64_t patience_ms, int64_t now_ms)
{
    handoff->state = SF_HANDOFF_QUEUED;
    handoff->retry_ms =
        now_ms + (outcome->step == SF_MOVE_DONE
                      ? LAST_RETRY_MS
                      : sf_backoff_ms(FIRST_RETRY_MS, patience_ms, handoff->failures++));
}

static void note_failure(struct sf_handoff *handoff, bool refused, int64_t patience_ms,
                         int64_t now_ms)
{
    handoff->give_up_ms = sf_min(handoff->give_up_ms, now_ms + patience_ms);
    handoff->refusals += refused;
    bool hopeless = handoff->refusals >= MAX_REFUSALS || now_ms >= handoff->give_up_ms;
    int64_t delay_ms =
        sf_backoff_ms(FIRST_RETRY_MS, hopeless ? patience_ms : LAST_RETRY_MS, handoff->failures++);
    if (refused)
        delay_ms = sf_backoff_ms(FIRST_REFUSED_RETRY_MS, patience_ms, handoff->refusals - 1);
    /* With both ways barred they are tried in turn, as either may open first. */
    handoff->giving_up = hopeless && !handoff->giving_up;
    handoff->retry_ms = handoff->giving_up ? now_ms : now_ms + delay_ms;
}

void sf_handoff_moved(struct sf_handoff *handoff, const struct sf_move_outcome *outcome,
                      int64_t patience_ms, int64_t now_ms)
{
    if (handoff->declined) {
        decline_again(handoff, outcome, patience_ms, now_ms);
        return;
    }
    handoff->state = SF_HANDOFF_PAUSED;
    handoff->may_decline = false;
    handoff->exclusive = handoff->exclusive && !outcome->may_land_later;
    if (outcome->may_land_later || handoff->quiet_ms == SF_NEVER)
        handoff->quiet_ms = now_ms + patience_ms;
    handoff->moved_children = handoff->moved_children || outcome->moved_children;
    switch (outcome->step) {
    case SF_MOVE_DONE:
        /* Only the cache ends a handoff. Should it still show this one long after, moving again is
         * harmless. */
        handoff->exclusive = false;
        handoff->retry_ms = now_ms + LAST_RETRY_MS;
        break;
    case SF_MOVE_RESTORED:
        *handoff = sf_handoff_begin(handoff->exclusive, handoff->since_ms);
        handoff->retry_ms = handoff->exclusive ? now_ms + REQUEUE_FACTOR * patience_ms : now_ms;
        break;
    case SF_MOVE_BLOCKED: /* the child's own handoff ends, or is given up */
        handoff->retry_ms =
            now_ms + sf_backoff_ms(FIRST_RETRY_MS, LAST_RETRY_MS, handoff->failures++);
        break;
    default:
        note_failure(handoff, outcome->step == SF_MOVE_REFUSED, patience_ms, now_ms);
    }
}
