/* Replicas of a pool: the real spare, driven as shard/replica/pool_member.c drives it. In each seat
 * such a process is a new incarnation of an ordinary replica, but keeps its identity.
 *
 * The pool's shard-0 is the simulation's a, and so on. A spare sits in NO_SHARD. */
#include "sim.h"

#include <stdio.h>

static const char *const letters[SHARDS] = {"a", "b", "c"};
static const char *const lease_names[SHARDS] = {"sim.shard-0", "sim.shard-1", "sim.shard-2"};
static const struct sf_shard no_flags;

static struct sf_spare_facts facts_of(struct sim *sim, const struct process *process,
                                      struct sf_roster *roster)
{
    *roster = (struct sf_roster){&sim->pool.ring}; /* in which no shard has flags */
    bool contends = process->contenders[process->shard - 'a'].token;
    enum sf_cache_state caches =
        sim->now_ms < process->blind_until_ms ? SF_CACHE_FAILING : SF_CACHE_CURRENT;
    return (struct sf_spare_facts){
        roster, process->membership, {process->term.state, caches, !contends}};
}

/* A replica */

static void step(struct sim *sim, struct event *event);

static void step_after(struct sim *sim, struct process *process, int64_t delay_ms)
{
    process->pooled.wake = ++sim->tokens;
    schedule(sim, delay_ms, &(struct event){step, process, .token = process->pooled.wake});
}

static void step(struct sim *sim, struct event *event)
{
    struct process *process = event->process;
    struct pooled *pooled = &process->pooled;
    if (event->token != pooled->wake || process->term.stopping)
        return;
    struct sf_roster roster;
    struct sf_spare_facts facts = facts_of(sim, process, &roster);
    enum sf_spare_action action = sf_spare_step(&pooled->spare, &facts, local_ms(sim, process));
    step_after(sim, process, delay_until(sim, process, pooled->spare.wake_ms));
    if (action == SF_SPARE_CONTEND) {
        contender_start(sim, process, (int)pooled->spare.shard,
                        sf_spare_lease(&facts, pooled->spare.shard));
    } else if (action == SF_SPARE_LEAVE) {
        note(sim, process, "leaves its seat");
        sim->outcome.retirements += process->term.state == SF_TERM_LEADING;
        pooled->is_leaving = true;
        replica_step(sim, process, SF_TERM_STOP);
    }
}

void pool_take_next_seat(struct sim *sim, struct event *event)
{
    struct process *process = event->process;
    if (!process->pooled.is_leaving) {
        process->incarnation = 0; /* it has been told to stop since */
        return;
    }
    struct sf_roster roster;
    struct sf_spare_facts facts = facts_of(sim, process, &roster);
    sf_spare_choose(&process->pooled.spare, &facts, local_ms(sim, process));
    int64_t shard = process->pooled.spare.shard;
    sim->outcome.changes_of_shard += shard != SF_NO_SHARD && process->pooled.has_had_shard;
    process->pooled.has_had_shard = process->pooled.has_had_shard || shard != SF_NO_SHARD;
    process->pooled.is_leaving = false;

    sf_gate_free(process->gate);
    const struct process last = *process;
    *process = (struct process){
        .sim = sim,
        .id = last.id,
        .shard = (char)(shard == SF_NO_SHARD ? NO_SHARD : 'a' + shard),
        .incarnation = ++sim->tokens,
        .clock_offset_ms = last.clock_offset_ms,
        .clock_permille = last.clock_permille,
        .cut_off_until_ms = last.cut_off_until_ms,
        .delivered_ms[STREAM_LEASES] = last.delivered_ms[STREAM_LEASES],
        .membership = last.membership,
        .pooled = last.pooled,
    };
    note(sim, process, "sits down");
    replica_start(sim, process);
    if (sim->now_ms < last.blind_until_ms)
        work_blind(sim, process, last.blind_until_ms - sim->now_ms);
    step_after(sim, process, 0);
}

void pool_see_lease(struct sim *sim, struct process *process, const struct event *event)
{
    struct sf_sighting sighting = {
        {sim->ring.lease_namespace, lease_names[event->index]}, event->lease, false, ""};
    if (event->deleted)
        sf_membership_see_deleted(process->membership, &sighting, local_ms(sim, process));
    else
        sf_membership_see(process->membership, &sighting, local_ms(sim, process));
    if (process->shard == NO_SHARD)
        step_after(sim, process, 0);
}

void pool_join(struct sim *sim, struct process *process)
{
    struct pooled *pooled = &process->pooled;
    process->shard = NO_SHARD;
    process->is_old = false;
    pooled->born = process->incarnation;
    snprintf(pooled->identity, sizeof pooled->identity, "%d.%d", process->id, pooled->born);
    pooled->spare = sf_spare_new(pooled->identity, &no_flags, &lease_timing);
    process->membership = sf_membership_new(lease_timing.duration_ms, local_ms(sim, process));
    for (int shard = 0; shard < SHARDS; shard++) {
        if (sim->server.leases[shard].version)
            pool_see_lease(sim, process,
                           &(struct event){.index = shard, .lease = sim->server.leases[shard]});
    }
    step_after(sim, process, 0);
}

/* The ring */

void pool_resize(struct sim *sim)
{
    int64_t size = between(sim, 1, SHARDS);
    note(sim, NULL, "the pool now has %d shards", (int)size);
    sim->pool.ring.pool.shards = size;
    sim->ring.draining = letters + size;
    sim->ring.draining_count = (size_t)(SHARDS - size);
}

void pool_write_status(struct sim *sim, const bool named[SHARDS])
{
    struct sf_ring_pool *pool = &sim->pool.ring.pool;
    pool->observed_shards = pool->shards;
    pool->retiring_count = 0;
    for (int64_t shard = pool->shards; pool->shards && shard < SHARDS; shard++) {
        if (named[shard])
            sim->pool.retiring[pool->retiring_count++] = shard;
    }
}

void pool_start(struct sim *sim)
{
    sim->pool.ring = (struct sf_ring){.name = sim->ring.name,
                                      .protocol = sim->ring.protocol,
                                      .lease_namespace = sim->ring.lease_namespace,
                                      .pool.retiring = sim->pool.retiring};
    pool_resize(sim);
}

const char *pool_why_unsettled(const struct sim *sim)
{
    const struct sf_ring_pool *pool = &sim->pool.ring.pool;
    bool has_spare = false;
    bool is_led[SHARDS] = {0};
    for (const struct process *each = sim->processes; each < sim->processes + REPLICAS; each++) {
        if (!each->incarnation)
            continue;
        if (each->shard == NO_SHARD)
            has_spare = true;
        else if (replica_in_term(sim, each))
            is_led[each->shard - 'a'] = true;
        else if (each->pooled.born)
            return "a replica of the pool is a standby";
        if (each->pooled.born && each->shard != NO_SHARD &&
            !sf_pool_needs_leader(pool, sf_pool_shard_name(each->shard - 'a').text))
            return "a retired shard has a replica of the pool";
    }
    for (int shard = 0; shard < SHARDS; shard++) {
        if (has_spare && !is_led[shard] &&
            sf_pool_needs_leader(pool, sf_pool_shard_name(shard).text))
            return "a shard has no leader, and there is a spare";
    }
    return NULL;
}
