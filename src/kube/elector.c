/* The I/O around lease.c.
 *
 * An elector lives on two threads. The Lease thread feeds the core and sends its requests; the main
 * loop takes the owner's calls and makes the callbacks. They talk by posting messages, each of
 * which keeps the elector alive. Only the core itself is shared, so that any thread can ask for the
 * term.
 */
#include "kube/elector.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "base/text.h"
#include "kube/informer.h"
#include "kube/lease_body.h"
#include "kube/object.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static const struct sf_metric master_status = {
    "leader_election_master_status",
    SF_GAUGE,
    "1 while this replica holds the Lease, and 0 while it stands by.",
    {"name"}};

struct sf_elections {
    struct sf_loop *main_loop;
    struct sf_loop *loop;
    struct sf_kube *kube;
    pthread_t thread;
    char identity[128];
};

enum stage {
    STAGE_RUNNING,
    STAGE_RELEASING,
    STAGE_FREED,
};

struct sf_elector {
    atomic_int references;
    struct sf_elections *elections;
    struct sf_elector_options options;
    struct sf_arena arena; /* owns the options' strings */

    pthread_mutex_t lock;
    struct sf_lease lease; /* written on the Lease thread, under the lock */
    _Atomic enum stage stage;

    /* The main loop's. */
    sf_callback released;
    void *released_user;

    /* The Lease thread's. */
    struct sf_informer *informer;
    struct sf_kube_call *call;
    const sf_object *newest; /* the object behind the core's record */
    struct sf_lease_author author;
    sf_value kept;  /* as the owner was last told */
    bool succeeded; /* likewise */
    struct sf_timer wake;
    struct sf_timer watch_check;
    sf_status logged_failure; /* so that a lasting one is logged once */
};

struct message {
    struct sf_elector *elector;
    void (*handle)(struct sf_elector *elector, const struct message *message);
    enum sf_lease_event_type event; /* to the Lease thread */
    enum sf_lease_notice notice;    /* to the main loop; if none, `err` is a failure */
    struct sf_error err;
    sf_value value; /* the message owns it */
};

static void unref(struct sf_elector *elector)
{
    if (atomic_fetch_sub(&elector->references, 1) > 1)
        return;
    sf_json_free(&elector->options.labels);
    sf_json_free(&elector->options.annotations);
    sf_arena_clear(&elector->arena);
    pthread_mutex_destroy(&elector->lock);
    free(elector);
}

static void deliver(void *user)
{
    struct message *message = user;
    message->handle(message->elector, message);
    unref(message->elector);
    sf_json_free(&message->value);
    free(message);
}

static void post(struct sf_loop *loop, const struct message *message)
{
    struct message *copy = SF_NEW(struct message);
    *copy = *message;
    copy->value = sf_json_clone(message->value);
    atomic_fetch_add(&message->elector->references, 1);
    sf_loop_post(loop, deliver, copy);
}

/* The main loop's side of callbacks */

static struct sf_series *status_series(const struct sf_elector *elector)
{
    return SF_SERIES(&master_status, elector->options.name);
}

static void tell_owner(struct sf_elector *elector, const struct message *message)
{
    const struct sf_elector_options *options = &elector->options;
    if (elector->stage == STAGE_RELEASING && message->notice == SF_LEASE_RELEASED) {
        if (elector->released)
            elector->released(elector->released_user);
    } else if (elector->stage != STAGE_RUNNING) {
        return;
    } else if (message->notice == SF_LEASE_WON) {
        sf_series_set(status_series(elector), 1);
        options->won(options->user);
    } else if (message->notice == SF_LEASE_LOST) {
        sf_series_set(status_series(elector), 0);
        options->lost(options->user, message->err.message);
    } else {
        options->failed(options->user, &message->err);
    }
}

static void tell_of_kept_keys(struct sf_elector *elector, const struct message *message)
{
    if (elector->stage != STAGE_FREED)
        elector->options.kept(elector->options.user, message->value);
}

static void tell_of_successor(struct sf_elector *elector, const struct message *message)
{
    if (elector->stage == STAGE_RUNNING && elector->options.succeeded)
        elector->options.succeeded(elector->options.user, sf_to_bool(message->value, false));
}

/* The Lease thread */

static void step(struct sf_elector *elector, enum sf_lease_event_type type,
                 const sf_object *object);

