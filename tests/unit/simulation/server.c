/* The API server, and the network that delays, reorders and loses what passes to and from it. */
#include "sim.h"

#include <stdio.h>
#include <string.h>

enum {
    TIMEOUT_MS = 1000,
    /* Where a policy refuses the fence, the protocol counts on a write not outliving two Leases. */
    LATEST_UNFENCED_WRITE_MS = 5000,
};

struct sf_marks marks_of(struct thing thing)
{
    return (struct sf_marks){
        {thing.shard}, {thing.drain}, {thing.assigned}, thing.given_up, {thing.load}};
}

struct thing with_marks(struct thing thing, const struct sf_marks *marks)
{
    thing.shard = marks->shard[0];
    thing.drain = marks->drain[0];
    thing.assigned = marks->assigned[0];
    thing.load = marks->load[0];
    thing.given_up = marks->given_up;
    return thing;
}

/* Watches: each stream keeps its order, but has a lag of its own. */

static void deliver(struct sim *sim, struct process *process, struct event *event)
{
    int64_t lag_ms = sim->stormy && chance(sim, 8) ? between(sim, 0, 6000) : between(sim, 1, 30);
    int64_t *due_ms = &process->delivered_ms[event->stream];
    *due_ms = sf_max(*due_ms, sf_max(sim->now_ms, process->cut_off_until_ms) + lag_ms);
    event->process = process;
    schedule(sim, *due_ms - sim->now_ms, event);
}

static uint32_t next_version(struct sim *sim, enum stream stream, int index)
{
    uint64_t write = (uint64_t)sim->now_ms << 8 | stream << 4 | (unsigned)index;
    sim->outcome.digest = (sim->outcome.digest ^ write) * 0x100000001b3U;
    return ++sim->server.version;
}

static char shown(char mark)
{
    return mark ? mark : '.';
}

void store(struct sim *sim, enum stream stream, int index, struct thing thing)
{
    struct thing *stored = &sim->server.things[stream][index];
    char old_shard = stored->shard;
    *stored = thing;
    stored->version = next_version(sim, stream, index);
    note(sim, NULL, "%s %d is now v%u: shard %c, drain %c, assigned %c, load %c%s",
         stream == STREAM_OBJECTS ? "object" : "child", index, stored->version, shown(thing.shard),
         shown(thing.drain), shown(thing.assigned), shown(thing.load),
         thing.given_up ? ", given up" : "");

    struct event event = {work_on_watch, .stream = stream, .index = index, .thing = *stored};
    for (struct process *each = sim->processes; each < sim->processes + REPLICAS; each++) {
        if (each->incarnation && (each->shard == old_shard || each->shard == thing.shard))
            deliver(sim, each, &event);
    }
}

static void on_lease_watch(struct sim *sim, struct event *event)
{
    if (!event->process->shard)
        see_lease(sim, event->process->membership, event, local_ms(sim, event->process));
    if (event->process->pooled.born)
        pool_see_lease(sim, event->process, event);
    contender_tell(sim, event->process, event->index,
                   event->deleted ? SF_LEASE_DELETED : SF_LEASE_SEEN, &event->lease);
}

static void publish_lease(struct sim *sim, int shard, bool deleted)
{
    struct event event = {on_lease_watch, .stream = STREAM_LEASES, .index = shard,
                          .lease = sim->server.leases[shard], .deleted = deleted};
    see_lease(sim, sim->membership, &event, sim->now_ms);
    for (struct process *each = sim->processes; each < sim->processes + PROCESSES; each++) {
        if (each->incarnation && (!each->shard || each->pooled.born || each->shard == 'a' + shard))
            deliver(sim, each, &event);
    }
}

/* Requests */

void serve_list(struct sim *sim, struct event *event)
{
    memcpy(event->list, sim->server.things, sizeof event->list);
}

