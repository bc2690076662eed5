#include "controller/tenant_metrics.h"

#include "base/duration.h"
#include "base/metrics.h"

/* Longer than a scrape interval, so that a series is read before it goes. */
#define QUIET_US (INT64_C(120) * 1000000)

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
    struct sf_series *series[FAMILY_COUNT];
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
    struct slot *by_use; /* least recently used first */
    struct slot *other;  /* made when it is first needed */
};

static struct slot *new_slot(const struct sf_tenant_metrics *metrics, const char *tenant)
{
    struct slot *slot = SF_NEW_NAMED(struct slot, tenant, tenant);
    slot->waiting_since_us = SF_NEVER;
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        slot->series[i] = SF_SERIES(&families[i], metrics->controller, tenant);
    return slot;
}

static void free_slot(struct slot *slot)
{
    for (size_t i = 0; slot && i < FAMILY_COUNT; i++)
        sf_series_remove(slot->series[i]);
    free(slot);
}

/* Returns false if every slot is in use. */
static bool make_room(struct sf_tenant_metrics *metrics, int64_t now_us)
{
    if (HASH_COUNT(metrics->by_tenant) < SF_MAX_TENANT_SERIES)
        return true;
    struct slot *quietest = metrics->by_use;
    if (now_us - quietest->used_at_us < QUIET_US)
        return false;
    HASH_DEL(metrics->by_tenant, quietest);
    DL_DELETE(metrics->by_use, quietest);
    free_slot(quietest);
    return true;
}

static struct slot *slot_for(struct sf_tenant_metrics *metrics, const char *tenant, int64_t now_us)
{
    struct slot *slot;
    HASH_FIND_STR(metrics->by_tenant, tenant, slot);
    if (slot) {
        DL_DELETE(metrics->by_use, slot);
    } else if (make_room(metrics, now_us)) {
        slot = new_slot(metrics, tenant);
        HASH_ADD_STR(metrics->by_tenant, tenant, slot);
    } else {
        if (!metrics->other)
            metrics->other = new_slot(metrics, "(other)");
        return metrics->other;
    }
    slot->used_at_us = now_us;
    DL_APPEND(metrics->by_use, slot);
    return slot;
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
    sf_series_observe(slot_for(metrics, tenant, now_us)->series[WAIT], seconds);
}

void sf_tenant_metrics_worked(struct sf_tenant_metrics *metrics, const char *tenant, double seconds,
                              int64_t now_us)
{
    sf_series_add(slot_for(metrics, tenant, now_us)->series[WORKER_TIME], seconds);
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
        struct slot *slot = slot_for(metrics, tenant->name, now_us);
        slot->depth += tenant->ready;
        slot->waiting_since_us = sf_min(slot->waiting_since_us, sf_tenant_waiting_since_us(tenant));
    }
    for (struct slot *slot = metrics->by_use; slot; slot = slot->next)
        publish(slot, now_us);
    if (metrics->other)
        publish(metrics->other, now_us);
}
