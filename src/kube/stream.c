#include "kube/stream.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "kube/framing.h"
#include "kube/recovery.h"
#include "kube/rest.h"

enum {
    CHECK_TIMEOUT_MS = 10000,
    UNPAGED_TIMEOUT_MS = 300000,
    AUDIT_PAGE_SIZE = 2000,
    CATCH_UP_PATIENCE_MS = 1000, /* for a watch that an audit found behind */
    DOUBT_CHECK_MS = 5000,
    /* The server sends a bookmark before it ends a watch, and without one a quiet cache's version
     * soon expires. So a watch is cut short only within this long of one that ran its course. */
    CUT_SHORT_WITHIN_MS = 45000,
};

enum confirmation {
    NOT_WANTED,
    AFTER_LIST,  /* the list under way began too early to count */
    BY_LIST,     /* the next list to succeed will do */
    AUDITING,    /* or waiting to try that again */
    CATCHING_UP, /* the audit waits for the watch */
};

struct sf_stream {
    struct sf_stream_options options;
    struct sf_cache *cache;
    bool stopped;

    struct sf_recovery recovery;
    struct sf_timer step_timer;
    int64_t retry_after_until_ms;
    struct sf_kube_call *call;
    int64_t started_ms;
    uint64_t started_at; /* the cache's position then */
    struct sf_watch_framer framer;
    bool watching;
    struct sf_timer doubt_timer; /* runs while a watch is under way */
    int64_t step_ended_ms;
    int64_t opened_ms;       /* when the watch under way was answered; 0 until then */
    int64_t current_ms;      /* when the cache was last known to be kept current */
    struct sf_error failure; /* the latest since then, if any */

    enum confirmation confirmation;
    struct sf_timer audit_timer;
    struct sf_kube_call *audit;
    unsigned audit_failures;
};

static void cancel(struct sf_kube_call **call)
{
    sf_kube_cancel(*call);
    *call = NULL;
}

static struct sf_kube_request new_request(struct sf_stream *stream,
                                          void (*done)(void *, const struct sf_kube_reply *))
{
    struct sf_kube_request request = stream->options.collection;
    request.done = done;
    request.user = stream;
    return request;
}

static struct sf_kube_request watch_request(const struct sf_stream *stream)
{
    struct sf_kube_request request = stream->options.collection;
    request.watch_seconds = 1;
    return request;
}

static struct sf_error error_of(const struct sf_kube_reply *reply)
{
    struct sf_error err;
    sf_fail(&err, reply->status, "%s", reply->message);
    return err;
}

/* The version of a list. If there is none, `err` says why. */
static uint64_t list_version(const struct sf_stream *stream, const struct sf_kube_reply *reply,
                             struct sf_error *err)
{
    *err = error_of(reply);
    if (reply->status != SF_OK)
        return 0;
    uint64_t version = sf_version_of(sf_at(reply->body, "/metadata/resourceVersion"));
    if (!version) {
        sf_fail(err, SF_ESERVER,
                "the list has no numeric resourceVersion, so it cannot be watched");
        sf_rest_wrap(&stream->options.collection, err);
    }
    return version;
}

static sf_status watch_failure(const struct sf_stream *stream, sf_status code, const char *why,
                               struct sf_error *err)
{
    struct sf_kube_request request = watch_request(stream);
    sf_fail(err, code, "%s; check any proxy in front of the API server", why);
    return sf_rest_wrap(&request, err);
}

static bool has_progressed(const struct sf_stream *stream)
{
    return sf_cache_position(stream->cache) != stream->started_at;
}

/* A server may accept a watch and fail it with its first event, so being open is not enough. */
static bool watch_has_held_up(const struct sf_stream *stream)
{
    struct sf_step_outcome so_far = {.lasted_ms = sf_now_ms() - stream->opened_ms,
                                     .progressed = has_progressed(stream)};
    return stream->opened_ms && sf_recovery_watch_held_up(&so_far);
}

static void close_step(struct sf_stream *stream)
{
    if (watch_has_held_up(stream)) {
        stream->current_ms = sf_now_ms();
        stream->failure.code = SF_OK;
    }
    stream->opened_ms = 0;
    sf_timer_stop(&stream->doubt_timer);
    cancel(&stream->call);
}

/* An expired version is routine, and so is the 429 that greets the first watch of a new CRD. */
static bool is_routine(const struct sf_error *err, bool is_first)
{
    return err->code == SF_EGONE || (err->code == SF_ETHROTTLED && is_first);
}

static void report(struct sf_stream *stream, const struct sf_error *err, bool is_first)
{
    if (is_routine(err, is_first))
        SF_DEBUG("a list or watch starts again", "error", err->message);
    else if (err->code != SF_OK)
        stream->options.failed(stream->options.user, err);
}

