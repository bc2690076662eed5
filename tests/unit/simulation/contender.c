/* Drives the real Lease core, as kube/elector.c does. That has a thread of its own, so what it and
 * a replica tell each other takes a moment, and can cross. */
#include "base/text.h"
#include "sim.h"

#include <stdio.h>

/* A record has no room for the keys that a stopper keeps, so they ride above its renewal. */
enum {
    KEYS_SHIFT = 40
};

const struct sf_lease_timing lease_timing = {
    .duration_ms = 3000, .renew_deadline_ms = 2000, .retry_period_ms = 800};

static void on_tick(struct sim *sim, struct event *event)
{
    struct contender *contender = &event->process->contenders[event->index];
    if (contender->token != event->token || local_ms(sim, event->process) < contender->tick_ms)
        return;
    contender->tick_ms = SF_NEVER;
    contender_tell(sim, event->process, event->index, SF_LEASE_TICK, NULL);
}

static void on_reply(struct sim *sim, struct event *event)
{
    static const enum sf_lease_event_type types[] = {
        [RESULT_OK] = SF_LEASE_REPLIED,
        [RESULT_REFUSED] = SF_LEASE_REFUSED,
        [RESULT_FAILED] = SF_LEASE_FAILED,
    };
    bool has_record = event->result == RESULT_OK && event->lease.version;
    if (event->process->contenders[event->index].token == event->token)
        contender_tell(sim, event->process, event->index, types[event->result],
                       has_record ? &event->lease : NULL);
}

/* Messages in one direction keep their order. */
static void post(struct sim *sim, int64_t *last_ms, const struct event *event)
{
    *last_ms = sf_max(*last_ms, sim->now_ms + between(sim, 0, sim->stormy ? 30 : 1));
    schedule(sim, *last_ms - sim->now_ms, event);
}

static void on_order(struct sim *sim, struct event *event)
{
    enum sf_lease_event_type type = (enum sf_lease_event_type)event->token;
    bool makes_way = type >= SF_LEASE_STOP && type <= SF_LEASE_RECLAIM;
    if (type == SF_LEASE_MAKE_WAY || type == SF_LEASE_KEEP_LESS)
        event->process->contenders[event->index].keeps = event->keys;
    if (type == SF_LEASE_RELEASE && !event->process->contenders[event->index].token)
        replica_step(sim, event->process, SF_TERM_RELEASED); /* it was held back */
    else if (!makes_way || !event->process->is_old)
        contender_tell(sim, event->process, event->index, type, NULL);
}

void contender_post(struct sim *sim, struct process *process, int shard,
                    enum sf_lease_event_type type, unsigned keeps)
{
    post(sim, &process->ordered_ms,
         &(struct event){on_order, process, .token = (int)type, .index = shard, .keys = keeps});
}

static void on_kept(struct sim *sim, struct event *event)
{
    replica_on_kept(sim, event->process, event->keys);
}

static void on_notice(struct sim *sim, struct event *event)
{
    static const enum sf_term_event events[] = {[SF_LEASE_WON] = SF_TERM_WON,
                                                [SF_LEASE_LOST] = SF_TERM_LOST,
                                                [SF_LEASE_RELEASED] = SF_TERM_RELEASED};
    replica_step(sim, event->process, events[event->token]);
}

static void tell_replica(struct sim *sim, struct process *process, struct contender *contender,
                         enum sf_lease_notice notice)
{
    const struct sf_lease_record *record = &contender->core.observer.record;
    unsigned kept = 0;
    for (size_t i = 0; i < record->stopper_count; i++) {
        if (!sf_same(record->stoppers[i].identity, contender->core.identity))
            kept |= (unsigned)(record->stoppers[i].renewal >> KEYS_SHIFT);
    }
    if (kept != contender->kept)
        post(sim, &process->told_ms, &(struct event){on_kept, process, .keys = kept});
    contender->kept = kept;
    if (notice != SF_LEASE_NO_NOTICE)
        post(sim, &process->told_ms, &(struct event){on_notice, process, .token = (int)notice});
}

static void send_request(struct sim *sim, struct process *process, int shard,
                         const struct sf_lease_action *action)
{
    const struct contender *contender = &process->contenders[shard];
    struct event event = {on_reply,
                          process,
                          .token = contender->token,
                          .index = shard,
                          .serve = serve_lease,
                          .lease_request = action->request,
                          .lease = action->record,
                          .leaves_stoppers = process->is_old};
    for (size_t i = 0; i < event.lease.stopper_count; i++) {
        if (sf_same(event.lease.stoppers[i].identity, contender->core.identity))
            event.lease.stoppers[i].renewal |= (uint64_t)contender->keeps << KEYS_SHIFT;
    }
    if (sim->flaw == FLAW_NO_HANDING_BACK && contender->core.state == SF_LEASE_RELEASING)
        event.lease.holder[0] = '\0';
    request(sim, &event);
}

void contender_tell(struct sim *sim, struct process *process, int shard,
                    enum sf_lease_event_type type, const struct sf_lease_record *record)
{
    struct contender *contender = &process->contenders[shard];
    if (!contender->token)
        return;
    struct sf_lease_record understood;
    if (record && record->stopper_count && (process->is_old || !process->shard)) {
        understood = *record;
        for (size_t i = 0; i < record->stopper_count; i++)
            understood.stoppers[i].makes_way = false;
        understood.stopper_count = process->is_old ? 0 : record->stopper_count;
        record = &understood;
    }
    struct sf_lease_action action = sf_lease_step(
        &contender->core, &(struct sf_lease_event){type, record}, local_ms(sim, process));
    if (action.request != SF_LEASE_NO_REQUEST)
        send_request(sim, process, shard, &action);
    if (action.wake_ms < contender->tick_ms) {
        contender->tick_ms = action.wake_ms;
        schedule(sim, delay_until(sim, process, action.wake_ms),
                 &(struct event){on_tick, process, .token = contender->token, .index = shard});
    }

    if (process->shard)
        tell_replica(sim, process, contender, action.notice);
    else if (action.notice == SF_LEASE_LOST)
        contender_tell(sim, process, shard, SF_LEASE_RELEASE, NULL);
    else if (action.notice == SF_LEASE_RELEASED)
        contender->token = 0;
}

void contender_start(struct sim *sim, struct process *process, int shard,
                     const struct sf_lease_observer *seen)
{
    char identity[64];
    snprintf(identity, sizeof identity, "%s%d.%d",
             process->shard ? "" : SF_REBALANCER_HOLDER_PREFIX, process->id,
             process->pooled.born ? process->pooled.born : process->incarnation);
    struct contender *contender = &process->contenders[shard];
    sf_lease_init(&contender->core, identity, &lease_timing, seen);
    contender->token = ++sim->tokens;
    contender->tick_ms = SF_NEVER;
    contender_tell(sim, process, shard, SF_LEASE_TICK, NULL);
}

bool holds_lease(const struct sim *sim, const struct process *process, char shard)
{
    const struct contender *contender = &process->contenders[shard - 'a'];
    return contender->token && sf_lease_in_term(&contender->core, local_ms(sim, process));
}
