#include "controller/runner.h"

#include "base/log.h"
#include "controller/background.h"
#include "controller/finalizer.h"
#include "controller/follow.h"
#include "controller/recorder.h"
#include "controller/runner_parts.h"
#include "controller/source.h"
#include "controller/status.h"
#include "controller/tracker.h"
#include "controller/writer.h"
#include "kube/object.h"

enum {
    /* Objects and Events of one tenant that may wait to be written before it has to wait itself. */
    MAX_BACKLOG = 1000,
    MAX_LENT_PLACES = 16,
    BURST_ITEMS = 4096, /* about a megabyte */
};
#define RESYNC_JITTER 0.1

static bool is_open(const struct sf_runner *runner, const sf_object *object)
{
    const struct sf_overseer *overseer = &runner->context->overseer;
    return overseer->is_open(overseer->user, sf_controller_resource(runner->controller), object);
}

static const char *tenant_of(const struct sf_runner *runner, const sf_object *object)
{
    const struct sf_overseer *overseer = &runner->context->overseer;
    return overseer->tenant(overseer->user, sf_controller_resource(runner->controller), object);
}

static void on_work_ended(void *user)
{
    const struct sf_runner *runner = user;
    runner->wake(runner->user);
    runner->context->overseer.progressed(runner->context->overseer.user);
}

/* The queue */

static void hold_at_gate(struct sf_runner *runner, struct sf_item *item)
{
    item->gated = true;
    sf_queue_remove(&runner->queue, &item->job);
}

static void enqueue(struct sf_runner *runner, const sf_object *object, enum sf_cause cause,
                    int64_t delay_ms)
{
    if (!sf_controller_wants(runner->controller, object) &&
        !sf_item_find(runner->items, sf_object_key(object)))
        return;
    struct sf_item *item = sf_item_for(&runner->items, sf_object_key(object));
    if (!is_open(runner, object)) {
        hold_at_gate(runner, item);
        return;
    }
    if (item->gated) {
        /* It has waited already, so the debounce does not delay a handoff. A resize brings many
         * objects that lack nothing. As changes they would hold up the real ones, and look like a
         * load that calls for another resize. */
        bool is_settled =
            item->is_newcomer && !sf_is_deleting(object) && sf_status_is_current(object);
        item->gated = item->is_newcomer = false;
        cause = is_settled ? SF_CAUSE_RESYNC : SF_CAUSE_REQUEUE;
        delay_ms = 0;
    }
    if (item->job.state != SF_JOB_READY)
        sf_controller_metrics_added(runner->metrics);
    sf_queue_add(&runner->queue, &item->job, tenant_of(runner, object), cause, delay_ms * 1000,
                 sf_now_us());
    runner->wake(runner->user);
}

void sf_runner_enqueue(struct sf_runner *runner, const char *key, enum sf_cause cause,
                       int64_t delay_ms)
{
    const sf_object *object =
        runner->duty == DUTY_OFF ? NULL : sf_controller_get(runner->controller, key);
    if (object)
        enqueue(runner, object, cause, delay_ms);
    sf_object_unref(object);
}

void sf_runner_enqueue_added(struct sf_runner *runner, const char *key)
{
    sf_runner_enqueue(runner, key, SF_CAUSE_CHANGE, 0);
    struct sf_item *item = sf_item_find(runner->items, key);
    if (item)
        item->is_newcomer = item->gated;
}

/* Reconciles */

static void keep_outcome(const struct task *task)
{
    struct sf_runner *runner = task->runner;
    struct sf_item *item = task->item;
    struct sf_draft *draft = sf_run_draft(task->rc);
    const char *tenant = sf_run_tenant(task->rc);
    item->futile_applies = draft->futile;
    draft->futile = (struct sf_futile){0};
    sf_writer_add(runner->writer, item->key, &draft->edits, tenant);
    sf_run_send_events(task->rc);

    int64_t delay_ms = sf_item_weigh_result(item, task->result);
    int64_t resync_ms = runner->controller->options.resync_period_ms;
    if (delay_ms < SF_NEVER)
        sf_runner_enqueue(runner, item->key, SF_CAUSE_REQUEUE, delay_ms);
    /* A resync does not cut a backoff short. */
    if (resync_ms && !item->failures &&
        sf_controller_wants(runner->controller, sf_run_object(task->rc)))
        sf_runner_enqueue(runner, item->key, SF_CAUSE_RESYNC,
                          sf_jitter_ms(resync_ms, RESYNC_JITTER));
}

