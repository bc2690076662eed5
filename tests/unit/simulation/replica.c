/* A replica of a shard: the real handoff core and gate, inside a model of the manager. The
 * invariant is checked here, as each reconcile starts. */
#include "sim.h"

static void step(struct sim *sim, struct process *process, int index);
static void wind_down(struct sim *sim, struct process *process);

static bool has(const struct process *process, enum stream stream, int index)
{
    return process->slots[index].cached[stream].shard == process->shard;
}

/* Reconciles */

static void check_invariant(struct sim *sim, const struct process *process, int index)
{
    for (const struct process *other = sim->processes; other < sim->processes + REPLICAS; other++) {
        if (other->incarnation && other->slots[index].run && !other->slots[index].excused)
            violate(sim, "two workers: replicas %d and %d reconcile object %d", other->id,
                    process->id, index);
    }
    if (sim->server.things[STREAM_OBJECTS][index].shard != process->shard)
        violate(sim, "wrong shard: replica %d reconciles object %d, which has left", process->id,
                index);
    const struct thing *child = &sim->server.things[STREAM_CHILDREN][index];
    if (child->version && child->creator != process->incarnation &&
        !has(process, STREAM_CHILDREN, index))
        violate(sim, "child made twice: replica %d cannot see that of object %d", process->id,
                index);
}

static void try_to_start(struct sim *sim, struct process *process, int index);

static void on_requeue(struct sim *sim, struct event *event)
{
    event->process->slots[event->index].wanted = true;
    try_to_start(sim, event->process, event->index);
}

static void on_settled(struct sim *sim, struct process *process, int index)
{
    step(sim, process, index);
    try_to_start(sim, process, index);
    wind_down(sim, process);
}

static void on_reconciled(struct sim *sim, struct event *event)
{
    struct process *process = event->process;
    if (process->slots[event->index].run != event->token)
        return;
    process->slots[event->index].run = 0;
    note(sim, process, "ends its reconcile of object %d", event->index);
    if (event->result == RESULT_OK && holds_lease(sim, process, process->shard))
        sim->reconciled[event->index] = event->thing;
    /* Busy objects make overlaps likely. In the calm, only the protocol may start a reconcile. */
    if (sim->stormy || event->result != RESULT_OK)
        schedule(sim, between(sim, 0, 1500),
                 &(struct event){on_requeue, process, .index = event->index});
    on_settled(sim, process, event->index);
}

static void cancel(struct sim *sim, struct process *process, int index)
{
    if (process->slots[index].run)
        schedule(sim, between(sim, 1, 200),
                 &(struct event){on_reconciled, process, .token = process->slots[index].run,
                                 .index = index, .result = RESULT_FAILED});
}

static void take_in(struct sim *sim, struct process *process, enum stream stream, int index,
                    struct thing thing, bool listed);

static void on_child_created(struct sim *sim, struct event *event)
{
    struct slot *slot = &event->process->slots[event->index];
    slot->writing = false;
    if (event->result == RESULT_OK)
        take_in(sim, event->process, STREAM_CHILDREN, event->index, event->thing, true);
    else
        slot->wanted = true;
    on_settled(sim, event->process, event->index);
}

static void try_to_start(struct sim *sim, struct process *process, int index)
{
    struct slot *slot = &process->slots[index];
    if (!slot->wanted || slot->run || slot->writing || !has(process, STREAM_OBJECTS, index) ||
        process->gate.standing != SF_WORKING || !holds_lease(sim, process, process->shard))
        return;
    struct sf_marks marks = marks_of(slot->cached[STREAM_OBJECTS]);
    if (!sf_handoff_gate(&slot->handoff, &process->gate, &marks))
        return;

    note(sim, process, "reconciles object %d v%u", index, slot->cached[STREAM_OBJECTS].version);
    check_invariant(sim, process, index);
    sim->outcome.reconciles++;
    slot->wanted = slot->excused = false;
    slot->run = ++sim->tokens;
    schedule(sim, between(sim, 10, 2000),
             &(struct event){on_reconciled, process, .token = slot->run, .index = index,
                             .thing = slot->cached[STREAM_OBJECTS]});
    slot->writing = !has(process, STREAM_CHILDREN, index);
    if (slot->writing)
        request(sim, &(struct event){
                         on_child_created, process, .index = index, .serve = serve_create_child,
                         .thing = {.shard = process->shard, .creator = process->incarnation}});
}

/* Handoffs, as shard/owner/gatekeeper.c drives them */

static void on_retry(struct sim *sim, struct event *event)
{
    step(sim, event->process, event->index);
}

static void step(struct sim *sim, struct process *process, int index)
{
    struct slot *slot = &process->slots[index];
    bool busy = (slot->run || slot->writing) && sim->flaw != FLAW_NO_HANDOFF_WAIT;
    enum sf_handoff_action action =
        sf_handoff_step(&slot->handoff, &process->gate, busy, local_ms(sim, process));
    if (slot->handoff.state != SF_HANDOFF_MOVING)
        process->couriers[index].token = 0;

    struct thing object = slot->cached[STREAM_OBJECTS];
    if (action == SF_HANDOFF_MOVE)
        courier_start(sim, process, index, object, (char[]){object.drain, '\0'});
    else if (action == SF_HANDOFF_SLEEP)
        schedule(sim, delay_until(sim, process, slot->handoff.retry_ms),
                 &(struct event){on_retry, process, .index = index});
    else if (action == SF_HANDOFF_OPEN)
        try_to_start(sim, process, index);
}

