/* One run of a reconciler. The main loop makes it, a worker runs it, and the loop then acts on what
 * it left. In between it is the worker's, except for the calls that are marked as the loop's. */
#ifndef SF_CONTROLLER_RUN_H
#define SF_CONTROLLER_RUN_H

#include "base/stopwatch.h"
#include "controller/context.h"
#include "controller/edits.h"
#include "controller/manager.h"

enum sf_result_kind {
    SF_RESULT_DONE,
    SF_RESULT_REQUEUE,
    SF_RESULT_REQUEUE_AFTER,
    SF_RESULT_RETRY,
    SF_RESULT_TERMINAL,
    SF_RESULT_POSTPONED, /* as SF_RESULT_REQUEUE_AFTER, with a reason to show */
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

/* Hashes of requests that the server is known to answer with something else than was asked, by
 * adding defaults or dropping values. Repeating one would change nothing. */
struct sf_futile {
    uint64_t *hashes;
    size_t count;
};

/* What a run leaves behind. The run frees whatever has not been taken out of it. */
struct sf_draft {
    const sf_object *written; /* the object with every edit that has been handed to the writer */
    sf_doc *status;
    sf_doc *annotations;
    struct sf_edits edits;
    struct sf_note *notes;
    size_t note_count;
    struct sf_futile was_futile; /* from the last run; what still applies moves to `futile` */
    struct sf_futile futile;
    bool is_mistaken;   /* it has read a resource that the controller does not declare */
    sf_value *verbatim; /* where the call under way leaves the server's answer, or NULL */
};

struct sf_run_options {
    const sf_controller *controller;
    const struct sf_context *context;
    struct sf_writer *writer;
    struct sf_follows *follows;
    struct sf_tracker *tracker;   /* optional */
    struct sf_recorder *recorder; /* optional */
    bool in_background;           /* it is a background task's, and has no writer */
    const sf_object *object;      /* the run takes this reference over */
    const char *tenant;           /* outlives the run */
    /* Optional. Tells the loop when the run stalls, which is when it has made many requests and
     * waits for one more, and when that request has ended. */
    void (*stalled)(void *user, bool stalled);
    void (*enqueue)(void *user, const char *key);     /* optional; on the loop */
    sf_status (*flush)(void *user, sf_reconcile *rc); /* on the worker, in place of a writer */
    void *user;
};

enum sf_sends {
    SF_SENDS_NOTHING, /* as a rule; it may fill a cache */
    SF_SENDS_READ,
    SF_SENDS_WRITE,
};

/* Work that a worker has the main loop do while it waits. Embed it in the work's own state. */
struct sf_worker_request {
    sf_reconcile *rc;
    /* On the loop. It, or what it starts, calls sf_worker_request_finish() once. */
    void (*start)(struct sf_worker_request *request);
    /* Stops what `start` began, which then must not finish. NULL if it outlives cancellation. */
    void (*abort)(struct sf_worker_request *request);
    enum sf_sends sends; /* to the API server */
    sf_status status;
};

/* For the main loop. */
sf_reconcile *sf_reconcile_new(const struct sf_run_options *options);
void sf_reconcile_free(sf_reconcile *rc);
void sf_run_cancel(sf_reconcile *rc, enum sf_cancel reason);
enum sf_cancel sf_run_cancellation(const sf_reconcile *rc);
/* Runs while a request of its waits for the API budget. Finishing the request stops it. */
struct sf_stopwatch *sf_run_budget_wait(sf_reconcile *rc);
/* `message` says why, for a failure. The request must not be touched afterwards. */
void sf_worker_request_finish(struct sf_worker_request *request, sf_status status,
                              const char *message);

/* For the worker, and for the loop while the worker waits for it. */
sf_status sf_worker_request_run(sf_reconcile *rc, struct sf_worker_request *request);
const struct sf_run_options *sf_run_options(const sf_reconcile *rc);
const sf_controller *sf_run_controller(const sf_reconcile *rc);
const struct sf_context *sf_run_context(const sf_reconcile *rc);
struct sf_writer *sf_run_writer(const sf_reconcile *rc);
struct sf_follows *sf_run_follows(const sf_reconcile *rc);
struct sf_tracker *sf_run_tracker(const sf_reconcile *rc);
struct sf_recorder *sf_run_recorder(const sf_reconcile *rc);
bool sf_run_is_in_background(const sf_reconcile *rc);
const char *sf_run_tenant(const sf_reconcile *rc);
const sf_object *sf_run_object(const sf_reconcile *rc);
/* Goes on with a later version of the object, which the run already keeps. */
void sf_run_replace_object(sf_reconcile *rc, const sf_object *object);
struct sf_draft *sf_run_draft(sf_reconcile *rc);
/* What sf_last_error() shows. */
struct sf_error *sf_run_error(sf_reconcile *rc);
/* Is cleared when the run ends. */
struct sf_arena *sf_run_arena(sf_reconcile *rc);
/* Takes over a reference, to release when the run ends. Accepts NULL. */
const sf_object *sf_run_keep(sf_reconcile *rc, const sf_object *object);
/* Takes the JSON out of the buffer, and keeps it until the run ends. It ends with a NUL. */
sf_value sf_run_keep_json(sf_reconcile *rc, struct sf_buf *json);

#endif