/* A start-up gives every object an item, whose memory would otherwise stay with the process. */
static void trim_after_burst(struct sf_runner *runner)
{
    unsigned count = HASH_COUNT(runner->items);
    if (count > runner->most_items) {
        runner->most_items = count;
    } else if (runner->most_items >= BURST_ITEMS && count < runner->most_items / 64) {
        runner->most_items = count;
        sf_trim_heap();
    }
}

static void finish(void *user)
{
    struct task *task = user;
    struct sf_runner *runner = task->runner;
    struct sf_item *item = task->item;
    int64_t now_us = sf_now_us();
    sf_timer_stop(&task->timeout);
    sf_controller_metrics_finished(runner->metrics, task->rc, task->result, task->started_us,
                                   now_us);
    bool abandoned = sf_run_cancellation(task->rc) == SF_CANCEL_ABANDONED;
    if (!abandoned)
        keep_outcome(task);
    sf_meter_finish(runner->meter, &task->metered, now_us);
    if (abandoned)
        sf_meter_forget(runner->meter, item->key);

    sf_queue_finish(&runner->queue, &item->job, now_us);
    DL_DELETE(runner->tasks, task);
    item->rc = NULL;
    sf_reconcile_free(task->rc);
    free(task);
    sf_item_free_if_blank(&runner->items, item);
    trim_after_burst(runner);
    on_work_ended(runner);
}

static void work(void *user)
{
    struct task *task = user;
    int64_t began_us = sf_now_us();
    task->result = sf_run_reconciler(task->rc);
    sf_run_collect_edits(task->rc);
    task->metered.on_worker_us = sf_now_us() - began_us;
}

static void on_timeout(void *rc)
{
    sf_run_cancel(rc, SF_CANCEL_TIMEOUT);
}

static void on_stalled(void *user, bool stalled)
{
    const struct task *task = user;
    struct sf_runner *runner = task->runner;
    sf_queue_set_stalled(&runner->queue, &task->item->job, stalled);
    if (stalled && runner->queue.depth)
        runner->wake(runner->user);
}

static void on_summoned(void *user, const char *key)
{
    sf_runner_enqueue(((struct task *)user)->runner, key, SF_CAUSE_REQUEUE, 0);
}

static void start(struct sf_runner *runner, struct sf_item *item, const sf_object *object,
                  int64_t now_us)
{
    const sf_controller_options *options = &runner->controller->options;
    struct task *task = SF_NEW(struct task);
    *task = (struct task){.runner = runner, .item = item, .started_us = now_us};
    sf_follows_forget(runner->follows, item->key);
    sf_tracker_forget(runner->tracker, item->key);
    task->rc = item->rc = sf_reconcile_new(&(struct sf_run_options){
        .controller = runner->controller,
        .context = runner->context,
        .writer = runner->writer,
        .follows = runner->follows,
        .tracker = runner->tracker,
        .recorder = runner->recorder,
        .object = sf_writer_preview(runner->writer, object),
        .tenant = item->job.tenant->name, /* held until the job finishes */
        .stalled = on_stalled,
        .enqueue = on_summoned,
        .user = task,
    });
    sf_run_draft(task->rc)->was_futile = item->futile_applies;
    item->futile_applies = (struct sf_futile){0};

    sf_timer_init(&task->timeout, runner->context->loop, on_timeout, task->rc);
    if (options->timeout_ms)
        sf_timer_after(&task->timeout, options->timeout_ms);
    DL_APPEND(runner->tasks, task);
    sf_meter_start(runner->meter, &task->metered, &item->job, sf_run_budget_wait(task->rc), now_us);
    sf_controller_metrics_started(runner->metrics, &item->job, now_us);
    SF_DEBUG("reconciling", "controller", options->name, "object", item->key);
    task->on_worker = (struct sf_worker_task){work, finish, task};
    sf_workers_run(runner->workers, &task->on_worker);
}

static bool may_start(const struct sf_runner *runner)
{
    return runner->duty == DUTY_WORKING && runner->queue.depth && sf_in_term(runner->context);
}

