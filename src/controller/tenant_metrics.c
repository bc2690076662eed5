#include "controller/tenant_metrics.h"

#include "base/duration.h"
#include "base/metrics.h"

/* Longer than a scrape interval, so that a series is read before it goes. */
#define QUIET_US (INT64_C(120) * 1000000)
#define HALF_LIFE_US (INT64_C(60) * 1000000)

/* A tenant's load is the seconds that it has lately waited and worked, and this for each time, so
 * that many quick reconciles count too. */
static const double LOAD_OF_AN_EVENT = 0.01;
/* What a tenant needs beyond twice another's load to take its series. Equals never swap. */
static const double LOAD_MARGIN = 0.1;

enum {
    MAX_CONTENDERS = 1024
};

enum family {
    DEPTH,
    OLDEST_WAIT,
    WAIT,
    WORKER_TIME,
    FAMILY_COUNT,
};

static const struct sf_metric families[FAMILY_COUNT] = {
    [DEPTH] = {"shardfleet_tenant_queue_depth",
               SF_GAUGE,
               "A tenant's objects that are ready and wait for a worker.",
               {"controller", "tenant"}},
    [OLDEST_WAIT] = {"shardfleet_tenant_oldest_wait_seconds",
                     SF_GAUGE,
                     "How long the first of those has waited.",
                     {"controller", "tenant"}},
    [WAIT] = {"shardfleet_tenant_wait_seconds",
              SF_HISTOGRAM,
              "How long a tenant's ready objects wait for a worker.",
              {"controller", "tenant"}},
    [WORKER_TIME] = {"shardfleet_tenant_worker_seconds_total",
                     SF_COUNTER,
                     "Worker time that a tenant has had.",
                     {"controller", "tenant"}},
};

struct slot {
    struct sf_series *series[FAMILY_COUNT]; /* NULL for a contender */
    double load;
    int64_t used_at_us;
    size_t depth;
    int64_t waiting_since_us;
    struct slot *prev, *next;
    UT_hash_handle hh;
    char tenant[];
};

struct sf_tenant_metrics {
    const char *controller;
    struct slot *by_tenant;
    struct slot *shown; /* have series */
    size_t shown_count;
    struct slot *contenders; /* have none; least recently used first */
    struct slot *other;      /* made when it is first needed */
    int64_t halved_at_us;
};

static void add_series(const struct sf_tenant_metrics *metrics, struct slot *slot)
{
    slot->depth = 0;
    slot->waiting_since_us = SF_NEVER;
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        slot->series[i] = SF_SERIES(&families[i], metrics->controller, slot->tenant);
}

static void free_slot(struct slot *slot)
{
    for (size_t i = 0; slot && i < FAMILY_COUNT; i++)
        sf_series_remove(slot->series[i]);
    free(slot);
}

static void forget(struct sf_tenant_metrics *metrics, struct slot **list, struct slot *slot)
{
    HASH_DEL(metrics->by_tenant, slot);
    DL_DELETE(*list, slot);
    free_slot(slot);
}

static void let_loads_fade(struct sf_tenant_metrics *metrics, int64_t now_us)
{
    int64_t halvings = (now_us - metrics->halved_at_us) / HALF_LIFE_US;
    if (halvings <= 0)
        return;
    metrics->halved_at_us = now_us;
    for (struct slot *slot = metrics->by_tenant; slot; slot = slot->hh.next)
        slot->load /= (double)(INT64_C(1) << sf_min(halvings, 32));
}

/* The load that it takes to have this slot's series. */
static double price_of(const struct slot *slot, int64_t now_us)
{
    return now_us - slot->used_at_us >= QUIET_US ? 0 : 2 * slot->load + LOAD_MARGIN;
}

static bool make_room(struct sf_tenant_metrics *metrics, double load, int64_t now_us)
{
    if (metrics->shown_count < SF_MAX_TENANT_SERIES)
        return true;
    struct slot *cheapest = metrics->shown;
    for (struct slot *slot = cheapest->next; slot; slot = slot->next) {
        if (price_of(slot, now_us) < price_of(cheapest, now_us))
            cheapest = slot;
    }
    if (load < price_of(cheapest, now_us))
        return false;
    forget(metrics, &metrics->shown, cheapest);
    metrics->shown_count--;
    return true;
}

