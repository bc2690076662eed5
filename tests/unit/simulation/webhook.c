/* A replica of the webhook: the real membership, admission and verdicts, with a rebalancer that
 * lists everything now and then. */
#include "shard/ring/verdict.h"
#include "sim.h"
#include "webhook/admission.h"

static const char *const lease_names[SHARDS] = {"sim.a", "sim.b", "sim.c"};

static struct sf_lease_name lease_of(const struct sim *sim, int shard)
{
    return (struct sf_lease_name){sim->ring.lease_namespace, lease_names[shard]};
}

struct sf_subject subject_of(int index)
{
    static const char *const names[OBJECTS] = {"v", "w", "x", "y", "z"};
    return (struct sf_subject){"test", "things", "home", names[index], "home", true};
}

void webhook_see_lease(struct sim *sim, struct process *process, const struct event *event)
{
    struct sf_sighting sighting = {lease_of(sim, event->index), event->lease, false, ""};
    if (event->deleted)
        sf_membership_see_deleted(process->membership, &sighting, local_ms(sim, process));
    else
        sf_membership_see(process->membership, &sighting, local_ms(sim, process));
}

static struct sf_roster roster_of(struct sim *sim, struct process *process, struct sf_arena *arena)
{
    return sf_membership_roster(process->membership, &sim->ring, local_ms(sim, process), arena,
                                NULL);
}

/* Admission */

void submit(struct sim *sim, int index, struct sf_marks asked)
{
    struct thing object = sim->server.things[STREAM_OBJECTS][index];
    struct sf_subject subject = subject_of(index);
    struct sf_admission_request write = {!object.version, marks_of(object), asked, SF_INDEPENDENT,
                                         &subject};
    struct process *webhook = &sim->processes[between(sim, REPLICAS, PROCESSES - 1)];
    if (webhook->incarnation && sim->now_ms >= webhook->frozen_until_ms) {
        struct sf_arena arena = {0};
        struct sf_roster roster = roster_of(sim, webhook, &arena);
        asked = sf_admit(&roster, &write).marks;
        sf_arena_clear(&arena);
    } else if (object.shard && (asked.shard[0] != object.shard || asked.drain[0] != object.drain)) {
        return; /* the admission policy denies it */
    }
    object.generation++;
    store(sim, STREAM_OBJECTS, index, with_marks(object, &asked));
}

/* Rebalancing */

static void on_marked(struct sim *sim, struct event *event)
{
    struct process *process = event->process;
    process->marking[event->index] = false;
    if (event->result == RESULT_OK && holds_lease(sim, process, event->thing.shard))
        courier_start(sim, process, event->index, event->thing, (char[]){event->thing.drain, '\0'});
}

static bool take_custody(struct sim *sim, struct process *process, int shard)
{
    struct sf_lease_name lease = lease_of(sim, shard);
    if (!process->contenders[shard].token &&
        local_ms(sim, process) >= sf_membership_failover_ms(process->membership, &sim->ring, lease))
        contender_start(sim, process, shard, sf_membership_lease(process->membership, lease));
    return holds_lease(sim, process, (char)('a' + shard));
}

static void act(struct sim *sim, struct process *process, int index, struct thing object,
                const struct sf_verdict *verdict)
{
    bool fails_over = verdict->action == SF_ACTION_FAIL_OVER;
    if (verdict->action == SF_ACTION_NONE || process->couriers[index].token ||
        process->marking[index] || (fails_over && !take_custody(sim, process, object.shard - 'a')))
        return;
    if (verdict->action == SF_ACTION_PLACE || object.drain) {
        courier_start(sim, process, index, object, verdict->target);
        return;
    }
    struct sf_marks marks = marks_of(object);
    marks = sf_marks_handing_off(&marks, verdict->target);
    process->marking[index] = true;
    request(sim, &(struct event){on_marked, process, .index = index, .serve = serve_relabel,
                                 .thing = with_marks(object, &marks)});
}

static void on_listed(struct sim *sim, struct event *event);

static void list(struct sim *sim, struct event *event)
{
    request(sim, &(struct event){on_listed, event->process, .serve = serve_list});
}

static void on_listed(struct sim *sim, struct event *event)
{
    struct process *process = event->process;
    schedule(sim, between(sim, 200, 1200), &(struct event){list, process});
    if (event->result != RESULT_OK)
        return;

    struct sf_arena arena = {0};
    struct sf_roster roster = roster_of(sim, process, &arena);
    bool needed[SHARDS] = {0};
    bool named[SHARDS] = {0};
    for (int i = 0; i < OBJECTS; i++) {
        struct thing object = event->list[STREAM_OBJECTS][i];
        if (!object.version)
            continue;
        struct sf_subject subject = subject_of(i);
        struct sf_marks marks = marks_of(object);
        struct sf_verdict verdict = sf_judge(&roster, &subject, &marks, NULL);
        act(sim, process, i, object, &verdict);
        if (object.shard)
            named[object.shard - 'a'] = true;
        if (verdict.action == SF_ACTION_FAIL_OVER)
            needed[object.shard - 'a'] = true;
    }
    sf_arena_clear(&arena);
    for (int shard = 0; shard < SHARDS; shard++) {
        if (!needed[shard])
            contender_tell(sim, process, shard,
                           named[shard] ? SF_LEASE_RELEASE : SF_LEASE_RELEASE_AND_DELETE, NULL);
    }
}

void webhook_start(struct sim *sim, struct process *process)
{
    process->membership = sf_membership_new(lease_timing.duration_ms, local_ms(sim, process));
    for (int shard = 0; shard < SHARDS; shard++) {
        if (sim->server.leases[shard].version)
            webhook_see_lease(sim, process,
                              &(struct event){.index = shard, .lease = sim->server.leases[shard]});
    }
    list(sim, &(struct event){.process = process});
}
