/* One run: a storm of faults and edits, some of which last well beyond it, and then a calm in
 * which everything must come right. */
#include "base/alloc.h"
#include "sim.h"

enum {
    STORM_MS = 20000,
    LASTING_MS = 30000,
    CALM_MS = 60000,
};

static const char *const shard_names[SHARDS] = {"a", "b", "c"};

static bool has_pool(const struct sim *sim)
{
    return sim->pool.ring.pool.shards > 0;
}

static void clear(struct process *process)
{
    sf_membership_free(process->membership);
    sf_schedule_free(process->schedule);
    if (process->gate)
        sf_gate_free(process->gate);
}

static void start(struct sim *sim, int id)
{
    struct process *process = &sim->processes[id];
    clear(process);
    *process = (struct process){
        .sim = sim,
        .id = id,
        .shard = (char)(id < REPLICAS ? 'a' + id / 2 : 0),
        .incarnation = ++sim->tokens,
        .clock_permille = (int)between(sim, 950, 1050),
    };
    process->is_old = chance(sim, 15);
    process->clock_offset_ms = between(sim, 0, 1000000);
    if (process->shard && has_pool(sim) && chance(sim, 80))
        pool_join(sim, process);
    note(sim, process, "starts%s", process->is_old ? ", from an old release" : "");
    if (process->shard)
        replica_start(sim, process);
    else
        webhook_start(sim, process);
}

/* The storm */

static void harm_a_process(struct sim *sim)
{
    int id = (int)between(sim, 0, PROCESSES - 1);
    struct process *process = &sim->processes[id];
    int64_t duration_ms = between(sim, 100, 7000);
    int64_t harm = between(sim, 0, 3);
    if (process->incarnation && process->shard)
        watchman_see_fault(sim, process->shard);
    if (!process->incarnation) {
        start(sim, id);
    } else if (harm == 0 || sim->now_ms < process->frozen_until_ms) {
        note(sim, process, "is killed");
        process->incarnation = 0;
    } else if (harm == 1) {
        note(sim, process, "is frozen for %d ms", (int)duration_ms);
        process->frozen_until_ms = sim->now_ms + duration_ms;
        if (process->shard)
            work_freeze(sim, process, duration_ms);
    } else if (harm == 2 || !process->shard) {
        note(sim, process, "is cut off for %d ms", (int)duration_ms);
        process->cut_off_until_ms = sim->now_ms + duration_ms;
    } else {
        note(sim, process, "is told to stop");
        if (!process->pooled.is_leaving)
            replica_step(sim, process, SF_TERM_STOP);
        process->pooled.is_leaving = false;
    }
}

/* A policy outlasts any write that was on its way when it came, as one that a person makes does. */
static void make_lasting_fault(struct sim *sim)
{
    int64_t duration_ms = between(sim, 1000, LASTING_MS);
    struct process *process = &sim->processes[between(sim, 0, REPLICAS - 1)];
    enum stream stream = chance(sim, 65) ? STREAM_CHILDREN : STREAM_OBJECTS;
    int index = (int)between(sim, 0, OBJECTS - 1);
    int64_t kind = between(sim, 0, 2);
    if (kind == 0) {
        sim->server.stalls_until_ms[stream][index] = sim->now_ms + duration_ms;
        note(sim, NULL, "a webhook stalls the moves of %s %d for %d ms",
             stream == STREAM_OBJECTS ? "object" : "child", index, (int)duration_ms);
    } else if (kind == 1) {
        int64_t *until_ms = &sim->server.refuses_until_ms[stream][index];
        *until_ms = sf_max(*until_ms, sim->now_ms + sf_max(duration_ms, LATEST_WRITE_MS));
        note(sim, NULL, "a policy refuses to relabel %s %d until %d ms",
             stream == STREAM_OBJECTS ? "object" : "child", index, (int)*until_ms);
    } else if (process->incarnation) {
        note(sim, process, "cannot list or watch for %d ms", (int)duration_ms);
        watchman_see_fault(sim, process->shard);
        work_blind(sim, process, duration_ms);
    }
}

static void edit_an_object(struct sim *sim)
{
    int index = (int)between(sim, 0, OBJECTS - 1);
    const char *shard = shard_names[between(sim, 0, SHARDS - 1)];
    struct sf_marks now = marks_of(sim->server.things[STREAM_OBJECTS][index]);
    const struct sf_marks edits[] = {
        now,                                           /* only the spec changes */
        sf_marks_make(shard, now.drain, now.assigned), /* a pin */
        sf_marks_make(NULL, now.drain, now.assigned),  /* an unpin */
        sf_marks_make(shard, NULL, shard),             /* an exported copy */
        sf_marks_make(NULL, NULL, NULL),               /* a manifest that knows nothing of us */
    };
    submit(sim, index, edits[between(sim, 0, SF_COUNT_OF(edits) - 1)]);
}

static void edit_the_ring(struct sim *sim)
{
    if (has_pool(sim)) {
        pool_resize(sim);
        return;
    }
    struct sf_ring_shard *shard = &sim->listed[between(sim, 0, SHARDS - 1)];
    shard->weight = between(sim, 0, 3);
    note(sim, NULL, "the weight of %s is now %d", shard->name, (int)shard->weight);
}

/* The calm */

static bool is_running(const struct sim *sim, char shard)
{
    for (const struct process *each = sim->processes; each < sim->processes + REPLICAS; each++) {
        if (each->incarnation && each->shard == shard)
            return true;
    }
    return false;
}