static void report_failure(struct sf_elector *elector, sf_status code, const char *text)
{
    if (elector->options.failed && elector->stage == STAGE_RUNNING) {
        struct message message = {elector, tell_owner};
        sf_fail(&message.err, code, "%s", text);
        post(elector->elections->main_loop, &message);
    } else if (code != elector->logged_failure) {
        SF_WARN("a request for a Lease failed", "lease", elector->options.name, "error", text);
        elector->logged_failure = code;
    }
}

static bool is_refusal(enum sf_lease_request request, sf_status status)
{
    /* A create that gives "not found" lacks its namespace, which is worth reporting. */
    return status == SF_ECONFLICT || status == SF_EEXISTS ||
           (status == SF_ENOTFOUND && request != SF_LEASE_POST);
}

static void on_reply(void *user, const struct sf_kube_reply *reply)
{
    struct sf_elector *elector = user;
    enum sf_lease_request request = elector->lease.pending;
    elector->call = NULL;
    const sf_object *object =
        reply->status == SF_OK ? sf_object_new(reply->body, sf_leases.api_version, sf_leases.kind)
                               : NULL;
    bool none = request == SF_LEASE_GET ? reply->status == SF_ENOTFOUND
                                        : request == SF_LEASE_DELETE && reply->status == SF_OK;
    if (object || none) {
        if (request != SF_LEASE_GET)
            elector->logged_failure = SF_OK;
        step(elector, SF_LEASE_REPLIED, none ? NULL : object);
    } else if (request != SF_LEASE_GET && is_refusal(request, reply->status)) {
        step(elector, SF_LEASE_REFUSED, NULL);
    } else {
        if (reply->status == SF_OK)
            report_failure(elector, SF_ESERVER, "the server's reply was not a Lease");
        else
            report_failure(elector, reply->status, reply->message);
        step(elector, SF_LEASE_FAILED, NULL);
    }
    sf_object_unref(object);
}

static void send_request(struct sf_elector *elector, const struct sf_lease_action *action)
{
    static const sf_verb verbs[] = {[SF_LEASE_GET] = SF_GET,
                                    [SF_LEASE_POST] = SF_CREATE,
                                    [SF_LEASE_PUT] = SF_UPDATE,
                                    [SF_LEASE_DELETE] = SF_DELETE};
    sf_doc *body = NULL;
    if (action->request == SF_LEASE_DELETE)
        body = sf_lease_delete_body(&action->record);
    else if (action->request != SF_LEASE_GET)
        body = sf_lease_write_body(&elector->options, &elector->author, elector->newest, action);

    struct sf_kube_request request = {
        .verb = verbs[action->request],
        .resource = &sf_leases,
        .namespace_name = elector->options.namespace_name,
        .name = action->request == SF_LEASE_POST ? NULL : elector->options.name,
        .body = body ? sf_doc_value(body) : (sf_value){0},
        .lane = SF_LANE_EXEMPT,
        .timeout_ms = action->timeout_ms,
        .no_retry = true,
        .done = on_reply,
        .user = elector,
    };
    elector->call = sf_kube_send(elector->elections->kube, &request);
    sf_doc_free(body);
}

static void replace(sf_value *owned, sf_value value)
{
    sf_json_free(owned);
    *owned = sf_json_clone(value);
}

/* The annotations say what the holder watches, on which others rely until its work has ended. */
static struct sf_lease_record record_for(const struct sf_elector *elector, const sf_object *object)
{
    struct sf_lease_record record = sf_lease_record_of(object);
    for (size_t i = 0; i < record.stopper_count; i++)
        record.stoppers[i].makes_way = record.stoppers[i].makes_way && elector->options.kept &&
                                       sf_lease_has_our_annotations(&elector->options, object);
    return record;
}

static void take_as_newest(struct sf_elector *elector, const sf_object *object)
{
    sf_object_ref(object);
    sf_object_unref(elector->newest);
    elector->newest = object;
    const struct sf_lease *lease = &elector->lease;
    bool succeeded = lease->stopping && !sf_same(lease->observer.record.holder, lease->identity);
    if (succeeded != elector->succeeded)
        post(elector->elections->main_loop,
             &(struct message){elector, tell_of_successor,
                               .value = succeeded ? SF_JSON("true") : SF_JSON("false")});
    elector->succeeded = succeeded;
    if (!elector->options.kept)
        return;
    sf_doc *kept = sf_lease_kept_keys(object, elector->lease.identity);
    if (!sf_equal(sf_doc_value(kept), elector->kept)) {
        replace(&elector->kept, sf_doc_value(kept));
        post(elector->elections->main_loop,
             &(struct message){elector, tell_of_kept_keys, .value = elector->kept});
    }
    sf_doc_free(kept);
}

