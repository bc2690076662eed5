/* What a replica's term and gate oversee: caches, and reconciles that make one child. That no
 * object has two workers is checked here, as each reconcile starts. */
#include "sim.h"

static bool has(const struct process *process, enum stream stream, int index)
{
    return process->slots[index].cached[stream].shard == process->shard;
}

bool work_is_busy(const struct process *process, int index)
{
    return process->slots[index].run || process->slots[index].writing;
}

unsigned work_busy_keys(const struct process *process)
{
    unsigned busy = 0;
    for (int i = 0; i < OBJECTS; i++)
        busy |= (unsigned)work_is_busy(process, i) << i;
    return busy;
}

enum sf_work_state work_state(const struct process *process)
{
    return work_busy_keys(process) ? SF_WORK_RUNNING : SF_WORK_IDLE;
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

static void on_requeue(struct sim *sim, struct event *event)
{
    event->process->slots[event->index].wanted = true;
    work_recheck(sim, event->process, event->index);
}

static void on_reconciled(struct sim *sim, struct event *event)
{
    struct process *process = event->process;
    if (process->slots[event->index].run != event->token)
        return;
    process->slots[event->index].run = 0;
    note(sim, process, "ends its reconcile of object %d", event->index);
    if (event->result == RESULT_OK && replica_in_term(sim, process))
        sim->reconciled[event->index] = event->thing;
    /* Busy objects make overlaps likely. In the calm, only the protocol may start a reconcile. */
    if (sim->stormy || event->result != RESULT_OK)
        schedule(sim, between(sim, 0, 1500),
                 &(struct event){on_requeue, process, .index = event->index});
    work_recheck(sim, process, event->index);
    replica_on_progress(sim, process);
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
    if (event->result == RESULT_OK) {
        take_in(sim, event->process, STREAM_CHILDREN, event->index, event->thing, true);
    } else {
        slot->wanted = true;
        replica_on_doubt(sim, event->process, event->index);
    }
    work_recheck(sim, event->process, event->index);
    replica_on_progress(sim, event->process);
}

void work_recheck(struct sim *sim, struct process *process, int index)
{
    struct slot *slot = &process->slots[index];
    if (!process->working || !slot->wanted || work_is_busy(process, index) ||
        !has(process, STREAM_OBJECTS, index) || !replica_in_term(sim, process) ||
        !replica_is_open(process, index))
        return;

    struct thing object = slot->cached[STREAM_OBJECTS];
    note(sim, process, "reconciles object %d v%u", index, object.version);
    check_invariant(sim, process, index);
    watchman_see_reconcile(sim, index, object.generation);
    sim->outcome.reconciles++;
    slot->wanted = slot->excused = false;
    slot->run = ++sim->tokens;
    slot->started_ms = sim->now_ms;
    schedule(sim, between(sim, 10, sim->stormy && chance(sim, 5) ? 15000 : 2000),
             &(struct event){on_reconciled, process, .token = slot->run, .index = index,
                             .thing = object});
    slot->writing = !has(process, STREAM_CHILDREN, index);
    if (slot->writing)
        request(sim, &(struct event){
                         on_child_created, process, .index = index, .serve = serve_create_child,
                         .thing = {.shard = process->shard, .creator = process->incarnation}});
}

void work_order(struct sim *sim, struct process *process, enum sf_work_order order)
{
    process->working = order == SF_WORK_START;
    for (int i = 0; i < OBJECTS; i++) {
        process->slots[i].wanted = true;
        work_recheck(sim, process, i);
        if (order == SF_WORK_CANCEL || order == SF_WORK_ABANDON)
            cancel(sim, process, i);
    }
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
    replica_on_change(sim, process, index,
                      &(struct sf_gate_news){was_here ? &before : NULL, is_here ? &after : NULL,
                                             listed, !was_here && !listed && thing.moved});
    courier_refresh(&process->couriers[index], thing);
    if (!is_here)
        cancel(sim, process, index);
    slot->wanted = true;
    work_recheck(sim, process, index);
}

void work_on_watch(struct sim *sim, struct event *event)
{
    if (sim->now_ms >= event->process->blind_until_ms)
        take_in(sim, event->process, event->stream, event->index, event->thing, false);
}

/* Each cache is read by itself, and `token` finds the count of those that are left. */
static void on_read(struct sim *sim, struct event *event)
{
    struct process *process = event->process;
    if (event->result != RESULT_OK) {
        event->result = RESULT_OK;
        request(sim, event);
        return;
    }
    for (int i = 0; event->serve && i < OBJECTS; i++)
        take_in(sim, process, event->stream, i, event->list[event->stream][i], true);
    if (--process->reads_left[event->token] == 0)
        event->confirmed(sim, process);
}

void work_confirm(struct sim *sim, struct process *process, enum reading reading,
                  void (*confirmed)(struct sim *sim, struct process *process))
{
    int token = 0;
    while (process->reads_left[token])
        token++;
    process->reads_left[token] = reading == READ_ALL ? 2 : 1;
    struct event event = {on_read, process, .token = token, .confirmed = confirmed};
    if (reading == READ_NOTHING) {
        schedule(sim, 0, &event);
        return;
    }
    event.serve = serve_list;
    if (reading == READ_ALL)
        request(sim, &event);
    event.stream = STREAM_CHILDREN;
    request(sim, &event);
}

void work_start(struct sim *sim, struct process *process)
{
    bool children_first = chance(sim, 50);
    for (int pass = 0; pass < 2; pass++) {
        enum stream stream = pass == children_first ? STREAM_OBJECTS : STREAM_CHILDREN;
        for (int i = 0; i < OBJECTS; i++)
            take_in(sim, process, stream, i, sim->server.things[stream][i], true);
    }
}

/* Faults */

static void on_sight(struct sim *sim, struct event *event)
{
    struct process *process = event->process;
    if (sim->now_ms < process->blind_until_ms)
        return;
    note(sim, process, "can list and watch again");
    work_start(sim, process);
    process->failing_since_ms = SF_NEVER;
    replica_step(sim, process, SF_TERM_TICK);
}

static void on_blindness(struct sim *sim, struct event *event)
{
    struct process *process = event->process;
    process->failing_since_ms = sf_min(process->failing_since_ms, local_ms(sim, process));
    replica_step(sim, process, SF_TERM_TICK);
}

void work_blind(struct sim *sim, struct process *process, int64_t duration_ms)
{
    process->blind_until_ms = sf_max(process->blind_until_ms, sim->now_ms + duration_ms);
    schedule(sim, 0, &(struct event){on_blindness, process});
    schedule(sim, duration_ms, &(struct event){on_sight, process});
}

void work_freeze(struct sim *sim, struct process *process, int64_t duration_ms)
{
    int64_t term_left_ms =
        process->contenders[process->shard - 'a'].core.term_end_ms - local_ms(sim, process);
    for (int i = 0; i < OBJECTS; i++)
        process->slots[i].excused = process->slots[i].excused || duration_ms > term_left_ms;
}
