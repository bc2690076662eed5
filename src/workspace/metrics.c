#include "workspace/metrics.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/metrics.h"
#include "workspace/approval.h"
#include "workspace/dependencies.h"
#include "workspace/notices.h"

#include <pthread.h>

#define OTHER_TENANTS "(other)"

enum {
    MAX_TENANTS = 1000,
    PEAK_LASTS_MS = 60 * 60 * 1000,
};

static const struct sf_metric workspaces_metric = {"shardfleet_workspaces",
                                                   SF_GAUGE,
                                                   "Workspaces that this replica works on.",
                                                   {"controller", "state"}};
static const struct sf_metric runs_metric = {"shardfleet_workspace_runs_total",
                                             SF_COUNTER,
                                             "Runs that have ended.",
                                             {"controller", "operation", "result"}};
static const struct sf_metric drifts_metric = {"shardfleet_workspace_drifts_total",
                                               SF_COUNTER,
                                               "Drift checks that found new changes.",
                                               {"controller"}};
static const struct sf_metric cpu_metric = {"shardfleet_tenant_run_cpu_seconds_total",
                                            SF_COUNTER,
                                            "CPU time of a tenant's runs.",
                                            {"controller", "tenant"}};
static const struct sf_metric memory_metric = {"shardfleet_tenant_run_peak_memory_bytes",
                                               SF_GAUGE,
                                               "The most memory that one of them has lately taken.",
                                               {"controller", "tenant"}};

/* By the reason of the Synced condition. The first takes one that has none yet, and the last
 * any other. */
static const struct {
    const char *name;
    const char *reasons[4];
} STATES[] = {
    {"applying", {"Applying", "Destroying", "Running"}},
    {"synced", {"ReconcileSuccess"}},
    {"awaiting_approval", {SF_AWAITING_APPROVAL}},
    {"drifted", {SF_DRIFTED}},
    {"waiting", {SF_WAITING_FOR_DEPENDENCY, SF_WAITING_FOR_DEPENDENT}},
    {"held", {"Held", "SetAside", "StateNotSaved"}},
    {"paused", {"ReconcilePaused"}},
    {"cancelled", {SF_RUN_CANCELLED}},
    {"failing"},
};

struct tenant {
    int64_t peak_bytes, peak_ms;
    UT_hash_handle hh;
    char name[];
};

struct sf_workspace_metrics {
    pthread_mutex_t mutex;
    struct tenant *tenants;
    char controller[];
};

struct sf_workspace_metrics *sf_workspace_metrics_new(const char *controller)
{
    struct sf_workspace_metrics *metrics =
        SF_NEW_NAMED(struct sf_workspace_metrics, controller, controller);
    pthread_mutex_init(&metrics->mutex, NULL);
    SF_SERIES(&drifts_metric, controller); /* so that the first is seen as an increase */
    return metrics;
}

void sf_workspace_metrics_free(struct sf_workspace_metrics *metrics)
{
    SF_HASH_FREE_ALL(metrics->tenants, free);
    pthread_mutex_destroy(&metrics->mutex);
    free(metrics);
}

static size_t state_of(const sf_object *workspace)
{
    sf_value reason = sf_member(sf_condition_of(workspace, "Synced"), "reason");
    for (size_t i = 0; i < SF_COUNT_OF(STATES); i++)
        for (const char *const *known = STATES[i].reasons; *known; known++)
            if (sf_string_is(reason, *known))
                return i;
    return sf_is_set(reason) ? SF_COUNT_OF(STATES) - 1 : 0;
}

void sf_workspace_metrics_count(struct sf_workspace_metrics *metrics, sf_objects workspaces)
{
    size_t counts[SF_COUNT_OF(STATES)] = {0};
    for (size_t i = 0; i < workspaces.count; i++)
        counts[state_of(workspaces.items[i])]++;
    for (size_t i = 0; i < SF_COUNT_OF(STATES); i++)
        sf_series_set(SF_SERIES(&workspaces_metric, metrics->controller, STATES[i].name),
                      (double)counts[i]);
}

void sf_workspace_metrics_ran(struct sf_workspace_metrics *metrics, const struct sf_recent_run *run)
{
    sf_series_add(SF_SERIES(&runs_metric, metrics->controller, run->operation, run->result), 1);
}

void sf_workspace_metrics_drifted(struct sf_workspace_metrics *metrics)
{
    sf_series_add(SF_SERIES(&drifts_metric, metrics->controller), 1);
}

static struct tenant *tenant_named(struct sf_workspace_metrics *metrics, const char *name)
{
    struct tenant *tenant;
    HASH_FIND_STR(metrics->tenants, name, tenant);
    if (!tenant && HASH_COUNT(metrics->tenants) >= MAX_TENANTS) {
        name = OTHER_TENANTS;
        HASH_FIND_STR(metrics->tenants, name, tenant);
    }
    if (!tenant) {
        tenant = SF_NEW_NAMED(struct tenant, name, name);
        HASH_ADD_STR(metrics->tenants, name, tenant);
    }
    return tenant;
}

void sf_workspace_metrics_used(struct sf_workspace_metrics *metrics, const char *tenant_name,
                               int64_t cpu_ms, int64_t peak_memory_bytes)
{
    pthread_mutex_lock(&metrics->mutex);
    struct tenant *tenant = tenant_named(metrics, tenant_name);
    if (peak_memory_bytes >= tenant->peak_bytes || sf_now_ms() - tenant->peak_ms > PEAK_LASTS_MS) {
        tenant->peak_bytes = peak_memory_bytes;
        tenant->peak_ms = sf_now_ms();
    }
    sf_series_add(SF_SERIES(&cpu_metric, metrics->controller, tenant->name), (double)cpu_ms / 1000);
    sf_series_set(SF_SERIES(&memory_metric, metrics->controller, tenant->name),
                  (double)tenant->peak_bytes);
    pthread_mutex_unlock(&metrics->mutex);
}
