/* A replica of the webhook: the real membership, admission, verdicts and schedule, with a
 * rebalancer that lists everything now and then. */
#include "base/alloc.h"
#include "sim.h"
#include "webhook/admission.h"

#include <string.h>

enum {
    GIVEN_UP_RETRY_MS = 4000
};

static const char *const lease_names[SHARDS] = {"sim.a", "sim.b", "sim.c"};

static struct sf_lease_name lease_of(const struct sim *sim, int shard)
{
    return (struct sf_lease_name){sim->ring.lease_namespace, lease_names[shard]};
}

const char *tenant_name(int index)
{
    return index % 2 ? "odd" : "even";
}

struct sf_subject subject_of(int index)
{
    static const char *const names[OBJECTS] = {"v", "w", "x", "y", "z"};
    struct sf_subject subject = {"test", "things", tenant_name(index), names[index],
                                 .selected = true};
    memcpy(subject.tenant, tenant_name(index), strlen(tenant_name(index)));
    return subject;
}

void see_lease(const struct sim *sim, struct sf_membership *membership, const struct event *event,
               int64_t now_ms)
{
    struct sf_sighting sighting = {lease_of(sim, event->index), event->lease, false, ""};
    if (event->deleted)
        sf_membership_see_deleted(membership, &sighting, now_ms);
    else
        sf_membership_see(membership, &sighting, now_ms);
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
    asked.given_up = object.given_up;
    watchman_see_edit(sim, index);
    store(sim, STREAM_OBJECTS, index, with_marks(object, &asked));
}

/* Rebalancing */

void webhook_on_moved(struct sim *sim, struct process *process, int index, bool succeeded)
{
    struct sf_move_turn *turn = &process->plans[index].turn;
    if (succeeded)
        sf_schedule_finish(process->schedule, turn, local_ms(sim, process));
    else
        sf_schedule_remove(process->schedule, turn);
}

/* `token` is of the hold under which the drain label was written, if there was one. */
static void on_marked(struct sim *sim, struct event *event)
{
    struct process *process = event->process;
    struct planned_move *plan = &process->plans[event->index];
    char shard = plan->object.shard;
    plan->marking = false;
    if (event->result == RESULT_OK && plan->verdict.action == SF_ACTION_HAND_OFF)
        plan->drained = event->thing.version;
    else if (event->result == RESULT_OK && process->contenders[shard - 'a'].token == event->token)
        courier_start(sim, process, event->index, event->thing, plan->verdict.target,
                      &(struct sf_move_order){.exclusive = true});
    else
        webhook_on_moved(sim, process, event->index, false);
}

static bool take_custody(struct sim *sim, struct process *process, int shard)
{
    struct sf_lease_name lease = lease_of(sim, shard);
    if (!process->contenders[shard].token &&
        local_ms(sim, process) >= sf_membership_failover_ms(process->membership, &sim->ring, lease))
        contender_start(sim, process, shard, sf_membership_lease(process->membership, lease));
    return holds_lease(sim, process, (char)('a' + shard));
}

static void act(struct sim *sim, struct process *process, int index)
{
    struct planned_move *plan = &process->plans[index];
    struct thing object = plan->object;
    if (plan->verdict.action == SF_ACTION_FAIL_OVER &&
        !take_custody(sim, process, object.shard - 'a')) {
        webhook_on_moved(sim, process, index, false);
    } else if (plan->verdict.action == SF_ACTION_PLACE || object.drain) {
        courier_start(sim, process, index, object, plan->verdict.target,
                      &(struct sf_move_order){0});
    } else {
        struct sf_marks marks = marks_of(object);
        marks = sf_marks_handing_off(&marks, plan->verdict.target);
        plan->marking = true;
        request(sim, &(struct event){on_marked, process, .index = index, .serve = serve_relabel,
                                     .token = process->contenders[object.shard - 'a'].token,
                                     .thing = with_marks(object, &marks)});
    }
}

static void plan_move(struct sim *sim, struct process *process, int index, struct thing object,
                      const struct sf_verdict *verdict)
{
    struct planned_move *plan = &process->plans[index];
    int64_t now_ms = local_ms(sim, process);
    if (plan->marking || process->couriers[index].token || object.version < plan->drained)
        return;
    if (plan->drained && object.drain && verdict->action == SF_ACTION_NONE)
        return; /* its shard has yet to finish */
    if (plan->drained) {
        webhook_on_moved(sim, process, index, object.shard != plan->object.shard);
        plan->not_before_ms = object.given_up ? now_ms + GIVEN_UP_RETRY_MS : 0;
        plan->drained = 0;
    }
    bool hands_off = verdict->action == SF_ACTION_HAND_OFF;
    bool wanted =
        verdict->action != SF_ACTION_NONE && (!hands_off || now_ms >= plan->not_before_ms);
    if (!wanted || verdict->action != plan->verdict.action || object.shard != plan->object.shard)
        sf_schedule_remove(process->schedule, &plan->turn);
    plan->object = object;
    plan->verdict = *verdict;
    if (wanted && plan->turn.state == SF_TURN_NONE)
        sf_schedule_add(process->schedule, &plan->turn,
                        hands_off ? SF_MOVES_HANDOFF : SF_MOVES_CARRIED,
                        (char[]){object.shard, '\0'}, tenant_name(index));
}

static void begin_moves(struct sim *sim, struct event *event)
{
    struct process *process = event->process;
    int64_t wake_ms;
    struct sf_move_turn *turn;
    while ((turn = sf_schedule_next(process->schedule, local_ms(sim, process), &wake_ms)))
        act(sim, process, (int)(SF_CONTAINER_OF(turn, struct planned_move, turn) - process->plans));
    if (wake_ms < SF_NEVER)
        schedule(sim, delay_until(sim, process, wake_ms), &(struct event){begin_moves, process});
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
        plan_move(sim, process, i, object, &verdict);
        if (object.shard)
            named[object.shard - 'a'] = true;
        if (verdict.action == SF_ACTION_FAIL_OVER)
            needed[object.shard - 'a'] = true;
    }
    load_ask_for_move(sim, process, &roster, event->list[STREAM_OBJECTS]);
    sf_arena_clear(&arena);
    pool_write_status(sim, named);
    begin_moves(sim, event);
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
            see_lease(sim, process->membership,
                      &(struct event){.index = shard, .lease = sim->server.leases[shard]},
                      local_ms(sim, process));
    }
    process->schedule = sf_schedule_new(chance(sim, 50) ? 0 : 3, local_ms(sim, process));
    list(sim, &(struct event){.process = process});
}
