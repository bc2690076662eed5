#include "shard/owner/handoff.h"

#include "base/duration.h"

enum {
    FIRST_RETRY_MS = 20,
    LAST_RETRY_MS = 3000,
};

bool sf_resource_gate_begin_read(struct sf_resource_gate *gate)
{
    if (gate->standing != SF_WORKING || gate->reads_finished < gate->reads_begun ||
        gate->read_wanted <= gate->reads_begun)
        return false;
    gate->reads_begun++;
    return true;
}

bool sf_resource_gate_finish_read(struct sf_resource_gate *gate)
{
    return ++gate->reads_finished == gate->read_for_all;
}

static uint64_t want_next_read(struct sf_resource_gate *gate)
{
    gate->read_wanted = gate->reads_begun + 1;
    return gate->read_wanted;
}

/* An object that was created here has no children yet, and must not cost a read. */
static bool may_have_arrived(const struct sf_resource_gate *gate,
                             const struct sf_handoff_news *news)
{
    if (!news->before)
        return news->listed || news->moved;
    /* It may have left and come back unseen, but only while another replica held the Lease or
     * after we saw the drain label. */
    return news->before->drain[0] || (news->listed && gate->standing == SF_CATCHING_UP);
}

static void note_arrival(struct sf_handoff *handoff, struct sf_resource_gate *gate)
{
    /* A standby's caches will all be confirmed when it wins. A winner's are confirmed in no
     * particular order, so what it learns meanwhile needs one more read. */
    if (gate->standing == SF_CATCHING_UP)
        gate->read_for_all = want_next_read(gate);
    else if (gate->standing == SF_WORKING)
        *handoff = (struct sf_handoff){SF_HANDOFF_ARRIVING, .read = want_next_read(gate)};
}

void sf_handoff_observe(struct sf_handoff *handoff, struct sf_resource_gate *gate,
                        const struct sf_handoff_news *news, int64_t now_ms)
{
    bool unchanged = news->before && news->after && sf_marks_equal(news->before, news->after);
    if (news->after && news->after->drain[0]) {
        if (!unchanged)
            *handoff = (struct sf_handoff){SF_HANDOFF_WAITING, .since_ms = now_ms};
        return;
    }
    if (!news->after || handoff->state != SF_HANDOFF_ARRIVING)
        *handoff = (struct sf_handoff){0};
    /* With no children the read is free, and a gate that opens is not debounced. */
    if (news->after && (gate->has_children || news->moved) && may_have_arrived(gate, news))
        note_arrival(handoff, gate);
}

enum sf_handoff_action sf_handoff_step(struct sf_handoff *handoff,
                                       const struct sf_resource_gate *gate, bool busy,
                                       int64_t now_ms)
{
    if (handoff->state == SF_HANDOFF_ARRIVING && handoff->read <= gate->reads_finished) {
        handoff->state = SF_HANDOFF_NONE;
        return SF_HANDOFF_OPEN;
    }
    if (handoff->state == SF_HANDOFF_MOVING && gate->standing != SF_WORKING)
        handoff->state = SF_HANDOFF_WAITING; /* the Lease's next holder picks it up */
    if (handoff->state != SF_HANDOFF_WAITING || gate->standing != SF_WORKING || busy)
        return SF_HANDOFF_IDLE;
    if (now_ms < handoff->retry_ms)
        return SF_HANDOFF_SLEEP;
    handoff->state = SF_HANDOFF_MOVING;
    return SF_HANDOFF_MOVE;
}

void sf_handoff_moved(struct sf_handoff *handoff, bool succeeded, int64_t now_ms)
{
    /* Only the cache ends a handoff. Should it still show this one long after a success, moving
     * again is harmless. */
    handoff->state = SF_HANDOFF_WAITING;
    handoff->retry_ms =
        now_ms + (succeeded ? LAST_RETRY_MS
                            : sf_backoff_ms(FIRST_RETRY_MS, LAST_RETRY_MS, handoff->failures++));
}

bool sf_handoff_gate(const struct sf_handoff *handoff, const struct sf_resource_gate *gate,
                     const struct sf_marks *marks)
{
    return !marks->drain[0] && gate->read_for_all <= gate->reads_finished &&
           (!handoff || handoff->state == SF_HANDOFF_NONE);
}