static void step(struct sf_elector *elector, enum sf_lease_event_type type, const sf_object *object)
{
    struct sf_lease_record record =
        object ? record_for(elector, object) : (struct sf_lease_record){0};
    struct sf_lease_event event = {type, object ? &record : NULL};

    /* The clock is read under the lock, so a term that another thread saw end cannot be extended.
     */
    pthread_mutex_lock(&elector->lock);
    struct sf_lease_action action = sf_lease_step(&elector->lease, &event, sf_now_ms());
    pthread_mutex_unlock(&elector->lock);

    if (object && record.version == elector->lease.observer.record.version)
        take_as_newest(elector, object);
    if (action.notice != SF_LEASE_NO_NOTICE) {
        struct message message = {elector, tell_owner, .notice = action.notice};
        sf_fail(&message.err, SF_OK, "%s", action.why ? action.why : "");
        post(elector->elections->main_loop, &message);
    }
    if (action.request != SF_LEASE_NO_REQUEST)
        send_request(elector, &action);
    sf_timer_at(&elector->wake, action.wake_ms);
}

static void on_change(void *user, const struct sf_change *change)
{
    if (change->after)
        step(user, SF_LEASE_SEEN, change->after);
    else
        step(user, SF_LEASE_DELETED, change->before);
}

static void on_watch_failed(void *user, const struct sf_error *err)
{
    report_failure(user, err->code, err->message);
}

static void on_wake(void *user)
{
    step(user, SF_LEASE_TICK, NULL);
}

/* A watch that is down backs off for up to 30 s, which is too long to miss a release. */
static void on_watch_check(void *user)
{
    struct sf_elector *elector = user;
    sf_timer_after(&elector->watch_check, elector->options.timing.retry_period_ms);
    if (!sf_informer_is_watching(elector->informer))
        step(elector, SF_LEASE_BLIND, NULL);
}

static void begin(struct sf_elector *elector, const struct message *message)
{
    struct sf_elections *elections = elector->elections;
    char *by_name = sf_format("metadata.name=%s", elector->options.name);
    struct sf_informer_options watch = {
        .resource = &sf_leases,
        .namespaces = &elector->options.namespace_name,
        .namespace_count = 1,
        .field_selector = by_name,
        .exempt = true,
        .changed = on_change,
        .failed = on_watch_failed,
        .user = elector,
    };
    elector->informer = sf_informer_start(elections->kube, &watch);
    free(by_name);
    sf_timer_init(&elector->wake, elections->loop, on_wake, elector);
    sf_timer_init(&elector->watch_check, elections->loop, on_watch_check, elector);
    sf_timer_after(&elector->watch_check, elector->options.timing.retry_period_ms);
    step(elector, message->event, NULL);
}

static void obey(struct sf_elector *elector, const struct message *message)
{
    step(elector, message->event, NULL);
}

static void stop(struct sf_elector *elector, const struct message *message)
{
    if (message->value.json)
        replace(&elector->author.keeps, message->value);
    step(elector, message->event, NULL);
}

static void take_report(struct sf_elector *elector, const struct message *message)
{
    replace(&elector->author.report, message->value);
}

static void end(struct sf_elector *elector, const struct message *message)
{
    (void)message;
    sf_timer_stop(&elector->wake);
    sf_timer_stop(&elector->watch_check);
    sf_kube_cancel(elector->call);
    sf_informer_free(elector->informer);
    sf_object_unref(elector->newest);
    sf_json_free(&elector->author.keeps);
    sf_json_free(&elector->author.report);
    sf_json_free(&elector->kept);
}

static void *run_thread(void *loop)
{
    sf_loop_run(loop);
    return NULL;
}

static void stop_thread(void *user)
{
    struct sf_elections *elections = user;
    sf_kube_free(elections->kube);
    sf_loop_stop(elections->loop);
}

/* The owner's calls */

struct sf_elections *sf_elections_start(struct sf_loop *main_loop, const struct sf_cluster *cluster,
                                        const char *program)
{
    struct sf_elections *elections = SF_NEW(struct sf_elections);
    char host[80] = "";
    gethostname(host, sizeof host - 1); /* in a pod, its name */
    snprintf(elections->identity, sizeof elections->identity, "%s_%012llx", host,
             (unsigned long long)(sf_random() >> 16));
    elections->main_loop = main_loop;
    elections->loop = sf_loop_new();
    elections->kube = sf_kube_new(elections->loop, cluster, program, NULL);
    elections->thread = sf_thread_start("sf-leases", run_thread, elections->loop);
    return elections;
}