void replica_on_moved(struct sim *sim, struct process *process, int index, bool succeeded)
{
    sf_handoff_moved(&process->slots[index].handoff, succeeded, local_ms(sim, process));
    step(sim, process, index);
}

/* Takes in the reply to a consistent read, or asks again and returns false. */
static bool confirm(struct sim *sim, struct event *event)
{
    if (event->result != RESULT_OK) {
        event->result = RESULT_OK;
        request(sim, event);
        return false;
    }
    for (int i = 0; i < OBJECTS; i++)
        take_in(sim, event->process, event->stream, i, event->list[event->stream][i], true);
    return true;
}

static void step_all(struct sim *sim, struct process *process, bool recheck);

static void on_children_read(struct sim *sim, struct event *event)
{
    if (sim->flaw == FLAW_NO_CHILDREN_READ || confirm(sim, event))
        step_all(sim, event->process, sf_resource_gate_finish_read(&event->process->gate));
}

static void read_children_if_wanted(struct sim *sim, struct process *process)
{
    if (sf_resource_gate_begin_read(&process->gate))
        request(sim, &(struct event){on_children_read, process, .stream = STREAM_CHILDREN,
                                     .serve = serve_list});
}

static void step_all(struct sim *sim, struct process *process, bool recheck)
{
    for (int i = 0; i < OBJECTS; i++) {
        step(sim, process, i);
        if (recheck)
            try_to_start(sim, process, i);
    }
    read_children_if_wanted(sim, process);
}

/* The caches */

static void take_in(struct sim *sim, struct process *process, enum stream stream, int index,
                    struct thing thing, bool listed)
{
    struct slot *slot = &process->slots[index];
    struct thing old = slot->cached[stream];
    if (thing.version <= old.version)
        return;
    slot->cached[stream] = thing;
    bool was_here = old.shard == process->shard;
    bool is_here = thing.shard == process->shard;
    if (stream == STREAM_CHILDREN || (!was_here && !is_here))
        return;

    struct sf_marks before = marks_of(old);
    struct sf_marks after = marks_of(thing);
    struct sf_handoff_news news = {was_here ? &before : NULL, is_here ? &after : NULL, listed,
                                   !was_here && !listed && thing.moved};
    sf_handoff_observe(&slot->handoff, &process->gate, &news, local_ms(sim, process));
    if (sf_marks_equal(&before, &after))
        process->couriers[index].object.version = thing.version; /* sf_transfer_refresh() */
    if (!is_here)
        cancel(sim, process, index);
    slot->wanted = true;
    step(sim, process, index);
    read_children_if_wanted(sim, process);
    try_to_start(sim, process, index);
}

void replica_on_watch(struct sim *sim, struct event *event)
{
    take_in(sim, event->process, event->stream, event->index, event->thing, false);
}

/* Terms */

static void stand(struct sim *sim, struct process *process, enum sf_standing standing)
{
    process->gate.standing = standing;
    process->term++;
    for (int i = 0; i < OBJECTS; i++)
        process->slots[i].wanted = true;
    step_all(sim, process, true);
}

static void on_caches_read(struct sim *sim, struct event *event)
{
    struct process *process = event->process;
    if (event->token == process->term && confirm(sim, event) && --process->reads_left == 0)
        stand(sim, process, SF_WORKING);
}

/* Once its work has ended, a replica lets go of its Lease or contends again. */
static void wind_down(struct sim *sim, struct process *process)
{
    if (!process->stopping && !process->aborting)
        return;
    for (int i = 0; i < OBJECTS; i++) {
        if (process->slots[i].run || process->slots[i].writing)
            return;
    }
    process->aborting = false;
    contender_tell(sim, process, process->shard - 'a',
                   process->stopping ? SF_LEASE_RELEASE : SF_LEASE_RESUME, NULL);
}

void replica_on_notice(struct sim *sim, struct process *process, enum sf_lease_notice notice)
{
    if (notice == SF_LEASE_RELEASED) {
        note(sim, process, "exits");
        process->incarnation = 0;
    } else if (notice == SF_LEASE_LOST) {
        note(sim, process, "loses its Lease");
        process->aborting = true;
        stand(sim, process, SF_STANDING_BY);
        for (int i = 0; i < OBJECTS; i++)
            cancel(sim, process, i);
        wind_down(sim, process);
    } else if (sim->flaw == FLAW_NO_LEADER_READ) {
        stand(sim, process, SF_WORKING);
    } else {
        stand(sim, process, SF_CATCHING_UP);
        process->reads_left = 2;
        for (enum stream stream = STREAM_OBJECTS; stream <= STREAM_CHILDREN; stream++)
            request(sim, &(struct event){on_caches_read, process, .token = process->term,
                                         .stream = stream, .serve = serve_list});
    }
}

void replica_start(struct sim *sim, struct process *process)
{
    process->gate.has_children = true;
    for (int i = 0; i < OBJECTS; i++) {
        for (enum stream stream = STREAM_OBJECTS; stream <= STREAM_CHILDREN; stream++)
            take_in(sim, process, stream, i, sim->server.things[stream][i], true);
    }
    contender_start(sim, process, process->shard - 'a', NULL);
}

void replica_terminate(struct sim *sim, struct process *process)
{
    process->stopping = true;
    stand(sim, process, SF_STANDING_BY);
    wind_down(sim, process);
}

void replica_freeze(struct sim *sim, struct process *process, int64_t duration_ms)
{
    int64_t term_left_ms =
        process->contenders[process->shard - 'a'].core.term_end_ms - local_ms(sim, process);
    for (int i = 0; i < OBJECTS; i++)
        process->slots[i].excused = process->slots[i].excused || duration_ms > term_left_ms;
}