static const char *why_unsettled(const struct sim *sim, const struct sf_roster *roster, int index)
{
    struct thing object = sim->server.things[STREAM_OBJECTS][index];
    struct sf_marks marks = marks_of(object);
    struct sf_subject subject = subject_of(index);
    const struct sf_shard *home = sf_place(roster, &subject);
    if (!object.shard || !home)
        return "has no shard";
    if (object.drain)
        return "is still being handed over";
    if (sf_marks_pinned(&marks) && !is_running(sim, object.shard))
        return NULL;
    /* While every live shard is being emptied, one is as good as another. */
    bool is_home = sf_ring_is_draining(&sim->ring, home->name) ? is_running(sim, object.shard)
                                                               : home->name[0] == object.shard;
    if (!sf_marks_pinned(&marks) && !is_home && !load_keeps_in_place(roster, index, object))
        return "is not on the live shard that it belongs on";
    if (sim->server.things[STREAM_CHILDREN][index].shard != object.shard)
        return "is not with its child";
    if (sim->reconciled[index].generation != object.generation ||
        sim->reconciled[index].shard != object.shard)
        return "has not been reconciled there";
    return NULL;
}

static void ensure_running(struct sim *sim, int id)
{
    const struct process *process = &sim->processes[id];
    if (!process->incarnation || (process->term.stopping && !process->pooled.is_leaving))
        start(sim, id);
}

/* The event's index is of the replica that is started again whenever it ends. */
static void await_settling(struct sim *sim, struct event *event)
{
    ensure_running(sim, event->index);
    struct sf_shard shards[SHARDS];
    for (int i = 0; i < SHARDS; i++)
        shards[i] = (struct sf_shard){
            shard_names[i], is_running(sim, shard_names[i][0]) ? SF_SHARD_LIVE : SF_SHARD_DOWN};
    struct sf_roster roster = {&sim->ring, shards, SHARDS};
    for (int i = 0; i < OBJECTS; i++) {
        const char *why = why_unsettled(sim, &roster, i);
        if (why && sim->now_ms > STORM_MS + LASTING_MS + CALM_MS)
            violate(sim, "no worker: object %d %s", i, why);
        if (why) {
            schedule(sim, 1000, event);
            return;
        }
    }
    const char *why = pool_why_unsettled(sim);
    if (why && sim->now_ms > STORM_MS + LASTING_MS + CALM_MS)
        violate(sim, "unsettled pool: %s", why);
    if (why)
        schedule(sim, 1000, event);
    else
        sim->finished = true;
}

/* One webhook and one shard are sure to run. Any other shard may be gone for good. */
static void begin_calm(struct sim *sim)
{
    note(sim, NULL, "the storm is over");
    sim->stormy = false;
    int survivor = (int)between(sim, 0, REPLICAS - 1);
    sim->listed[survivor / 2].weight = sf_max(1, sim->listed[survivor / 2].weight);
    ensure_running(sim, survivor);
    ensure_running(sim, REPLICAS);
    for (int i = 0; i < OBJECTS; i++) {
        if (!sim->server.things[STREAM_OBJECTS][i].version)
            submit(sim, i, (struct sf_marks){0});
    }
    schedule(sim, 1000, &(struct event){await_settling, .index = survivor});
}

static void rage(struct sim *sim, struct event *event)
{
    if (sim->now_ms >= STORM_MS) {
        begin_calm(sim);
        return;
    }
    int64_t roll = between(sim, 1, 100);
    if (roll <= 8)
        make_lasting_fault(sim);
    else if (roll <= 45)
        harm_a_process(sim);
    else if (roll <= 85)
        edit_an_object(sim);
    else
        edit_the_ring(sim);
    schedule(sim, between(sim, 0, 800), event);
}

static struct outcome run(uint64_t seed, enum flaw flaw, bool with_pool, bool trace)
{
    struct sim *sim = SF_NEW(struct sim);
    *sim = (struct sim){.random = seed, .flaw = flaw, .trace = trace, .stormy = true};
    for (int i = 0; i < SHARDS; i++)
        sim->listed[i] = (struct sf_ring_shard){.name = shard_names[i], .weight = 1};
    sim->ring = (struct sf_ring){.name = "sim",
                                 .protocol = &sf_protocol_native,
                                 .lease_namespace = "system",
                                 .shards = sim->listed,
                                 .shard_count = SHARDS};
    sim->ring.shards_per_tenant = (size_t)between(sim, 0, 2);
    sim->ring.balances_load = seed % 2;
    sim->ring.failover_after_ms = between(sim, 0, 2000);

    if (with_pool)
        pool_start(sim);
    watchman_start(sim);
    for (int id = 0; id < PROCESSES; id++) {
        if (chance(sim, 70))
            start(sim, id);
    }
    for (int i = 0; i < OBJECTS - 2; i++)
        submit(sim, i, (struct sf_marks){0});
    schedule(sim, 0, &(struct event){rage});
    run_world(sim);

    struct outcome outcome = sim->outcome;
    for (int id = 0; id < PROCESSES; id++)
        clear(&sim->processes[id]);
    sf_membership_free(sim->membership);
    free(sim);
    return outcome;
}

struct outcome simulate(uint64_t seed, enum flaw flaw, bool trace)
{
    return run(seed, flaw, false, trace);
}

struct outcome simulate_pool(uint64_t seed, bool trace)
{
    return run(seed, FLAW_NONE, true, trace);
}
