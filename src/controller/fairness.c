#include "controller/fairness.h"

#include "base/duration.h"

#include <assert.h>

/* A tenant with nothing queued is remembered, or pausing would wipe out what it has used. */
enum {
    MAX_UNHELD = 1024
};

void sf_fairness_free(struct sf_fairness *fairness)
{
    SF_HASH_FREE_ALL(fairness->tenants, free);
    sf_heap_free(&fairness->line);
}

struct sf_tenant *sf_tenant_hold(struct sf_fairness *fairness, const char *name)
{
    struct sf_tenant *tenant;
    HASH_FIND_STR(fairness->tenants, name, tenant);
    if (!tenant) {
        tenant = SF_NEW_NAMED(struct sf_tenant, name, name);
        HASH_ADD_STR(fairness->tenants, name, tenant);
    } else if (tenant->holds == 0) {
        DL_DELETE(fairness->unheld, tenant);
        fairness->unheld_count--;
    }
    tenant->holds++;
    return tenant;
}

void sf_tenant_release(struct sf_fairness *fairness, struct sf_tenant *tenant)
{
    if (--tenant->holds > 0)
        return;
    assert(!tenant->ready && !tenant->running && !tenant->backlog);
    DL_APPEND(fairness->unheld, tenant);
    if (++fairness->unheld_count > MAX_UNHELD) {
        struct sf_tenant *oldest = fairness->unheld;
        DL_DELETE(fairness->unheld, oldest);
        HASH_DEL(fairness->tenants, oldest);
        fairness->unheld_count--;
        free(oldest);
    }
}

static int64_t used_us(const struct sf_tenant *tenant, int64_t now_us)
{
    return tenant->used_us + (int64_t)tenant->running * (now_us - tenant->charged_at_us);
}

static void charge(struct sf_tenant *tenant, int64_t now_us)
{
    tenant->used_us = used_us(tenant, now_us);
    tenant->charged_at_us = now_us;
}

static bool may_start(const struct sf_fairness *fairness, const struct sf_tenant *tenant)
{
    return tenant->ready && (!fairness->max_running || tenant->running < fairness->max_running) &&
           (!fairness->max_backlog || tenant->backlog < fairness->max_backlog);
}

static void update_line(struct sf_fairness *fairness, struct sf_tenant *tenant)
{
    if (!tenant->running && may_start(fairness, tenant))
        sf_heap_set(&fairness->line, &tenant->in_line, tenant->used_us);
    else
        sf_heap_remove(&fairness->line, &tenant->in_line);
}

static struct sf_tenant *first_in_line(const struct sf_fairness *fairness)
{
    struct sf_heap_node *first = sf_heap_first(&fairness->line);
    return first ? SF_CONTAINER_OF(first, struct sf_tenant, in_line) : NULL;
}

static struct sf_tenant *least_served(const struct sf_fairness *fairness, int64_t now_us)
{
    struct sf_tenant *best = first_in_line(fairness);
    for (struct sf_tenant *tenant = fairness->working; tenant; tenant = tenant->next) {
        if (may_start(fairness, tenant) &&
            (!best || used_us(tenant, now_us) < used_us(best, now_us)))
            best = tenant;
    }
    return best;
}

struct sf_tenant *sf_fairness_pick(const struct sf_fairness *fairness, int64_t now_us)
{
    if (!fairness->workers || fairness->running < fairness->workers)
        return least_served(fairness, now_us);
    size_t lent = fairness->running - fairness->workers;
    return lent < fairness->stalled && lent < fairness->max_lent ? first_in_line(fairness) : NULL;
}

void sf_tenant_add_ready(struct sf_fairness *fairness, struct sf_tenant *tenant, int64_t now_us)
{
    if (!tenant->ready) {
        const struct sf_tenant *next = least_served(fairness, now_us);
        if (next)
            fairness->level_us = sf_max(fairness->level_us, used_us(next, now_us));
        charge(tenant, now_us);
        tenant->used_us = sf_max(tenant->used_us, fairness->level_us);
    }
    tenant->ready++;
    update_line(fairness, tenant);
}

void sf_tenant_drop_ready(struct sf_fairness *fairness, struct sf_tenant *tenant)
{
    tenant->ready--;
    update_line(fairness, tenant);
}

void sf_tenant_start(struct sf_fairness *fairness, struct sf_tenant *tenant, int64_t now_us)
{
    charge(tenant, now_us);
    fairness->level_us = sf_max(fairness->level_us, tenant->used_us);
    fairness->running++;
    if (tenant->running++ == 0)
        DL_APPEND(fairness->working, tenant);
    sf_tenant_drop_ready(fairness, tenant);
}

void sf_tenant_stop(struct sf_fairness *fairness, struct sf_tenant *tenant, int64_t now_us)
{
    charge(tenant, now_us);
    fairness->running--;
    if (--tenant->running == 0)
        DL_DELETE(fairness->working, tenant);
    update_line(fairness, tenant);
}

struct sf_tenant *sf_tenant_add_backlog(struct sf_fairness *fairness, const char *name)
{
    struct sf_tenant *tenant = sf_tenant_hold(fairness, name);
    tenant->backlog++;
    update_line(fairness, tenant);
    return tenant;
}

void sf_tenant_drop_backlog(struct sf_fairness *fairness, struct sf_tenant *tenant)
{
    tenant->backlog--;
    update_line(fairness, tenant);
    sf_tenant_release(fairness, tenant);
}
