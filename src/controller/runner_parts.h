/* What the two halves of a runner share: runner.c does the work, and runner_report.c shows it. */
#ifndef SF_CONTROLLER_RUNNER_PARTS_H
#define SF_CONTROLLER_RUNNER_PARTS_H

#include "controller/item.h"
#include "controller/meter.h"
#include "controller/metrics.h"
#include "controller/workers.h"

/* A reconcile on a worker. */
struct task {
    struct sf_runner *runner;
    struct sf_item *item;
    sf_reconcile *rc;
    sf_result result;
    struct sf_worker_task on_worker;
    struct sf_timer timeout;
    int64_t started_us;
    struct sf_metered_run metered;
    struct task *prev, *next;
};

enum duty {
    DUTY_OFF,
    DUTY_QUEUEING,
    DUTY_WORKING,
};

struct sf_runner {
    const sf_controller *controller;
    const struct sf_context *context;
    sf_callback wake;
    void *user;

    enum duty duty;
    struct sf_item *items;
    unsigned most_items; /* since the heap was last trimmed */
    struct task *tasks;
    struct sf_queue queue;
    struct sf_workers *workers;
    struct sf_writer *writer;
    struct sf_recorder *recorder;
    struct sf_follows *follows;
    struct sf_tracker *tracker;
    struct sf_meter *meter;
    struct sf_controller_metrics *metrics;
};

/* For sf_controller_metrics_new(). `user` is the runner. */
struct sf_controller_gauges sf_runner_read_gauges(void *user, int64_t now_us);

#endif
