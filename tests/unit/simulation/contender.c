/* Drives the real Lease core, as kube/elector.c does. */
#include "sim.h"

#include <stdio.h>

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

void contender_tell(struct sim *sim, struct process *process, int shard,
                    enum sf_lease_event_type type, const struct sf_lease_record *record)
{
    struct contender *contender = &process->contenders[shard];
    if (!contender->token)
        return;
    struct sf_lease_action action = sf_lease_step(
        &contender->core, &(struct sf_lease_event){type, record}, local_ms(sim, process));
    if (action.request != SF_LEASE_NO_REQUEST)
        request(sim, &(struct event){on_reply, process, .token = contender->token, .index = shard,
                                     .serve = serve_lease, .lease_request = action.request,
                                     .lease = action.record});
    if (action.wake_ms < contender->tick_ms) {
        contender->tick_ms = action.wake_ms;
        schedule(sim, delay_until(sim, process, action.wake_ms),
                 &(struct event){on_tick, process, .token = contender->token, .index = shard});
    }

    if (process->shard && action.notice != SF_LEASE_NO_NOTICE)
        replica_on_notice(sim, process, action.notice);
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
             process->shard ? "" : SF_REBALANCER_HOLDER_PREFIX, process->id, process->incarnation);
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