bool sf_runner_start_one(struct sf_runner *runner, int64_t now_us)
{
    struct sf_job *job;
    while (may_start(runner) && (job = sf_queue_take(&runner->queue, now_us))) {
        struct sf_item *item = SF_CONTAINER_OF(job, struct sf_item, job);
        const sf_object *object = sf_controller_get(runner->controller, item->key);
        bool open = object && is_open(runner, object);
        if (open) {
            start(runner, item, object, now_us);
        } else {
            sf_queue_finish(&runner->queue, job, now_us);
            hold_at_gate(runner, item);
        }
        sf_object_unref(object);
        if (open)
            return true;
    }
    return false;
}

int64_t sf_runner_advance(struct sf_runner *runner, int64_t now_us)
{
    return sf_queue_advance(&runner->queue, now_us);
}

static void on_write_failed(void *user, const struct sf_write_failure *failure)
{
    struct sf_runner *runner = user;
    sf_runner_warn(runner, failure->key, failure->reason, failure->message);
    if (failure->retry_ms == SF_NEVER)
        return;
    sf_controller_metrics_write_failed(runner->metrics);
    sf_runner_enqueue(runner, failure->key, SF_CAUSE_REQUEUE, failure->retry_ms);
    struct sf_item *item = sf_item_find(runner->items, failure->key);
    if (item)
        sf_item_set_back(item, failure->failures, failure->retry_ms, failure->message);
}

/* Orders */

static void enqueue_all(struct sf_runner *runner)
{
    sf_objects objects = sf_informer_list(sf_source_cache(runner->controller->inputs[0]->source));
    for (size_t i = 0; i < objects.count; i++)
        enqueue(runner, objects.items[i], SF_CAUSE_RESYNC, 0);
    sf_objects_free(&objects);
}

static void forget_all(struct sf_runner *runner)
{
    runner->duty = DUTY_OFF;
    sf_meter_reset(runner->meter, sf_now_us());
    sf_tracker_forget(runner->tracker, NULL);
    struct sf_item *item, *after;
    HASH_ITER (hh, runner->items, item, after)
        sf_item_forget(&runner->items, item, &runner->queue);
}

static void cancel_all(const struct sf_runner *runner, enum sf_cancel reason)
{
    for (const struct task *task = runner->tasks; task; task = task->next)
        sf_run_cancel(task->rc, reason);
}

void sf_runner_order(struct sf_runner *runner, enum sf_work_order order)
{
    switch (order) {
    case SF_WORK_START:
        if (runner->duty == DUTY_OFF)
            sf_meter_reset(runner->meter, sf_now_us());
        runner->duty = DUTY_WORKING;
        enqueue_all(runner);
        break;
    case SF_WORK_HOLD:
        runner->duty = DUTY_QUEUEING;
        break;
    case SF_WORK_YIELD:
        forget_all(runner);
        break;
    case SF_WORK_CANCEL:
        cancel_all(runner, SF_CANCEL_SHUTDOWN);
        break;
    case SF_WORK_ABANDON:
        cancel_all(runner, SF_CANCEL_ABANDONED);
        sf_writer_drop(runner->writer, NULL);
        sf_recorder_drop(runner->recorder);
        forget_all(runner);
        break;
    }
}

void sf_runner_abandon(struct sf_runner *runner, const char *key)
{
    struct sf_item *item = sf_item_find(runner->items, key);
    if (item && item->rc)
        sf_run_cancel(item->rc, SF_CANCEL_ABANDONED);
    sf_writer_drop(runner->writer, key);
    sf_meter_forget(runner->meter, key);
    sf_follows_forget(runner->follows, key);
    sf_tracker_forget(runner->tracker, key);
    if (item)
        sf_item_forget(&runner->items, item, &runner->queue);
    on_work_ended(runner);
}

/* A gate that has closed needs nothing here: it is asked again before each start. */
void sf_runner_recheck(struct sf_runner *runner, const char *key)
{
    for (const struct sf_item *item = key ? sf_item_find(runner->items, key) : runner->items; item;
         item = key ? NULL : item->hh.next) {
        if (item->gated)
            sf_runner_enqueue(runner, item->key, SF_CAUSE_REQUEUE, 0);
    }
}

void sf_runner_warn(struct sf_runner *runner, const char *key, const char *reason,
                    const char *message)
{
    const sf_object *object = sf_controller_get(runner->controller, key);
    if (object)
        sf_recorder_add(runner->recorder, object, tenant_of(runner, object),
                        &(struct sf_note){SF_EVENT_WARNING, reason, message});
    sf_object_unref(object);
}

