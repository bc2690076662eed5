#include "controller/run.h"

#include "base/alloc.h"
#include "base/log.h"
#include "kube/object.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A run that has sent fewer soon ends, and lending its place would only spread the same budget over
 * more runs. */
enum {
    MANY_WRITES = 8,
    MANY_READS = 32,
};

struct sf_reconcile {
    struct sf_run_options options;
    struct sf_arena arena;
    struct sf_error error;
    struct sf_draft draft;

    _Atomic enum sf_cancel cancel;
    atomic_int cancel_fd;
    sem_t request_done;

    /* The loop's. */
    struct sf_worker_request *request;
    unsigned writes_sent, reads_sent;
    struct sf_stopwatch budget_wait;
};

const sf_object *sf_run_keep(sf_reconcile *rc, const sf_object *object)
{
    return sf_object_keep(&rc->arena, object);
}

sf_value sf_run_keep_json(sf_reconcile *rc, struct sf_buf *json)
{
    size_t size = json->size;
    return (sf_value){sf_arena_keep(&rc->arena, sf_buf_take(json), free), size};
}

void sf_release(sf_reconcile *rc, const sf_object *object)
{
    if (object != rc->options.object && object != rc->draft.written)
        sf_arena_release(&rc->arena, object);
}

sf_reconcile *sf_reconcile_new(const struct sf_run_options *options)
{
    sf_reconcile *rc = SF_NEW(sf_reconcile);
    rc->options = *options;
    rc->draft.written = sf_run_keep(rc, options->object);
    atomic_init(&rc->cancel_fd, -1);
    sem_init(&rc->request_done, 0, 0);
    return rc;
}

void sf_reconcile_free(sf_reconcile *rc)
{
    int fd = atomic_load(&rc->cancel_fd);
    if (fd >= 0)
        close(fd);
    sem_destroy(&rc->request_done);
    sf_edits_free(&rc->draft.edits);
    sf_arena_clear(&rc->arena);
    free(rc->draft.notes);
    free(rc->draft.was_futile.hashes);
    free(rc->draft.futile.hashes);
    free(rc);
}

const struct sf_run_options *sf_run_options(const sf_reconcile *rc)
{
    return &rc->options;
}

const sf_controller *sf_run_controller(const sf_reconcile *rc)
{
    return rc->options.controller;
}

const struct sf_context *sf_run_context(const sf_reconcile *rc)
{
    return rc->options.context;
}

struct sf_writer *sf_run_writer(const sf_reconcile *rc)
{
    return rc->options.writer;
}

struct sf_follows *sf_run_follows(const sf_reconcile *rc)
{
    return rc->options.follows;
}

struct sf_tracker *sf_run_tracker(const sf_reconcile *rc)
{
    return rc->options.tracker;
}

struct sf_recorder *sf_run_recorder(const sf_reconcile *rc)
{
    return rc->options.recorder;
}

bool sf_run_is_in_background(const sf_reconcile *rc)
{
    return rc->options.in_background;
}

const char *sf_run_tenant(const sf_reconcile *rc)
{
    return rc->options.tenant;
}

const sf_object *sf_run_object(const sf_reconcile *rc)
{
    return rc->options.object;
}

struct sf_draft *sf_run_draft(sf_reconcile *rc)
{
    return &rc->draft;
}

struct sf_error *sf_run_error(sf_reconcile *rc)
{
    return &rc->error;
}

const char *sf_last_error(const sf_reconcile *rc)
{
    return rc->error.message;
}

struct sf_arena *sf_run_arena(sf_reconcile *rc)
{
    return &rc->arena;
}

void sf_run_replace_object(sf_reconcile *rc, const sf_object *object)
{
    rc->options.object = rc->draft.written = object;
}

/* Cancellation, and requests to the loop */

enum sf_cancel sf_run_cancellation(const sf_reconcile *rc)
{
    return atomic_load(&rc->cancel);
}

bool sf_cancelled(const sf_reconcile *rc)
{
    /* The clock is asked too: a process that was frozen may get here before its loop has run. */
    return atomic_load(&rc->cancel) != SF_CANCEL_NONE || !sf_in_term(rc->options.context);
}

int sf_cancel_fd(sf_reconcile *rc)
{
    int fd = atomic_load(&rc->cancel_fd);
    if (fd >= 0)
        return fd;
    int made = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (made < 0) {
        SF_ERROR("cannot make work cancellable; raise the limit on open files", "error",
                 strerror(errno));
        abort();
    }
    if (!atomic_compare_exchange_strong(&rc->cancel_fd, &fd, made)) {
        close(made);
        return fd;
    }
    if (sf_cancelled(rc))
        eventfd_write(made, 1);
    return made;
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

struct sf_stopwatch *sf_run_budget_wait(sf_reconcile *rc)
{
    return &rc->budget_wait;
}

static void tell_if_stalled(const sf_reconcile *rc, bool stalled)
{
    if ((rc->writes_sent >= MANY_WRITES || rc->reads_sent >= MANY_READS) && rc->options.stalled)
        rc->options.stalled(rc->options.user, stalled);
}

static void start_request(void *user)
{
    struct sf_worker_request *request = user;
    request->rc->request = request;
    tell_if_stalled(request->rc, true);
    if (request->abort && sf_cancelled(request->rc))
        finish_as_cancelled(request);
    else
        request->start(request);
}

sf_status sf_worker_request_run(sf_reconcile *rc, struct sf_worker_request *request)
{
    request->rc = rc;
    if (rc->options.context->stand_in)
        start_request(request);
    else
        sf_loop_post(rc->options.context->loop, start_request, request);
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
    tell_if_stalled(rc, false);
    if (rc->budget_wait.running)
        sf_stopwatch_run(&rc->budget_wait, false, sf_now_us());
    rc->writes_sent += request->sends == SF_SENDS_WRITE;
    rc->reads_sent += request->sends == SF_SENDS_READ;
    rc->request = NULL;
    sem_post(&rc->request_done);
}