void serve_relabel(struct sim *sim, struct event *event)
{
    const struct thing *stored = &sim->server.things[event->stream][event->index];
    if (stored->version != event->thing.version && !event->unconditional) {
        event->result = RESULT_REFUSED;
        return;
    }
    if (sim->now_ms < sim->server.refuses_until_ms[event->stream][event->index]) {
        event->result = RESULT_FORBIDDEN;
        return;
    }
    struct sf_marks marks = marks_of(event->thing);
    struct thing relabelled = with_marks(*stored, &marks);
    relabelled.moved = true;
    store(sim, event->stream, event->index, relabelled);
    event->thing = *stored;
}

void serve_create_child(struct sim *sim, struct event *event)
{
    if (!sim->server.things[STREAM_CHILDREN][event->index].version)
        store(sim, STREAM_CHILDREN, event->index, event->thing);
    event->thing = sim->server.things[STREAM_CHILDREN][event->index];
}

void serve_lease(struct sim *sim, struct event *event)
{
    struct sf_lease_record *stored = &sim->server.leases[event->index];
    enum sf_lease_request verb = event->lease_request;
    if (verb == SF_LEASE_GET) {
        event->lease = *stored;
        return;
    }
    if (stored->version != (verb == SF_LEASE_POST ? 0 : event->lease.version)) {
        event->result = RESULT_REFUSED;
        return;
    }
    if (verb != SF_LEASE_DELETE && strcmp(stored->holder, event->lease.holder) != 0)
        note(sim, NULL, "the Lease of %c is now held by \"%s\"", 'a' + event->index,
             event->lease.holder);
    if (event->leaves_stoppers) {
        memcpy(event->lease.stoppers, stored->stoppers, sizeof stored->stoppers);
        event->lease.stopper_count = stored->stopper_count;
    }
    if (verb != SF_LEASE_DELETE)
        *stored = event->lease;
    stored->version = next_version(sim, STREAM_LEASES, event->index);
    if (verb == SF_LEASE_POST)
        snprintf(stored->uid, sizeof stored->uid, "%u", sim->server.version);
    publish_lease(sim, event->index, verb == SF_LEASE_DELETE);
    if (verb == SF_LEASE_DELETE)
        *stored = (struct sf_lease_record){0};
    event->lease = *stored;
}

/* A request on its way belongs to no process, so it lands even if its sender has died. */
static void arrive(struct sim *sim, struct event *event)
{
    event->serve(sim, event);
    if (!event->answer)
        return;
    event->run = event->answer;
    event->process = event->sender;
    schedule(sim, between(sim, 1, sim->stormy && chance(sim, 5) ? 600 : 20), event);
}

void request(struct sim *sim, const struct event *event)
{
    bool cut_off = sim->now_ms < event->process->cut_off_until_ms ||
                   (event->serve == serve_list && sim->now_ms < event->process->blind_until_ms);
    bool relabels = event->serve == serve_relabel;
    bool stalled = relabels &&
                   sim->now_ms < sim->server.stalls_until_ms[event->stream][event->index] &&
                   event->thing.shard != sim->server.things[event->stream][event->index].shard;
    bool unanswered = cut_off || stalled || (sim->stormy && chance(sim, 6));
    if (unanswered) {
        struct event timeout = *event;
        timeout.result = RESULT_FAILED;
        schedule(sim, TIMEOUT_MS, &timeout);
    }
    if (cut_off || (unanswered && chance(sim, 25)))
        return;

    struct event travelling = *event;
    travelling.run = arrive;
    travelling.answer = unanswered ? NULL : event->run;
    travelling.sender = event->process;
    travelling.incarnation = event->process->incarnation;
    travelling.process = NULL;
    /* A reconciler's own write has no fence, and the protocol does not claim to survive its being
     * held up for longer than a Lease. The protocol's own writes may land at any time. */
    bool late = unanswered && event->serve != serve_create_child && chance(sim, 70);
    int64_t delay_ms = stalled ? between(sim, LATEST_WRITE_MS - 1000, LATEST_WRITE_MS)
                               : between(sim, 1, late ? LATEST_WRITE_MS : 20);
    if (relabels && event->stream == STREAM_CHILDREN &&
        sim->now_ms < sim->server.refuses_until_ms[STREAM_CHILDREN][event->index])
        delay_ms = sf_min(delay_ms, LATEST_UNFENCED_WRITE_MS);
    schedule(sim, delay_ms, &travelling);
}
