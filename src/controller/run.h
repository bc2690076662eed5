/* One run of a reconciler. The main loop starts it, a worker runs it, and the loop acts on its
 * verdict. In between, the worker owns it, except for the fields marked as the loop's. */
#ifndef SF_CONTROLLER_RUN_H
#define SF_CONTROLLER_RUN_H

#include "controller/controller.h"
#include "controller/edits.h"

#include <semaphore.h>
#include <stdatomic.h>

enum sf_result_kind {
    SF_RESULT_DONE,
    SF_RESULT_REQUEUE,
    SF_RESULT_REQUEUE_AFTER,
    SF_RESULT_RETRY,
    SF_RESULT_TERMINAL,
};

/* In rising order: a later reason replaces an earlier one. */
enum sf_cancel {
    SF_CANCEL_NONE,
    SF_CANCEL_TIMEOUT,
    SF_CANCEL_SHUTDOWN,
    SF_CANCEL_ABANDONED, /* the object or the Lease is gone, so nothing of the run is kept */
};

struct sf_note {
    sf_event_type type;
    const char *reason;
    const char *message;
};

/* Work that a worker has the main loop do while it waits. Embed it in the work's own state. */
struct sf_worker_request {
    sf_reconcile *rc;
    /* On the loop. It, or what it starts, calls sf_worker_request_finish() once. */
    void (*start)(struct sf_worker_request *request);
    /* Stops what `start` began, which then must not finish. NULL if it outlives cancellation. */
    void (*abort)(struct sf_worker_request *request);
    sf_status status;
};

struct sf_reconcile {
    sf_controller *controller;
    const sf_object *object;
    const char *tenant;
    struct sf_arena arena;
    struct sf_error error;
    sf_result result;

    const sf_object *written; /* the object with every edit that has been handed over */
    sf_doc *status;
    sf_doc *annotations;
    struct sf_edits edits;
    struct sf_note *notes;
    size_t note_count;
    struct sf_futile was_futile; /* from the last run; what still applies moves to `futile` */
    struct sf_futile futile;
    sf_value *verbatim; /* where the call under way leaves the server's answer, or NULL */

    _Atomic enum sf_cancel cancel;
    atomic_int cancel_fd;
    sem_t request_done;

    /* The loop's. */
    struct sf_item *item;
    struct sf_worker *worker;
    struct sf_worker_request *request;
    struct sf_timer timeout;
    int64_t started_us;
    sf_reconcile *prev, *next;
};

/* For the main loop. The item's job has just been taken from the queue. */
void sf_run_start(struct sf_item *item, const sf_object *object, int64_t now_us);
void sf_run_cancel(sf_reconcile *rc, enum sf_cancel reason);
/* `message` says why, for a failure. The request must not be touched afterwards. */
void sf_worker_request_finish(struct sf_worker_request *request, sf_status status,
                              const char *message);

/* For the worker. */
sf_status sf_worker_request_run(sf_reconcile *rc, struct sf_worker_request *request);
/* Takes over a reference, to release when the run ends. Accepts NULL. */
const sf_object *sf_run_keep(sf_reconcile *rc, const sf_object *object);
/* Takes the JSON out of the buffer, and keeps it until the run ends. It ends with a NUL. */
sf_value sf_run_keep_json(sf_reconcile *rc, struct sf_buf *json);
/* As sf_call(), and `body` gets the answer as it came: with managedFields, or a refusal's causes.
 */
sf_status sf_call_verbatim(sf_reconcile *rc, const sf_request *request, const sf_object **reply,
                           sf_value *body);
/* Turns what the reconciler has set so far into `rc->edits`. */
void sf_run_collect_edits(sf_reconcile *rc);
/* Calls `reconcile` or `finalize`, as the object's life calls for, and keeps its finalizer. */
sf_result sf_run_reconciler(sf_reconcile *rc);

#endif