static void end_step(struct sf_stream *stream, const struct sf_error *err, int64_t retry_after_ms)
{
    if (stream->stopped)
        return;
    close_step(stream);
    stream->step_ended_ms = sf_now_ms();
    struct sf_step_outcome outcome = {
        .status = err->code,
        .retry_after_ms = retry_after_ms,
        .lasted_ms = sf_now_ms() - stream->started_ms,
        .progressed = has_progressed(stream),
    };
    int64_t delay_ms = sf_recovery_next(&stream->recovery, &outcome, sf_random());
    /* Renewing a healthy watch misses nothing, so that is no gap. */
    stream->watching &= err->code == SF_OK && !delay_ms;
    sf_timer_after(&stream->step_timer, delay_ms);
    stream->retry_after_until_ms = sf_now_ms() + sf_min(retry_after_ms, delay_ms);
    bool is_first = stream->recovery.failures == 1;
    if (err->code == SF_OK && delay_ms)
        watch_failure(stream, SF_ESERVER, "it ended at once", &stream->failure);
    else if (err->code != SF_OK && !(is_first && is_routine(err, is_first)))
        stream->failure = *err;
    report(stream, err, is_first);
}

/* ---- Confirming. ---- */

static void start_list(struct sf_stream *stream);

static void end_confirmation(struct sf_stream *stream)
{
    sf_timer_stop(&stream->audit_timer);
    stream->confirmation = NOT_WANTED;
    stream->audit_failures = 0;
    stream->options.confirmed(stream->options.user);
}

static void relist(struct sf_stream *stream)
{
    stream->recovery.step = SF_STEP_LIST;
    start_list(stream);
}

static void judge_audit(struct sf_stream *stream)
{
    enum sf_audit_verdict verdict = sf_cache_audit_verdict(stream->cache);
    if (stream->stopped)
        return;
    if (verdict == SF_AUDIT_PASSED) {
        end_confirmation(stream);
    } else if (verdict == SF_AUDIT_FAILED) {
        SF_WARN("the cache contradicts the server, so it is listed again", "resource",
                stream->options.collection.resource->plural);
        relist(stream);
    }
}

static void on_audit_item(void *user, const struct sf_outline *item)
{
    struct sf_stream *stream = user;
    sf_cache_audit_item(stream->cache, item);
}

static void on_audit_read(void *user, const struct sf_kube_reply *reply)
{
    struct sf_stream *stream = user;
    stream->audit = NULL;
    struct sf_error err;
    uint64_t version = list_version(stream, reply, &err);
    if (version) {
        sf_cache_end_audit(stream->cache, version);
        stream->confirmation = CATCHING_UP;
        sf_timer_after(&stream->audit_timer, stream->watching ? CATCH_UP_PATIENCE_MS : 0);
        judge_audit(stream);
    } else if (err.code == SF_EGONE) {
        relist(stream);
    } else {
        sf_timer_after(
            &stream->audit_timer,
            sf_recovery_backoff_ms(stream->audit_failures++, reply->retry_after_ms, sf_random()));
        stream->retry_after_until_ms =
            sf_min(sf_now_ms() + reply->retry_after_ms, stream->audit_timer.due_ms);
        report(stream, &err, false);
    }
}

static void start_audit(struct sf_stream *stream)
{
    struct sf_kube_request request = new_request(stream, on_audit_read);
    request.metadata_only = true;
    request.limit = AUDIT_PAGE_SIZE;
    stream->confirmation = AUDITING;
    sf_cache_begin_audit(stream->cache);
    stream->audit = sf_kube_list_outlines(stream->options.kube, &request, on_audit_item);
}

static void on_audit_timer(void *user)
{
    struct sf_stream *stream = user;
    if (stream->confirmation == CATCHING_UP || stream->options.uncached)
        relist(stream);
    else
        start_audit(stream);
}

void sf_stream_confirm(struct sf_stream *stream)
{
    if (stream->recovery.step != SF_STEP_LIST) {
        on_audit_timer(stream);
    } else if (stream->call) {
        stream->confirmation = AFTER_LIST;
    } else {
        /* Whoever asks has just heard from the server, so a long backoff is out of date. */
        stream->confirmation = BY_LIST;
        sf_timer_by(&stream->step_timer, sf_now_ms() + CATCH_UP_PATIENCE_MS);
    }
}

/* ---- Listing. ---- */

static void on_item(void *user, const struct sf_outline *item)
{
    struct sf_stream *stream = user;
    sf_cache_list_item(stream->cache, item);
}

