#include "shard/owner/term.h"

/* What a shutdown gives cancelled work. The Lease is still being renewed, so it can be generous:
 * a tool that is killed before it has saved loses state. */
enum {
    TIME_TO_STOP_MS = 30 * 1000
};

struct sf_term sf_term_new(int64_t graceful_ms, int64_t patience_ms)
{
    return (struct sf_term){.graceful_ms = graceful_ms,
                            .patience_ms = patience_ms,
                            .cancel_ms = SF_NEVER,
                            .cutoff_ms = SF_NEVER,
                            .wake_ms = SF_NEVER};
}

bool sf_term_allows_work(const struct sf_term *term)
{
    return term->state >= SF_TERM_CONFIRMING && term->state <= SF_TERM_FINISHING;
}

static enum sf_term_action enter(struct sf_term *term, enum sf_term_state state,
                                 enum sf_term_action action)
{
    term->state = state;
    term->reclaiming = false;
    return action;
}

/* True from `due_ms` on. Until then, that is a time to wake. */
static bool has_come(struct sf_term *term, int64_t due_ms, int64_t now_ms)
{
    if (now_ms < due_ms)
        term->wake_ms = sf_min(term->wake_ms, due_ms);
    return now_ms >= due_ms;
}

static enum sf_term_action take_in(struct sf_term *term, enum sf_term_event event, int64_t now_ms)
{
    switch (event) {
    case SF_TERM_TICK:
        break;
    case SF_TERM_WON:
        if (term->state != SF_TERM_STANDBY && !term->reclaiming)
            break;
        /* The last leader may have written what our watches have not shown yet. */
        term->confirmations++;
        return enter(term, SF_TERM_CONFIRMING, SF_TERM_CONFIRM);
    case SF_TERM_CONFIRMED:
        if (--term->confirmations == 0 && term->state == SF_TERM_CONFIRMING)
            return enter(term, SF_TERM_LEADING, SF_TERM_START);
        break;
    case SF_TERM_LOST:
        if (term->state <= SF_TERM_FINISHING)
            return enter(term, SF_TERM_ABORTING, SF_TERM_ABANDON);
        break;
    case SF_TERM_RELEASED:
        term->state = SF_TERM_RESTING;
        break;
    case SF_TERM_STOP:
        term->cancel_ms = term->stopping ? now_ms : now_ms + term->graceful_ms;
        term->stopping = true;
        if (term->reclaiming)
            return enter(term, SF_TERM_FINISHING, SF_TERM_MAKE_WAY);
        break;
    }
    return SF_TERM_WAIT;
}

static enum sf_term_action go_on_finishing(struct sf_term *term, const struct sf_term_facts *facts,
                                           int64_t now_ms)
{
    if (facts->work == SF_WORK_IDLE)
        return enter(term, SF_TERM_RELEASING, SF_TERM_RELEASE);
    if (!term->stopping && !term->blind && !term->reclaiming) {
        term->reclaiming = true;
        return SF_TERM_RECLAIM;
    }
    if (term->cutoff_ms == SF_NEVER && has_come(term, term->cancel_ms, now_ms)) {
        term->cutoff_ms = now_ms + TIME_TO_STOP_MS;
        return SF_TERM_CANCEL;
    }
    if (!has_come(term, term->cutoff_ms, now_ms))
        return SF_TERM_WAIT;
    return facts->work == SF_WORK_RUNNING ? SF_TERM_EXIT
                                          : enter(term, SF_TERM_ABORTING, SF_TERM_ABANDON);
}

static enum sf_term_action move_on(struct sf_term *term, const struct sf_term_facts *facts,
                                   int64_t now_ms)
{
    bool leaving = term->stopping || term->blind;
    bool idle = facts->work == SF_WORK_IDLE;
    switch (term->state) {
    case SF_TERM_STANDBY:
    case SF_TERM_CONFIRMING:
    case SF_TERM_LEADING:
        if (!leaving)
            break;
        return idle ? enter(term, SF_TERM_RELEASING, SF_TERM_RELEASE)
                    : enter(term, SF_TERM_FINISHING, SF_TERM_MAKE_WAY);
    case SF_TERM_FINISHING:
        return go_on_finishing(term, facts, now_ms);
    case SF_TERM_ABORTING:
        if (idle)
            return leaving ? enter(term, SF_TERM_RELEASING, SF_TERM_RELEASE)
                           : enter(term, SF_TERM_STANDBY, SF_TERM_CONTEND);
        if (has_come(term, sf_min(facts->lease_safe_until_ms, term->cutoff_ms), now_ms))
            return SF_TERM_EXIT;
        break;
    case SF_TERM_RESTING:
        if (term->stopping)
            return enter(term, SF_TERM_CLOSED, SF_TERM_END);
        if (!term->blind)
            return enter(term, SF_TERM_STANDBY, SF_TERM_CONTEND);
        break;
    case SF_TERM_RELEASING:
    case SF_TERM_CLOSED:
        break;
    }
    return SF_TERM_WAIT;
}

enum sf_term_action sf_term_step(struct sf_term *term, enum sf_term_event event,
                                 const struct sf_term_facts *facts, int64_t now_ms)
{
    term->wake_ms = SF_NEVER;
    term->blind = has_come(term, facts->failing_since_ms + term->patience_ms, now_ms);
    enum sf_term_action action = take_in(term, event, now_ms);
    return action != SF_TERM_WAIT ? action : move_on(term, facts, now_ms);
}
