/* A replica of a shard: the real term and gate, driven as shard/owner/{owner,gatekeeper}.c drive
 * them. What they oversee is in work.c. */
#include "sim.h"

enum {
    GRACEFUL_MS = 12000,
    MARGIN_MS = 100,
};

static const char *const keys[OBJECTS] = {"0", "1", "2", "3", "4"};

static int index_of(const char *key)
{
    return key[0] - '0';
}

/* The gate */

static void on_advance(struct sim *sim, struct event *event);

static void advance_at(struct sim *sim, struct process *process, int64_t due_ms)
{
    if (due_ms >= process->advance_ms)
        return;
    process->advance_ms = due_ms;
    schedule(sim, due_ms ? delay_until(sim, process, due_ms) : 0,
             &(struct event){on_advance, process});
}

static void on_advance(struct sim *sim, struct event *event)
{
    struct process *process = event->process;
    process->advance_ms = SF_NEVER;
    advance_at(sim, process, sf_gate_advance(process->gate, local_ms(sim, process)));
}

static bool is_busy(void *user, const char *key)
{
    const struct process *process = user;
    return work_is_busy(process, index_of(key)) && process->sim->flaw != FLAW_NO_HANDOFF_WAIT;
}

static const char *tenant_of(void *user, const char *key)
{
    (void)user;
    return tenant_name(index_of(key));
}

static void on_opened(void *user, const char *key)
{
    struct process *process = user;
    for (int i = 0; i < OBJECTS; i++) {
        if (!key || i == index_of(key))
            work_recheck(process->sim, process, i);
    }
}

static void on_gates_read(struct sim *sim, struct process *process)
{
    sf_gate_has_read(process->gate);
    advance_at(sim, process, 0);
}

static void read_caches(void *user, bool all_caches)
{
    struct process *process = user;
    enum reading reading =
        process->sim->flaw == FLAW_NO_CHILDREN_READ ? READ_NOTHING : READ_CHILDREN;
    work_confirm(process->sim, process, all_caches ? READ_ALL : reading, on_gates_read);
}

static void *start_move(void *user, const char *key, const struct sf_move_order *order)
{
    struct process *process = user;
    int index = index_of(key);
    struct thing object = process->slots[index].cached[STREAM_OBJECTS];
    courier_start(process->sim, process, index, object, (char[]){object.drain, '\0'}, order);
    return &process->couriers[index];
}

static void call_off(void *user, void *courier)
{
    (void)user;
    ((struct courier *)courier)->token = 0;
}

void replica_on_moved(struct sim *sim, struct process *process, int index,
                      const struct sf_move_outcome *outcome)
{
    sf_gate_moved(process->gate, keys[index], outcome, "it failed", local_ms(sim, process));
    advance_at(sim, process, 0);
}

void replica_on_change(struct sim *sim, struct process *process, int index,
                       const struct sf_gate_news *news)
{
    if (sf_gate_see(process->gate, keys[index], news, local_ms(sim, process)))
        advance_at(sim, process, 0);
}

void replica_on_doubt(struct sim *sim, struct process *process, int index)
{
    sf_gate_doubt(process->gate, keys[index], local_ms(sim, process));
}

void replica_on_kept(struct sim *sim, struct process *process, unsigned kept)
{
    const char *named[OBJECTS];
    size_t count = 0;
    for (int i = 0; i < OBJECTS && sim->flaw != FLAW_NO_KEPT_KEYS; i++) {
        if (kept & 1U << i)
            named[count++] = keys[i];
    }
    sf_gate_set_kept(process->gate, named, count);
    advance_at(sim, process, 0);
}

bool replica_in_term(const struct sim *sim, const struct process *process)
{
    return sf_term_allows_work(&process->term) && holds_lease(sim, process, process->shard);
}

bool replica_is_open(const struct process *process, int index)
{
    return sf_gate_is_open(process->gate, keys[index]);
}

/* The term */

static void tell_lease(struct sim *sim, struct process *process, enum sf_lease_event_type type)
{
    contender_post(sim, process, process->shard - 'a', type, work_busy_keys(process));
}

