/* Checks, all through a run, that a change to an object is taken up within a bound, or else that a
 * person is told why not. The bound runs anew from each fault that strikes its shard, as any number
 * of those in a row could each be too brief to report. A fault that lasts does not move it. */
#include "sim.h"

enum {
    BOUND_MS = 20000,
    ROUND_MS = 1000,
    LONG_RECONCILE_MS = 5000, /* from when a leader's report shows it */
};

void watchman_see_edit(struct sim *sim, int index)
{
    sim->waiting_since_ms[index] = sf_min(sim->waiting_since_ms[index], sim->now_ms);
}

void watchman_see_fault(struct sim *sim, char shard)
{
    for (int i = 0; i < OBJECTS; i++) {
        if (sim->server.things[STREAM_OBJECTS][i].shard == shard)
            sim->waiting_since_ms[i] = sf_max(sim->waiting_since_ms[i], sim->now_ms);
    }
}

void watchman_see_reconcile(struct sim *sim, int index, int generation)
{
    /* With a lagging watch it may be at work on an earlier change, which is progress too. */
    if (generation == sim->server.things[STREAM_OBJECTS][index].generation)
        sim->waiting_since_ms[index] = SF_NEVER;
    else if (generation > sim->taken_up[index])
        sim->waiting_since_ms[index] = sim->now_ms;
    sim->taken_up[index] = (int)sf_max(sim->taken_up[index], generation);
}

struct inquiry {
    int index;
    bool stuck;
};

static void look_for_handoff(void *user, const struct sf_departure *departure)
{
    struct inquiry *inquiry = user;
    if (departure->key[0] - '0' == inquiry->index)
        inquiry->stuck = departure->stuck;
}

static bool replica_reports(const struct sim *sim, const struct process *process, int index)
{
    const struct slot *slot = &process->slots[index];
    if (!process->incarnation || !replica_in_term(sim, process))
        return false;
    /* The first release cannot say that it is stopping, and the promise is not its to keep. */
    if (process->is_old && process->term.state == SF_TERM_FINISHING)
        return true;
    struct inquiry inquiry = {index};
    if (process->term.state == SF_TERM_LEADING)
        sf_gate_survey(process->gate, local_ms(sim, process), look_for_handoff, &inquiry);
    return inquiry.stuck || (slot->run && slot->started_ms + LONG_RECONCILE_MS <= sim->now_ms);
}

/* As `shardfleet status` would, from the Leases. */
static bool is_reported(struct sim *sim, int index)
{
    char shard = sim->server.things[STREAM_OBJECTS][index].shard;
    struct sf_arena arena = {0};
    struct sf_roster roster =
        sf_membership_roster(sim->membership, &sim->ring, sim->now_ms, &arena, NULL);
    bool reported = sf_roster_find(&roster, (char[]){shard, '\0'}).state != SF_SHARD_LIVE;
    sf_arena_clear(&arena);
    for (int id = 0; id < REPLICAS && !reported; id++)
        reported =
            sim->processes[id].shard == shard && replica_reports(sim, &sim->processes[id], index);
    return reported;
}

static void make_round(struct sim *sim, struct event *event)
{
    for (int i = 0; i < OBJECTS; i++) {
        int64_t waited_ms = sim->now_ms - sim->waiting_since_ms[i];
        if (waited_ms < ROUND_MS)
            continue;
        if (is_reported(sim, i))
            sim->waiting_since_ms[i] = sim->now_ms;
        else if (waited_ms > BOUND_MS)
            violate(sim, "unreported: object %d has had no worker for %d ms", i, (int)waited_ms);
        else
            sim->outcome.longest_wait_ms = sf_max(sim->outcome.longest_wait_ms, waited_ms);
    }
    schedule(sim, ROUND_MS, event);
}

void watchman_start(struct sim *sim)
{
    sim->membership = sf_membership_new(lease_timing.duration_ms, 0);
    for (int i = 0; i < OBJECTS; i++)
        sim->waiting_since_ms[i] = SF_NEVER;
    schedule(sim, ROUND_MS, &(struct event){make_round});
}
