/* A load is work over time, both summed with the same decay. They change together, when a reconcile
 * ends, and not in between. A plain decaying mean would rise and fall with each reconcile of an
 * object that runs once a minute, and a balancer would chase that. The price is that an object
 * which stops must be noticed: once it is overdue, time is added with no work.
 *
 * The table is open-addressed, with linear probing. uthash's handle alone is larger than a slot. */
#include "controller/costs.h"

#include "base/alloc.h"
#include "base/text.h"
#include "kube/load_figures.h"

enum {
    LEAST_CAPACITY = 64,
    SWEEP_SLOTS = 4096,
    OVERDUE_SLACK_MS = 1000,
    FORGET_AFTER_MS = 2 * 3600 * 1000,
};

/* Times are in milliseconds, and wrap. Only their differences are used. */
struct sf_cost_slot {
    uint64_t id; /* 0 if the slot is free */
    struct sf_cost_account *account;
    uint32_t ended_ms; /* its last reconcile */
    uint32_t idle_ms;  /* how much of the time since then is in `span_ms` */
    float work_ms;
    float span_ms;
    float reconciles;
    float gap_ms; /* the longest between two reconciles, lately */
};

uint64_t sf_cost_id(const char *key)
{
    uint64_t hash = sf_hash_text(key, 0);
    return hash ? hash : 1;
}

/* The estimate */

static float larger(float a, float b)
{
    return a > b ? a : b;
}

static double load_of(const struct sf_cost_slot *slot)
{
    return slot->work_ms / larger(larger(slot->span_ms, SF_LOAD_LEAST_SPAN_MS), slot->work_ms);
}

static struct sf_cost cost_of(const struct sf_cost_slot *slot)
{
    if (slot->reconciles <= 0)
        return (struct sf_cost){slot->account};
    return (struct sf_cost){slot->account, load_of(slot), slot->work_ms / slot->reconciles,
                            (int64_t)larger(slot->span_ms, 1)};
}

static void credit(struct sf_cost_account *account, double load, int objects)
{
    account->objects += (size_t)objects;
    account->load = account->objects && account->load + load > 0 ? account->load + load : 0;
}

/* Adds the object to its sums, or with a `sign` of -1 takes it out of them. */
static void count(struct sf_costs *costs, const struct sf_cost_slot *slot, int sign)
{
    double load = sign * load_of(slot);
    credit(slot->account, load, sign);
    credit(&costs->total, load, sign);
}

/* Returns the share of the past that is kept. A span that is mostly one long pause is forgotten
 * sooner, or an object that wakes up would seem cheap for minutes. */
static float add_time(struct sf_cost_slot *slot, uint32_t time_ms)
{
    const float steady_ms = SF_LOAD_STEADY_MS;
    float memory_ms = steady_ms * steady_ms / larger(slot->span_ms, steady_ms);
    float kept = memory_ms / (memory_ms + (float)time_ms);
    slot->work_ms *= kept;
    slot->reconciles *= kept;
    slot->span_ms = slot->span_ms * kept + (float)time_ms;
    return kept;
}

static void add_reconcile(struct sf_cost_slot *slot, int64_t work_us, uint32_t now_ms)
{
    uint32_t gap_ms = now_ms - slot->ended_ms;
    float kept = add_time(slot, gap_ms - slot->idle_ms);
    slot->work_ms += (float)work_us / 1000;
    slot->reconciles++;
    slot->gap_ms = larger(slot->gap_ms * kept, (float)gap_ms);
    slot->idle_ms = 0;
}

static void fade(struct sf_costs *costs, struct sf_cost_slot *slot, uint32_t now_ms)
{
    float late_ms =
        (float)(now_ms - slot->ended_ms - slot->idle_ms) - (2 * slot->gap_ms + OVERDUE_SLACK_MS);
    if (slot->reconciles <= 0 || late_ms < 1)
        return;
    count(costs, slot, -1);
    add_time(slot, (uint32_t)late_ms);
    slot->idle_ms += (uint32_t)late_ms;
    count(costs, slot, 1);
}