static void on_listed(void *user, const struct sf_kube_reply *reply)
{
    struct sf_stream *stream = user;
    stream->call = NULL;
    struct sf_error err;
    uint64_t version = list_version(stream, reply, &err);
    if (version)
        sf_cache_end_list(stream->cache, version);
    end_step(stream, &err, reply->retry_after_ms);
    if (!version || stream->stopped)
        return;
    bool confirms = stream->confirmation == BY_LIST;
    if (stream->confirmation == AFTER_LIST) {
        stream->confirmation = AUDITING;
        sf_timer_after(&stream->audit_timer, 0);
    }
    stream->options.listed(stream->options.user);
    if (confirms)
        end_confirmation(stream);
}

/* Closing the watch first is what keeps its stale events from following the list. */
static void start_list(struct sf_stream *stream)
{
    sf_timer_stop(&stream->step_timer);
    sf_timer_stop(&stream->audit_timer);
    close_step(stream);
    cancel(&stream->audit);
    stream->watching = false;
    if (stream->confirmation != NOT_WANTED)
        stream->confirmation = BY_LIST;

    struct sf_kube_request request = new_request(stream, on_listed);
    if (stream->recovery.unpaged) {
        request.limit = -1;
        request.timeout_ms = UNPAGED_TIMEOUT_MS;
    }
    sf_cache_begin_list(stream->cache);
    stream->call = sf_kube_list_outlines(stream->options.kube, &request, on_item);
}

/* ---- Checking. ---- */

static void on_checked(void *user, const struct sf_kube_reply *reply)
{
    struct sf_stream *stream = user;
    stream->call = NULL;
    struct sf_error err;
    uint64_t version = list_version(stream, reply, &err);
    if (version && version < stream->started_at) {
        SF_WARN("the server's version went backwards, so the cache is listed again", "resource",
                stream->options.collection.resource->plural);
        sf_fail(&err, SF_EGONE, "etcd was restored");
    }
    end_step(stream, &err, reply->retry_after_ms);
}

static void start_check(struct sf_stream *stream)
{
    struct sf_kube_request request = new_request(stream, on_checked);
    request.label_selector = NULL; /* or the server would search for a match */
    request.metadata_only = true;
    request.limit = 1;
    request.timeout_ms = CHECK_TIMEOUT_MS;
    request.no_retry = true;
    stream->call = sf_kube_send(stream->options.kube, &request);
}

/* ---- Watching. ---- */

static sf_status apply_event(struct sf_stream *stream, sf_value event, int64_t *retry_after_ms,
                             struct sf_error *err)
{
    static const char *const keys[] = {"type", "object"};
    sf_value members[SF_COUNT_OF(keys)];
    sf_json_pick(event, SF_COUNT_OF(keys), keys, members);
    sf_value type = members[0];
    sf_value object = members[1];

    bool deleted = sf_string_is(type, "DELETED");
    struct sf_outline outline;
    if (deleted || sf_string_is(type, "MODIFIED") || sf_string_is(type, "ADDED")) {
        if (!sf_outline_read(&outline, object) || !outline.version)
            return watch_failure(stream, SF_ESERVER, "an event has no name or no version", err);
        sf_cache_event(stream->cache, &outline, deleted);
    } else if (sf_string_is(type, "BOOKMARK")) {
        sf_cache_bookmark(stream->cache, sf_version_of(sf_at(object, "/metadata/resourceVersion")));
    } else if (sf_string_is(type, "ERROR")) {
        struct sf_kube_request request = watch_request(stream);
        int64_t seconds = sf_to_int(sf_at(object, "/details/retryAfterSeconds"), 0);
        int64_t code = sf_to_int(sf_member(object, "code"), 0);
        *retry_after_ms = sf_max(0, sf_min(seconds, INT32_MAX)) * 1000;
        return sf_rest_refusal(&request, code >= 400 && code < 600 ? (int)code : 500, object, err);
    } else {
        return watch_failure(stream, SF_ESERVER, "an event has an unknown type", err);
    }
    return SF_OK;
}

static void on_events(void *user, const char *bytes, size_t size)
{
    struct sf_stream *stream = user;
    stream->watching = true;
    if (!stream->opened_ms)
        stream->opened_ms = sf_now_ms();
    struct sf_input input = {bytes, size};
    struct sf_error err;
    int64_t retry_after_ms = 0;
    sf_status status = SF_OK;
    while (status == SF_OK && !stream->stopped) {
        sf_value event;
        enum sf_framing framing = sf_watch_framer_next(&stream->framer, &input, &event);
        if (framing == SF_FRAME_STARVED)
            break;
        if (framing == SF_FRAME_READY)
            status = apply_event(stream, event, &retry_after_ms, &err);
        else if (framing == SF_FRAME_TOO_LARGE)
            status = watch_failure(stream, SF_ETOOLARGE, "an event is too large", &err);
        else
            status = watch_failure(stream, SF_ESERVER, "an event is not JSON", &err);
    }
    if (status != SF_OK)
        end_step(stream, &err, retry_after_ms);
    if (stream->confirmation == CATCHING_UP && !stream->stopped)
        judge_audit(stream);
}