static struct slot *find_or_add(struct sf_tenant_metrics *metrics, const char *tenant)
{
    struct slot *slot;
    HASH_FIND_STR(metrics->by_tenant, tenant, slot);
    if (slot)
        return slot;
    if (HASH_COUNT(metrics->by_tenant) == SF_MAX_TENANT_SERIES + MAX_CONTENDERS)
        forget(metrics, &metrics->contenders, metrics->contenders);
    slot = SF_NEW_NAMED(struct slot, tenant, tenant);
    HASH_ADD_STR(metrics->by_tenant, tenant, slot);
    DL_APPEND(metrics->contenders, slot);
    return slot;
}

/* The slot whose series count for this one's tenant. */
static struct slot *show(struct sf_tenant_metrics *metrics, struct slot *slot, int64_t now_us)
{
    slot->used_at_us = now_us;
    if (slot->series[0])
        return slot;
    DL_DELETE(metrics->contenders, slot);
    if (make_room(metrics, slot->load, now_us)) {
        add_series(metrics, slot);
        DL_APPEND(metrics->shown, slot);
        metrics->shown_count++;
        return slot;
    }
    DL_APPEND(metrics->contenders, slot);
    if (!metrics->other) {
        metrics->other = SF_NEW_NAMED(struct slot, tenant, "(other)");
        add_series(metrics, metrics->other);
    }
    return metrics->other;
}

static struct slot *charge(struct sf_tenant_metrics *metrics, const char *tenant, double seconds,
                           int64_t now_us)
{
    let_loads_fade(metrics, now_us);
    struct slot *slot = find_or_add(metrics, tenant);
    slot->load += seconds + LOAD_OF_AN_EVENT;
    return show(metrics, slot, now_us);
}

struct sf_tenant_metrics *sf_tenant_metrics_new(const char *controller)
{
    struct sf_tenant_metrics *metrics = SF_NEW(struct sf_tenant_metrics);
    metrics->controller = controller;
    return metrics;
}

void sf_tenant_metrics_free(struct sf_tenant_metrics *metrics)
{
    SF_HASH_FREE_ALL(metrics->by_tenant, free_slot);
    free_slot(metrics->other);
    free(metrics);
}

void sf_tenant_metrics_waited(struct sf_tenant_metrics *metrics, const char *tenant, double seconds,
                              int64_t now_us)
{
    sf_series_observe(charge(metrics, tenant, seconds, now_us)->series[WAIT], seconds);
}

void sf_tenant_metrics_worked(struct sf_tenant_metrics *metrics, const char *tenant, double seconds,
                              int64_t now_us)
{
    sf_series_add(charge(metrics, tenant, seconds, now_us)->series[WORKER_TIME], seconds);
}

/* Sets the slot's gauges from what was counted, and clears the count for the next time. */
static void publish(struct slot *slot, int64_t now_us)
{
    sf_series_set(slot->series[DEPTH], (double)slot->depth);
    sf_series_set(slot->series[OLDEST_WAIT],
                  (double)sf_max(0, now_us - slot->waiting_since_us) / 1e6);
    slot->depth = 0;
    slot->waiting_since_us = SF_NEVER;
}

void sf_tenant_metrics_refresh(struct sf_tenant_metrics *metrics, const struct sf_queue *queue,
                               int64_t now_us)
{
    for (struct sf_tenant *tenant = queue->fairness.tenants; tenant; tenant = tenant->hh.next) {
        if (!tenant->ready)
            continue;
        /* Those that still wait have not been charged for it. */
        double waiting = (double)tenant->ready * LOAD_OF_AN_EVENT +
                         (double)(now_us - sf_tenant_waiting_since_us(tenant)) / 1e6;
        struct slot *slot = find_or_add(metrics, tenant->name);
        slot->load = slot->load > waiting ? slot->load : waiting;
        slot = show(metrics, slot, now_us);
        slot->depth += tenant->ready;
        slot->waiting_since_us = sf_min(slot->waiting_since_us, sf_tenant_waiting_since_us(tenant));
    }
    for (struct slot *slot = metrics->shown; slot; slot = slot->next)
        publish(slot, now_us);
    if (metrics->other)
        publish(metrics->other, now_us);
}