static void on_confirmed(struct sim *sim, struct process *process)
{
    replica_step(sim, process, SF_TERM_CONFIRMED);
}

static void carry_out(struct sim *sim, struct process *process, enum sf_term_action action)
{
    switch (action) {
    case SF_TERM_WAIT:
        break;
    case SF_TERM_CONFIRM:
        work_confirm(sim, process, sim->flaw == FLAW_NO_LEADER_READ ? READ_NOTHING : READ_ALL,
                     on_confirmed);
        break;
    case SF_TERM_START:
        note(sim, process, "leads");
        sim->outcome.early_handovers += process->contenders[process->shard - 'a'].kept != 0;
        work_order(sim, process, SF_WORK_START);
        break;
    case SF_TERM_MAKE_WAY:
        note(sim, process, "makes way");
        work_order(sim, process, SF_WORK_HOLD);
        tell_lease(sim, process, SF_LEASE_MAKE_WAY);
        break;
    case SF_TERM_RECLAIM:
        tell_lease(sim, process, SF_LEASE_RECLAIM);
        break;
    case SF_TERM_CANCEL:
        work_order(sim, process, SF_WORK_CANCEL);
        break;
    case SF_TERM_ABANDON:
        note(sim, process, "abandons its work");
        work_order(sim, process, SF_WORK_ABANDON);
        break;
    case SF_TERM_RELEASE:
        sim->outcome.resignations += process->term.blind;
        work_order(sim, process, SF_WORK_ABANDON);
        tell_lease(sim, process, SF_LEASE_RELEASE);
        break;
    case SF_TERM_CONTEND:
        tell_lease(sim, process, SF_LEASE_RESUME);
        break;
    case SF_TERM_EXIT:
    case SF_TERM_END:
        if (action == SF_TERM_END && process->pooled.is_leaving) {
            schedule(sim, 0, &(struct event){pool_take_next_seat, process});
            break;
        }
        note(sim, process, "exits");
        process->incarnation = 0;
        break;
    }
}

static void on_wake(struct sim *sim, struct event *event)
{
    event->process->wake_ms = SF_NEVER;
    replica_step(sim, event->process, SF_TERM_TICK);
}

void replica_step(struct sim *sim, struct process *process, enum sf_term_event event)
{
    enum sf_term_action action;
    do {
        struct sf_term_facts facts = {
            work_state(process),
            sim->flaw == FLAW_NO_RESIGNING ? SF_NEVER : process->failing_since_ms,
            process->contenders[process->shard - 'a'].core.expiry_ms - MARGIN_MS};
        enum sf_term_state before = process->term.state;
        action = sf_term_step(&process->term, event, &facts, local_ms(sim, process));
        if (process->term.state != before) {
            sf_gate_follow_term(process->gate, process->term.state);
            advance_at(sim, process, 0);
        }
        carry_out(sim, process, action);
        event = SF_TERM_TICK;
    } while (action != SF_TERM_WAIT && process->incarnation);
    if (process->incarnation && process->term.wake_ms < process->wake_ms) {
        process->wake_ms = process->term.wake_ms;
        schedule(sim, delay_until(sim, process, process->wake_ms),
                 &(struct event){on_wake, process});
    }
}

void replica_on_progress(struct sim *sim, struct process *process)
{
    if (sf_gate_has_handoffs(process->gate))
        advance_at(sim, process, 0);
    if (process->term.state == SF_TERM_FINISHING)
        tell_lease(sim, process, SF_LEASE_KEEP_LESS);
    replica_step(sim, process, SF_TERM_TICK);
}

void replica_start(struct sim *sim, struct process *process)
{
    static const struct sf_gate_effects effects = {is_busy,     tenant_of,  on_opened,
                                                   read_caches, start_move, call_off};
    process->term = sf_term_new(GRACEFUL_MS, lease_timing.duration_ms);
    process->gate =
        sf_gate_new(&(struct sf_gate_options){&effects, process, true, lease_timing.duration_ms});
    process->advance_ms = process->wake_ms = process->failing_since_ms = SF_NEVER;
    work_start(sim, process);
    if (!process->pooled.born)
        contender_start(sim, process, process->shard - 'a', NULL);
}