/* The table */

/* The object's slot, or the free one where it would go. */
static struct sf_cost_slot *slot_for(const struct sf_costs *costs, uint64_t id)
{
    size_t mask = costs->capacity - 1;
    size_t at = id & mask;
    while (costs->slots[at].id && costs->slots[at].id != id)
        at = (at + 1) & mask;
    return &costs->slots[at];
}

static struct sf_cost_slot *find(const struct sf_costs *costs, uint64_t id)
{
    struct sf_cost_slot *slot = costs->capacity ? slot_for(costs, id) : NULL;
    return slot && slot->id ? slot : NULL;
}

static void resize(struct sf_costs *costs, size_t capacity)
{
    struct sf_costs old = *costs;
    costs->slots = sf_calloc(capacity, sizeof *costs->slots);
    costs->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].id)
            *slot_for(costs, old.slots[i].id) = old.slots[i];
    }
    free(old.slots);
}

/* Fills the hole with each later slot that a search would otherwise no longer reach. */
static void vacate(struct sf_costs *costs, struct sf_cost_slot *slot)
{
    count(costs, slot, -1);
    size_t mask = costs->capacity - 1;
    size_t hole = (size_t)(slot - costs->slots);
    for (size_t at = (hole + 1) & mask; costs->slots[at].id; at = (at + 1) & mask) {
        if (((at - costs->slots[at].id) & mask) >= ((at - hole) & mask)) {
            costs->slots[hole] = costs->slots[at];
            hole = at;
        }
    }
    costs->slots[hole] = (struct sf_cost_slot){0};
}

static uint32_t to_ms(int64_t time_us)
{
    return (uint32_t)(time_us / 1000);
}

struct sf_cost sf_costs_add(struct sf_costs *costs, uint64_t id, struct sf_cost_account *account,
                            int64_t work_us, int64_t now_us)
{
    if (costs->total.objects >= costs->capacity - costs->capacity / 8)
        resize(costs, costs->capacity ? 2 * costs->capacity : LEAST_CAPACITY);
    struct sf_cost_slot *slot = slot_for(costs, id);
    if (slot->id) {
        count(costs, slot, -1);
        add_reconcile(slot, work_us, to_ms(now_us));
    }
    slot->id = id;
    slot->account = account;
    slot->ended_ms = to_ms(now_us);
    count(costs, slot, 1);
    return cost_of(slot);
}

struct sf_cost sf_costs_get(struct sf_costs *costs, uint64_t id, int64_t now_us)
{
    struct sf_cost_slot *slot = find(costs, id);
    if (!slot)
        return (struct sf_cost){0};
    fade(costs, slot, to_ms(now_us));
    return cost_of(slot);
}

void sf_costs_sweep(struct sf_costs *costs, int64_t now_us)
{
    for (size_t i = 0; i < SWEEP_SLOTS && i < costs->capacity; i++) {
        struct sf_cost_slot *slot = &costs->slots[costs->swept++ & (costs->capacity - 1)];
        while (slot->id && to_ms(now_us) - slot->ended_ms >= FORGET_AFTER_MS)
            vacate(costs, slot);
        if (slot->id)
            fade(costs, slot, to_ms(now_us));
    }
    if (costs->capacity > LEAST_CAPACITY && costs->total.objects < costs->capacity / 4)
        resize(costs, costs->capacity / 2);
}

void sf_costs_forget(struct sf_costs *costs, uint64_t id)
{
    struct sf_cost_slot *slot = find(costs, id);
    if (slot)
        vacate(costs, slot);
}

void sf_costs_clear(struct sf_costs *costs)
{
    for (size_t i = 0; i < costs->capacity; i++) {
        if (costs->slots[i].id)
            count(costs, &costs->slots[i], -1);
    }
    free(costs->slots);
    *costs = (struct sf_costs){0};
}
