#include "controller/metrics.h"

#include "base/metrics.h"
#include "controller/tenant_metrics.h"

enum family {
    ERRORS,
    TERMINAL_ERRORS,
    TIMEOUTS,
    RECONCILE_TIME,
    MAX_WORKERS,
    ACTIVE_WORKERS,
    PENDING_WRITES,
    FAILED_WRITES,
    DEPTH,
    ADDS,
    RETRIES,
    QUEUE_TIME,
    WORK_TIME,
    UNFINISHED,
    LONGEST,
    LOAD,
    BUSY,
    BLOCKED,
    BACKLOG,
    QUEUE_WAIT,
    WORKER_WAIT,
    FAMILY_COUNT,
};

static const struct sf_metric families[FAMILY_COUNT] = {
    [ERRORS] = {"controller_runtime_reconcile_errors_total",
                SF_COUNTER,
                "Reconciles that failed.",
                {"controller"}},
    [TERMINAL_ERRORS] = {"controller_runtime_terminal_reconcile_errors_total",
                         SF_COUNTER,
                         "Reconciles that failed and are not retried.",
                         {"controller"}},
    [TIMEOUTS] = {"controller_runtime_reconcile_timeouts_total",
                  SF_COUNTER,
                  "Reconciles cancelled by their timeout.",
                  {"controller"}},
    [RECONCILE_TIME] = {"controller_runtime_reconcile_time_seconds",
                        SF_HISTOGRAM,
                        "How long reconciles take.",
                        {"controller"}},
    [MAX_WORKERS] = {"controller_runtime_max_concurrent_reconciles",
                     SF_GAUGE,
                     "Workers that the controller may use.",
                     {"controller"}},
    [ACTIVE_WORKERS] = {"controller_runtime_active_workers",
                        SF_GAUGE,
                        "Workers in a reconcile.",
                        {"controller"}},
    [PENDING_WRITES] = {"shardfleet_pending_writes",
                        SF_GAUGE,
                        "Objects whose status or annotations wait to be written.",
                        {"controller"}},
    [FAILED_WRITES] = {"shardfleet_failed_writes_total",
                       SF_COUNTER,
                       "Writes of a status or of annotations that were given up.",
                       {"controller"}},
    [DEPTH] = {"workqueue_depth",
               SF_GAUGE,
               "Objects that are ready and wait for a worker.",
               {"name", "controller"}},
    [ADDS] = {"workqueue_adds_total",
              SF_COUNTER,
              "Requests for a reconcile.",
              {"name", "controller"}},
    [RETRIES] = {"workqueue_retries_total",
                 SF_COUNTER,
                 "Reconciles that asked to run again.",
                 {"name", "controller"}},
    [QUEUE_TIME] = {"workqueue_queue_duration_seconds",
                    SF_HISTOGRAM,
                    "How long ready objects wait for a worker.",
                    {"name", "controller"}},
    [WORK_TIME] = {"workqueue_work_duration_seconds",
                   SF_HISTOGRAM,
                   "How long objects hold a worker.",
                   {"name", "controller"}},
    [UNFINISHED] = {"workqueue_unfinished_work_seconds",
                    SF_GAUGE,
                    "The age of all running reconciles together.",
                    {"name", "controller"}},
    [LONGEST] = {"workqueue_longest_running_processor_seconds",
                 SF_GAUGE,
                 "The age of the oldest running reconcile.",
                 {"name", "controller"}},
    [LOAD] = {"shardfleet_load_workers",
              SF_GAUGE,
              "Workers that the objects' recurring reconciles keep occupied.",
              {"controller"}},
    [BUSY] = {"shardfleet_busy_workers",
              SF_GAUGE,
              "Workers in a reconcile, as a mean over the last few seconds.",
              {"controller"}},
    [BLOCKED] = {"shardfleet_blocked_workers",
                 SF_GAUGE,
                 "Of those, the ones that only waited for the API budget.",
                 {"controller"}},
    [BACKLOG] = {"shardfleet_backlog_seconds",
                 SF_GAUGE,
                 "Worker time that the queued objects should need.",
                 {"controller"}},
    [QUEUE_WAIT] = {"shardfleet_queue_wait_seconds",
                    SF_GAUGE,
                    "The recent wait in the queue, or the oldest waiter's if that is longer.",
                    {"controller"}},
    [WORKER_WAIT] = {"shardfleet_worker_wait_seconds",
                     SF_GAUGE,
                     "The part of that wait that more workers would cure.",
                     {"controller"}},
};

static const struct sf_metric reconcile_total = {"controller_runtime_reconcile_total",
                                                 SF_COUNTER,
                                                 "Reconciles, by result.",
                                                 {"controller", "result"}};

static const char *const results[] = {
    [SF_RESULT_DONE] = "success",
    [SF_RESULT_REQUEUE] = "requeue",
    [SF_RESULT_REQUEUE_AFTER] = "requeue_after",
    [SF_RESULT_RETRY] = "error",
    [SF_RESULT_TERMINAL] = "error",
    [SF_RESULT_POSTPONED] = "requeue_after",
};

