#include "shard/wrap/cycle.h"

enum {
    /* Handoffs come in bursts, and one restart should serve a whole burst. */
    GATHER_QUIET_MS = 700,
    GATHER_MOST_MS = 5000,
    LINGER_MS = 250,
    /* A batch stops growing, and the command then gets a turn, however many more wait. */
    ADMIT_MS = 3000,
    LEAST_RUN_MS = 2000,
    /* Two shards' batches can wait for each other's, as when a child is being brought back. */
    STALL_MS = 2000,
    LAST_BATCH_MS = 10000,
    BARRED_GRACE_MS = 2000,
};

static void enter(struct sf_cycle *cycle, enum sf_cycle_state state, int64_t now_ms)
{
    cycle->state = state;
    cycle->entered_ms = now_ms;
    cycle->admits = state == SF_CYCLE_MOVING;
    cycle->unfinished = 0;
    cycle->progressed_ms = -SF_NEVER;
}

static enum sf_cycle_action stop(struct sf_cycle *cycle, enum sf_stop_cause cause, int64_t now_ms)
{
    enter(cycle, SF_CYCLE_STOPPING, now_ms);
    cycle->cause = cause;
    cycle->kill_ms = now_ms + cycle->graceful_ms;
    return SF_CYCLE_STOP;
}

static bool is_barred(const struct sf_cycle_facts *facts)
{
    return facts->mandate == SF_MANDATE_NONE || facts->mandate == SF_MANDATE_MOVE;
}

static enum sf_cycle_action go_on_running(struct sf_cycle *cycle,
                                          const struct sf_cycle_facts *facts, int64_t now_ms)
{
    if (facts->mandate != SF_MANDATE_RUN)
        return stop(cycle, is_barred(facts) ? SF_STOP_BARRED : SF_STOP_SHUTDOWN, now_ms);
    const struct sf_backlog *backlog = &facts->backlog;
    if (!backlog->waiting || now_ms < cycle->entered_ms + LEAST_RUN_MS ||
        now_ms < sf_min(backlog->last_ms + GATHER_QUIET_MS, backlog->first_ms + GATHER_MOST_MS))
        return SF_CYCLE_WAIT;
    if (facts->idle)
        return stop(cycle, SF_STOP_IDLE, now_ms);
    if (now_ms >= sf_max(backlog->first_ms, cycle->entered_ms) + cycle->idle_wait_ms)
        return stop(cycle, SF_STOP_OVERDUE, now_ms);
    return SF_CYCLE_WAIT;
}

static enum sf_cycle_action go_on_stopping(struct sf_cycle *cycle,
                                           const struct sf_cycle_facts *facts, int64_t now_ms)
{
    if (is_barred(facts))
        cycle->kill_ms = sf_min(cycle->kill_ms, now_ms + BARRED_GRACE_MS);
    if (now_ms < cycle->kill_ms)
        return SF_CYCLE_WAIT;
    cycle->kill_ms = SF_NEVER;
    return SF_CYCLE_KILL;
}

static enum sf_cycle_action go_on_moving(struct sf_cycle *cycle, const struct sf_cycle_facts *facts,
                                         int64_t now_ms)
{
    const struct sf_backlog *backlog = &facts->backlog;
    if (backlog->unfinished != cycle->unfinished)
        cycle->progressed_ms = now_ms;
    cycle->unfinished = backlog->unfinished;
    bool stalled = backlog->unfinished && now_ms >= cycle->progressed_ms + STALL_MS;
    cycle->admits =
        now_ms < cycle->entered_ms + ADMIT_MS || stalled || facts->mandate != SF_MANDATE_RUN;

    bool ended = !backlog->unfinished && !(backlog->waiting && cycle->admits) &&
                 now_ms >= cycle->progressed_ms + LINGER_MS;
    if (facts->mandate == SF_MANDATE_FINISH &&
        (ended || now_ms >= cycle->entered_ms + LAST_BATCH_MS))
        enter(cycle, SF_CYCLE_OFF, now_ms);
    if (facts->mandate != SF_MANDATE_RUN || !ended)
        return SF_CYCLE_WAIT;
    enter(cycle, SF_CYCLE_RUNNING, now_ms);
    return SF_CYCLE_START;
}

enum sf_cycle_action sf_cycle_step(struct sf_cycle *cycle, const struct sf_cycle_facts *facts,
                                   int64_t now_ms)
{
    if (facts->alive)
        return cycle->state == SF_CYCLE_RUNNING ? go_on_running(cycle, facts, now_ms)
                                                : go_on_stopping(cycle, facts, now_ms);
    if (facts->mandate == SF_MANDATE_NONE)
        enter(cycle, SF_CYCLE_OFF, now_ms);
    else if (cycle->state >= SF_CYCLE_RUNNING ||
             (cycle->state == SF_CYCLE_OFF && facts->mandate != SF_MANDATE_FINISH))
        enter(cycle, SF_CYCLE_SETTLING, now_ms);

    if (cycle->state == SF_CYCLE_SETTLING && now_ms >= facts->settle_ms)
        enter(cycle, SF_CYCLE_MOVING, now_ms);
    return cycle->state == SF_CYCLE_MOVING ? go_on_moving(cycle, facts, now_ms) : SF_CYCLE_WAIT;
}