/* Questions */

const sf_controller *sf_runner_controller(const struct sf_runner *runner)
{
    return runner->controller;
}

struct sf_follows *sf_runner_follows(const struct sf_runner *runner)
{
    return runner->follows;
}

struct sf_meter *sf_runner_meter(const struct sf_runner *runner)
{
    return runner->meter;
}

bool sf_runner_is_listening(const struct sf_runner *runner)
{
    return runner->duty != DUTY_OFF;
}

bool sf_runner_is_gated(const struct sf_runner *runner, const sf_object *object)
{
    const struct sf_item *item = sf_item_find(runner->items, sf_object_key(object));
    return (item && item->gated) || !is_open(runner, object);
}

const sf_object *sf_runner_expects(const struct sf_runner *runner, const sf_object *object)
{
    return sf_writer_preview_in_flight(runner->writer, object);
}

enum sf_work_state sf_runner_state(const struct sf_runner *runner)
{
    if (runner->tasks)
        return SF_WORK_RUNNING;
    bool writing = sf_writer_count(runner->writer) || sf_recorder_is_busy(runner->recorder);
    return writing ? SF_WORK_WRITING : SF_WORK_IDLE;
}

bool sf_runner_is_busy(const struct sf_runner *runner, const char *key)
{
    const struct sf_item *item = sf_item_find(runner->items, key);
    return (item && item->rc) || sf_writer_is_writing(runner->writer, key) ||
           sf_background_is_busy(runner->controller->manager->background, runner->controller, key);
}

/* Life */

static const char *key_of(const struct sf_job *job)
{
    return SF_CONTAINER_OF(job, const struct sf_item, job)->key;
}

static const struct sf_job *find_job(void *runner, const char *key)
{
    const struct sf_item *item = sf_item_find(((struct sf_runner *)runner)->items, key);
    return item ? &item->job : NULL;
}

static void on_followed_change(void *runner, const char *key)
{
    sf_runner_enqueue(runner, key, SF_CAUSE_CHANGE, 0);
}

struct sf_runner *sf_runner_new(const sf_controller *controller, const struct sf_context *context,
                                sf_callback wake, void *user)
{
    const sf_controller_options *options = &controller->options;
    struct sf_runner *runner = SF_NEW(struct sf_runner);
    *runner = (struct sf_runner){controller, context, wake, user};
    /* A reconciler with one worker need not be safe on threads. One that keeps a spare has made
     * its own room, and its reconciles are too heavy to add to. */
    bool lends = options->lends_workers && options->concurrency > 1 && !options->spare_worker;
    runner->queue = (struct sf_queue){
        .debounce_us = options->debounce_ms * 1000,
        .debounce_max_us = options->debounce_max_ms * 1000,
        .fairness = {.workers = (size_t)options->concurrency,
                     .max_lent = lends ? MAX_LENT_PLACES : 0,
                     .max_running = (size_t)options->max_per_tenant,
                     .max_backlog = MAX_BACKLOG},
    };
    struct sf_fairness *fairness = &runner->queue.fairness;
    runner->workers = sf_workers_new(context->loop, options->name);
    runner->writer = sf_writer_new(&(struct sf_writer_options){
        controller, context, fairness, on_write_failed, on_work_ended, runner});
    runner->recorder = sf_recorder_new(
        &(struct sf_recorder_options){controller, context, fairness, on_work_ended, runner});
    runner->follows = sf_follows_new(controller, context, on_followed_change, runner);
    runner->tracker = sf_tracker_new(context->kube, on_followed_change, runner);
    bool is_paced = controller->manager->tuning.max_reconcile_rate > 0;
    runner->meter =
        sf_meter_new(&(struct sf_meter_options){&runner->queue, is_paced, key_of, find_job, runner},
                     sf_now_us());
    runner->metrics = sf_controller_metrics_new(options, sf_runner_read_gauges, runner);
    return runner;
}

void sf_runner_free(struct sf_runner *runner)
{
    sf_controller_metrics_free(runner->metrics);
    sf_meter_free(runner->meter);
    sf_writer_free(runner->writer);
    sf_recorder_free(runner->recorder);
    sf_follows_free(runner->follows);
    sf_tracker_free(runner->tracker);
    sf_items_free(&runner->items);
    sf_workers_free(runner->workers);
    sf_queue_free(&runner->queue);
    free(runner);
}
