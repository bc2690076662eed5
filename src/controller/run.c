#include "controller/run.h"

#include "base/log.h"
#include "controller/metrics.h"
#include "controller/pool.h"
#include "controller/recorder.h"
#include "controller/writer.h"

#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MAX_BACKOFF_MS = 1000 * 1000
};
#define RESYNC_JITTER 0.1

static void release_object(void *object)
{
    sf_object_unref(object);
}

const sf_object *sf_run_keep(sf_reconcile *rc, const sf_object *object)
{
    return sf_arena_keep(&rc->arena, (void *)object, release_object);
}

sf_value sf_run_keep_json(sf_reconcile *rc, struct sf_buf *json)
{
    size_t size = json->size;
    return (sf_value){sf_arena_keep(&rc->arena, sf_buf_take(json), free), size};
}

void sf_release(sf_reconcile *rc, const sf_object *object)
{
    if (object != rc->object && object != rc->written)
        sf_arena_release(&rc->arena, object);
}

static void free_run(sf_reconcile *rc)
{
    int fd = atomic_load(&rc->cancel_fd);
    if (fd >= 0)
        close(fd);
    sem_destroy(&rc->request_done);
    sf_edits_free(&rc->edits);
    sf_arena_clear(&rc->arena);
    free(rc->notes);
    free(rc->was_futile.hashes);
    free(rc->futile.hashes);
    free(rc);
}

static void log_failure(const sf_reconcile *rc, int64_t retry_ms)
{
    const sf_controller_options *options = &rc->controller->options;
    bool timed_out = atomic_load(&rc->cancel) == SF_CANCEL_TIMEOUT;
    SF_ERROR("reconcile failed", "controller", options->name, "object", rc->item->key, "error",
             rc->error.message, "timeout",
             timed_out ? sf_duration_text(options->timeout_ms).text : NULL, "retry_in",
             retry_ms < SF_NEVER ? sf_duration_text(retry_ms).text : "never");
}

/* Returns how long until the verdict wants another run, or SF_NEVER. */
static int64_t weigh_verdict(const sf_reconcile *rc)
{
    struct sf_item *item = rc->item;
    enum sf_result_kind verdict = (enum sf_result_kind)rc->result.verdict;
    int64_t delay_ms = verdict == SF_RESULT_REQUEUE_AFTER ? rc->result.delay_ms : SF_NEVER;
    if (verdict == SF_RESULT_RETRY || verdict == SF_RESULT_REQUEUE)
        delay_ms =
            sf_backoff_ms(rc->controller->options.first_retry_ms, MAX_BACKOFF_MS, item->failures++);
    else
        item->failures = 0;
    if (verdict == SF_RESULT_RETRY || verdict == SF_RESULT_TERMINAL)
        log_failure(rc, delay_ms);
    return delay_ms;
}

static void schedule_next(const sf_reconcile *rc)
{
    sf_controller *controller = rc->controller;
    int64_t delay_ms = weigh_verdict(rc);
    int64_t resync_ms = controller->options.resync_period_ms;
    if (delay_ms == SF_NEVER && !resync_ms)
        return;
    /* The cached object, since the gate is computed from it. */
    const sf_object *object = sf_controller_get(controller, rc->item->key);
    if (object && delay_ms < SF_NEVER)
        sf_controller_enqueue(controller, object, SF_CAUSE_REQUEUE, delay_ms);
    /* A resync does not cut a backoff short. */
    if (object && resync_ms && !rc->item->failures)
        sf_controller_enqueue(controller, object, SF_CAUSE_RESYNC,
                              sf_jitter_ms(resync_ms, RESYNC_JITTER));
    sf_object_unref(object);
}

static void keep_outcome(sf_reconcile *rc)
{
    rc->item->futile_applies = rc->futile;
    rc->futile = (struct sf_futile){0};
    sf_writer_add(rc->item, &rc->edits, rc->tenant);
    for (size_t i = 0; i < rc->note_count; i++)
        sf_recorder_add(rc->controller->recorder, rc->object, rc->tenant, &rc->notes[i]);
    schedule_next(rc);
}