struct sf_controller_metrics {
    struct sf_controller_gauges (*measure)(void *user, int64_t now_us);
    void *user;
    struct sf_series *series[FAMILY_COUNT];
    struct sf_series *by_verdict[SF_COUNT_OF(results)];
    struct sf_tenant_metrics *tenants;
};

static double seconds(int64_t duration_us)
{
    return (double)duration_us / 1e6;
}

static void set_load(const struct sf_controller_metrics *metrics,
                     const struct sf_controller_load *load)
{
    sf_series_set(metrics->series[LOAD], load->load);
    sf_series_set(metrics->series[BUSY], load->busy);
    sf_series_set(metrics->series[BLOCKED], load->blocked);
    sf_series_set(metrics->series[BACKLOG], seconds(load->backlog_ms * 1000));
    sf_series_set(metrics->series[QUEUE_WAIT],
                  seconds(sf_max(load->wait_ms, load->oldest_ms) * 1000));
    sf_series_set(metrics->series[WORKER_WAIT], seconds(load->worker_wait_ms * 1000));
}

static void refresh(void *user)
{
    struct sf_controller_metrics *metrics = user;
    int64_t now_us = sf_now_us();
    struct sf_controller_gauges gauges = metrics->measure(metrics->user, now_us);
    sf_series_set(metrics->series[ACTIVE_WORKERS], (double)gauges.running);
    sf_series_set(metrics->series[UNFINISHED], seconds(gauges.unfinished_us));
    sf_series_set(metrics->series[LONGEST], seconds(gauges.longest_us));
    sf_series_set(metrics->series[DEPTH], (double)gauges.queue->depth);
    sf_series_set(metrics->series[PENDING_WRITES], (double)gauges.pending_writes);
    set_load(metrics, &gauges.load);
    sf_tenant_metrics_refresh(metrics->tenants, gauges.queue, now_us);
}

struct sf_controller_metrics *
sf_controller_metrics_new(const sf_controller_options *options,
                          struct sf_controller_gauges (*measure)(void *user, int64_t now_us),
                          void *user)
{
    const char *name = options->name;
    struct sf_controller_metrics *metrics = SF_NEW(struct sf_controller_metrics);
    metrics->measure = measure;
    metrics->user = user;
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        metrics->series[i] = SF_SERIES(&families[i], name, name);
    for (size_t i = 0; i < SF_COUNT_OF(results); i++)
        metrics->by_verdict[i] = SF_SERIES(&reconcile_total, name, results[i]);
    sf_series_set(metrics->series[MAX_WORKERS], options->concurrency);
    metrics->tenants = sf_tenant_metrics_new(name);
    sf_metrics_add_collector(refresh, metrics);
    return metrics;
}

void sf_controller_metrics_free(struct sf_controller_metrics *metrics)
{
    sf_metrics_remove_collector(refresh, metrics);
    sf_tenant_metrics_free(metrics->tenants);
    free(metrics);
}

void sf_controller_metrics_added(struct sf_controller_metrics *metrics)
{
    sf_series_add(metrics->series[ADDS], 1);
}

void sf_controller_metrics_started(struct sf_controller_metrics *metrics, const struct sf_job *job,
                                   int64_t now_us)
{
    double waited = seconds(now_us - job->ready_at_us);
    sf_series_observe(metrics->series[QUEUE_TIME], waited);
    sf_tenant_metrics_waited(metrics->tenants, job->tenant->name, waited, now_us);
}

void sf_controller_metrics_finished(struct sf_controller_metrics *metrics, const sf_reconcile *rc,
                                    sf_result result, int64_t started_us, int64_t now_us)
{
    double took = seconds(now_us - started_us);
    int verdict = result.verdict;
    sf_series_add(metrics->by_verdict[verdict], 1);
    sf_series_observe(metrics->series[RECONCILE_TIME], took);
    sf_series_observe(metrics->series[WORK_TIME], took);
    if (verdict == SF_RESULT_RETRY || verdict == SF_RESULT_TERMINAL)
        sf_series_add(metrics->series[ERRORS], 1);
    if (verdict == SF_RESULT_TERMINAL)
        sf_series_add(metrics->series[TERMINAL_ERRORS], 1);
    else if (verdict != SF_RESULT_DONE)
        sf_series_add(metrics->series[RETRIES], 1);
    if (sf_run_cancellation(rc) == SF_CANCEL_TIMEOUT)
        sf_series_add(metrics->series[TIMEOUTS], 1);
    sf_tenant_metrics_worked(metrics->tenants, sf_run_tenant(rc), took, now_us);
}

void sf_controller_metrics_write_failed(struct sf_controller_metrics *metrics)
{
    sf_series_add(metrics->series[FAILED_WRITES], 1);
    sf_series_add(metrics->series[ERRORS], 1);
}