void sf_elections_free(struct sf_elections *elections)
{
    if (!elections)
        return;
    sf_loop_post(elections->loop, stop_thread, elections);
    pthread_join(elections->thread, NULL);
    sf_loop_free(elections->loop);
    free(elections);
}

const char *sf_elections_identity(const struct sf_elections *elections)
{
    return elections->identity;
}

struct sf_elector *sf_elector_start(struct sf_elections *elections,
                                    const struct sf_elector_options *options)
{
    struct sf_elector *elector = SF_NEW(struct sf_elector);
    elector->references = 1;
    elector->elections = elections;
    elector->options = *options;
    elector->options.namespace_name = sf_arena_strdup(&elector->arena, options->namespace_name);
    elector->options.name = sf_arena_strdup(&elector->arena, options->name);
    elector->options.labels = sf_json_clone(options->labels);
    elector->options.annotations = sf_json_clone(options->annotations);
    elector->options.seen = NULL;
    pthread_mutex_init(&elector->lock, NULL);
    const char *holder =
        sf_arena_format(&elector->arena, "%s%s",
                        options->holder_prefix ? options->holder_prefix : "", elections->identity);
    sf_lease_init(&elector->lease, holder, &options->timing, options->seen);
    elector->author.identity = holder;

    sf_series_set(status_series(elector), 0);
    post(elections->loop, &(struct message){elector, begin, SF_LEASE_TICK});
    return elector;
}

void sf_elector_resume(struct sf_elector *elector)
{
    elector->stage = STAGE_RUNNING;
    post(elector->elections->loop, &(struct message){elector, obey, SF_LEASE_RESUME});
}

void sf_elector_stop(struct sf_elector *elector, sf_value keeps)
{
    enum sf_lease_event_type event = keeps.json ? SF_LEASE_MAKE_WAY : SF_LEASE_STOP;
    post(elector->elections->loop, &(struct message){elector, stop, event, .value = keeps});
}

void sf_elector_keep_less(struct sf_elector *elector, sf_value keeps)
{
    if (keeps.json)
        post(elector->elections->loop,
             &(struct message){elector, stop, SF_LEASE_KEEP_LESS, .value = keeps});
}

void sf_elector_reclaim(struct sf_elector *elector)
{
    post(elector->elections->loop, &(struct message){elector, obey, SF_LEASE_RECLAIM});
}

void sf_elector_report(struct sf_elector *elector, sf_value annotations)
{
    post(elector->elections->loop, &(struct message){elector, take_report, .value = annotations});
}

static void release(struct sf_elector *elector, enum sf_lease_event_type how, sf_callback released,
                    void *user)
{
    elector->stage = STAGE_RELEASING;
    elector->released = released;
    elector->released_user = user;
    sf_series_set(status_series(elector), 0);
    post(elector->elections->loop, &(struct message){elector, obey, how});
}

void sf_elector_release(struct sf_elector *elector, void (*released)(void *user), void *user)
{
    release(elector, SF_LEASE_RELEASE, released, user);
}

void sf_elector_release_and_delete(struct sf_elector *elector, void (*released)(void *user),
                                   void *user)
{
    release(elector, SF_LEASE_RELEASE_AND_DELETE, released, user);
}

void sf_elector_free(struct sf_elector *elector)
{
    if (!elector)
        return;
    elector->stage = STAGE_FREED;
    sf_series_remove(status_series(elector));
    post(elector->elections->loop, &(struct message){elector, end});
    unref(elector);
}

bool sf_elector_in_term(const struct sf_elector *elector)
{
    pthread_mutex_t *lock = (pthread_mutex_t *)&elector->lock;
    pthread_mutex_lock(lock);
    bool in_term = sf_lease_in_term(&elector->lease, sf_now_ms());
    pthread_mutex_unlock(lock);
    return in_term && elector->stage == STAGE_RUNNING;
}

int64_t sf_elector_expiry_ms(const struct sf_elector *elector)
{
    pthread_mutex_t *lock = (pthread_mutex_t *)&elector->lock;
    pthread_mutex_lock(lock);
    int64_t expiry_ms = elector->lease.expiry_ms;
    pthread_mutex_unlock(lock);
    return expiry_ms;
}