static void finish(void *user)
{
    sf_reconcile *rc = user;
    sf_controller *controller = rc->controller;
    struct sf_item *item = rc->item;
    int64_t now_us = sf_now_us();
    sf_timer_stop(&rc->timeout);
    sf_controller_metrics_finished(controller->metrics, rc, now_us);
    if (atomic_load(&rc->cancel) != SF_CANCEL_ABANDONED)
        keep_outcome(rc);

    sf_queue_finish(&controller->queue, &item->job, now_us);
    sf_pool_give_back(controller->pool, rc->worker);
    DL_DELETE(controller->runs, rc);
    item->run = NULL;
    free_run(rc);
    sf_item_settle(item);
}

static void work(void *user)
{
    sf_reconcile *rc = user;
    rc->result = sf_run_reconciler(rc);
    sf_run_collect_edits(rc);
    sf_loop_post(rc->controller->manager->loop, finish, rc);
}

static void on_timeout(void *rc)
{
    sf_run_cancel(rc, SF_CANCEL_TIMEOUT);
}

void sf_run_start(struct sf_item *item, const sf_object *object, int64_t now_us)
{
    sf_controller *controller = item->controller;
    sf_reconcile *rc = SF_NEW(sf_reconcile);
    rc->controller = controller;
    rc->object = rc->written = sf_run_keep(rc, sf_writer_preview(item, object));
    rc->tenant = item->job.tenant->name; /* held until the job finishes */
    rc->was_futile = item->futile_applies;
    item->futile_applies = (struct sf_futile){0};
    atomic_init(&rc->cancel_fd, -1);
    sem_init(&rc->request_done, 0, 0);

    rc->item = item;
    rc->started_us = now_us;
    sf_timer_init(&rc->timeout, controller->manager->loop, on_timeout, rc);
    if (controller->options.timeout_ms)
        sf_timer_after(&rc->timeout, controller->options.timeout_ms);
    item->run = rc;
    DL_APPEND(controller->runs, rc);
    sf_controller_metrics_started(controller->metrics, &item->job, now_us);
    SF_DEBUG("reconciling", "controller", controller->options.name, "object", item->key);
    rc->worker = sf_pool_run(controller->pool, work, rc);
}

static void finish_as_cancelled(struct sf_worker_request *request)
{
    static const char *const reasons[] = {
        [SF_CANCEL_NONE] = "cancelled: the Lease was not renewed in time",
        [SF_CANCEL_TIMEOUT] = "cancelled: the reconcile took longer than its timeout",
        [SF_CANCEL_SHUTDOWN] = "cancelled: the replica is shutting down",
        [SF_CANCEL_ABANDONED] = "cancelled: this replica no longer holds the object",
    };
    sf_worker_request_finish(request, SF_ECANCELLED, reasons[atomic_load(&request->rc->cancel)]);
}

void sf_run_cancel(sf_reconcile *rc, enum sf_cancel reason)
{
    if (reason <= atomic_load(&rc->cancel))
        return;
    atomic_store(&rc->cancel, reason);
    int fd = atomic_load(&rc->cancel_fd);
    if (fd >= 0)
        eventfd_write(fd, 1);
    if (rc->request && rc->request->abort) {
        rc->request->abort(rc->request);
        finish_as_cancelled(rc->request);
    }
}

static void start_request(void *user)
{
    struct sf_worker_request *request = user;
    request->rc->request = request;
    if (request->abort && sf_cancelled(request->rc))
        finish_as_cancelled(request);
    else
        request->start(request);
}

sf_status sf_worker_request_run(sf_reconcile *rc, struct sf_worker_request *request)
{
    request->rc = rc;
    sf_loop_post(rc->controller->manager->loop, start_request, request);
    while (sem_wait(&rc->request_done) != 0)
        continue;
    return request->status;
}

void sf_worker_request_finish(struct sf_worker_request *request, sf_status status,
                              const char *message)
{
    sf_reconcile *rc = request->rc;
    request->status = status;
    if (status != SF_OK)
        sf_fail(&rc->error, status, "%s", message);
    rc->request = NULL;
    sem_post(&rc->request_done);
}