static void on_watch_closed(void *user, const struct sf_kube_reply *reply)
{
    struct sf_stream *stream = user;
    stream->call = NULL;
    struct sf_error err = error_of(reply);
    if (err.code == SF_OK && sf_watch_framer_is_cut(&stream->framer))
        watch_failure(stream, SF_EUNREACHABLE, "it ended in the middle of an event", &err);
    end_step(stream, &err, reply->retry_after_ms);
}

static void start_watch(struct sf_stream *stream)
{
    struct sf_watch_timeouts timeouts = sf_recovery_watch_timeouts(sf_random());
    struct sf_kube_request request = new_request(stream, on_watch_closed);
    request.watch_from = sf_cache_position(stream->cache);
    request.watch_seconds = timeouts.server_s;
    request.timeout_ms = timeouts.deadline_ms;
    request.lane = SF_LANE_EXEMPT;
    request.no_retry = true;
    request.received = on_events;
    sf_watch_framer_reset(&stream->framer);
    stream->call = sf_kube_send(stream->options.kube, &request);
    sf_timer_after(&stream->doubt_timer, DOUBT_CHECK_MS);
}

/* A watch on a server that has lost etcd looks like a quiet one, but other requests fail there. */
static void on_doubt_timer(void *user)
{
    struct sf_stream *stream = user;
    if (sf_kube_doubted_ms(stream->options.kube) <= stream->started_ms || !stream->opened_ms) {
        sf_timer_after(&stream->doubt_timer, DOUBT_CHECK_MS);
    } else if (sf_now_ms() - stream->step_ended_ms < CUT_SHORT_WITHIN_MS) {
        close_step(stream);
        sf_timer_after(&stream->step_timer, 0);
    }
}

/* ---- The stream. ---- */

static void start_step(void *user)
{
    struct sf_stream *stream = user;
    stream->started_ms = sf_now_ms();
    stream->started_at = sf_cache_position(stream->cache);
    switch (stream->recovery.step) {
    case SF_STEP_LIST:
        start_list(stream);
        break;
    case SF_STEP_CHECK:
        start_check(stream);
        break;
    case SF_STEP_WATCH:
        start_watch(stream);
        break;
    }
}

struct sf_stream *sf_stream_start(const struct sf_stream_options *options)
{
    struct sf_stream *stream = SF_NEW(struct sf_stream);
    stream->options = *options;
    stream->cache = options->cache;
    stream->current_ms = sf_now_ms();
    sf_timer_init(&stream->step_timer, sf_kube_loop(options->kube), start_step, stream);
    sf_timer_init(&stream->audit_timer, sf_kube_loop(options->kube), on_audit_timer, stream);
    sf_timer_init(&stream->doubt_timer, sf_kube_loop(options->kube), on_doubt_timer, stream);
    sf_timer_after(&stream->step_timer, 0);
    return stream;
}

void sf_stream_stop(struct sf_stream *stream)
{
    stream->stopped = true;
    sf_timer_stop(&stream->doubt_timer);
    sf_timer_stop(&stream->step_timer);
    sf_timer_stop(&stream->audit_timer);
    cancel(&stream->call);
    cancel(&stream->audit);
}

void sf_stream_free(struct sf_stream *stream)
{
    sf_watch_framer_reset(&stream->framer);
    free(stream);
}

bool sf_stream_is_listing(const struct sf_stream *stream)
{
    return stream->recovery.step == SF_STEP_LIST;
}

bool sf_stream_is_watching(const struct sf_stream *stream)
{
    return stream->watching;
}

struct sf_cache_health sf_stream_health(const struct sf_stream *stream)
{
    if (stream->failure.code != SF_OK && !watch_has_held_up(stream))
        return (struct sf_cache_health){SF_CACHE_FAILING, stream->current_ms, &stream->failure};
    if (!stream->watching)
        return (struct sf_cache_health){SF_CACHE_LOADING, stream->current_ms};
    return (struct sf_cache_health){SF_CACHE_CURRENT};
}

void sf_stream_hurry(struct sf_stream *stream)
{
    if (sf_timer_is_set(&stream->step_timer))
        sf_timer_at(&stream->step_timer, stream->retry_after_until_ms);
    if (stream->confirmation == AUDITING && sf_timer_is_set(&stream->audit_timer))
        sf_timer_at(&stream->audit_timer, stream->retry_after_until_ms);
}
