#include "webhook/endpoint.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "base/text.h"
#include "webhook/registration.h"
#include "webhook/review.h"

#include <string.h>

enum {
    /* The API server takes objects of 3 MiB, and a review of an update holds two. */
    MAX_REVIEW_SIZE = 8 * 1024 * 1024,
    PATIENCE_MS = 1500, /* of the API server's 2 s */
    MAX_WAITING = 256,  /* half of the listener's connections */
};

static const struct sf_metric latency_metric = {
    "controller_runtime_webhook_latency_seconds",
    SF_HISTOGRAM,
    "How long admission requests took.",
    {"webhook"},
};
static const struct sf_metric requests_metric = {
    "controller_runtime_webhook_requests_total",
    SF_COUNTER,
    "Admission requests, by HTTP status.",
    {"webhook", "code"},
};
static const struct sf_metric in_flight_metric = {
    "controller_runtime_webhook_requests_in_flight",
    SF_GAUGE,
    "Admission requests that are being served.",
    {"webhook"},
};

/* The series of one path. Only served rings get their own, so clients cannot add to them. */
struct meter {
    char *path;
    struct sf_series *latency;
    struct sf_series *answered;
    struct sf_series *in_flight;
    struct meter *next;
};

struct request {
    struct sf_endpoint *endpoint;
    struct sf_http_exchange *exchange;
    struct meter *meter;
    int64_t start_us;
    bool patient;

    struct sf_kube_call *owner_read;
    struct sf_timer deadline;
    struct request *prev, *next;
};

struct sf_endpoint {
    struct sf_kube *kube;
    const struct sf_rings *rings;
    struct sf_http_server *server;
    struct meter *meters;
    struct sf_buf response;

    struct request *waiting;
    size_t waiting_count;
    struct sf_timer retry;
};

static struct meter *meter_for(struct sf_endpoint *endpoint, const char *path)
{
    struct meter *meter = endpoint->meters;
    while (meter && !sf_same(meter->path, path))
        meter = meter->next;
    if (meter)
        return meter;
    meter = SF_NEW(struct meter);
    meter->path = sf_strdup(path);
    meter->latency = SF_SERIES(&latency_metric, path);
    meter->answered = SF_SERIES(&requests_metric, path, "200");
    meter->in_flight = SF_SERIES(&in_flight_metric, path);
    LL_PREPEND(endpoint->meters, meter);
    return meter;
}

static struct sf_view *view_for(const struct sf_endpoint *endpoint, const char *path)
{
    return sf_rings_view(endpoint->rings, path + strlen(SF_MUTATE_PATH));
}

static void reject(struct sf_http_exchange *exchange, const struct meter *meter, int status,
                   const char *text)
{
    sf_series_add(SF_SERIES(&requests_metric, meter->path, sf_decimal(status).text), 1);
    sf_http_respond_text(exchange, status, text);
}

static bool classify(void *view, struct sf_subject *subject, sf_value labels)
{
    return sf_view_classify(view, subject, labels);
}

static const struct sf_resource *owner_resource(void *view, sf_value reference)
{
    return sf_view_owner_resource(view, reference);
}

static void find_homes(void *view, struct sf_subject *subject)
{
    sf_view_find_homes(view, subject);
}

/* Answers the request, and returns true, unless it is patient and waiting would help. */
static bool try_to_answer(struct request *request, sf_value owner_metadata,
                          struct sf_review_owner *wanted_owner)
{
    struct sf_endpoint *endpoint = request->endpoint;
    struct sf_http_exchange *exchange = request->exchange;
    struct sf_view *view = view_for(endpoint, exchange->path);
    bool starting = view ? !sf_view_is_ready(view) : !sf_rings_has_synced(endpoint->rings);
    wanted_owner->resource = NULL;
    if (starting && request->patient)
        return false;

    struct sf_review_context context = {
        .roster = view ? sf_view_roster(view) : NULL,
        .classify = classify,
        .owner_resource = owner_resource,
        .find_homes = find_homes,
        .user = view,
        .owner_metadata = owner_metadata,
        .wanted_owner = request->patient ? wanted_owner : NULL,
    };
    struct sf_buf *response = &endpoint->response;
    sf_buf_truncate(response, 0);
    switch (sf_review(exchange->body, exchange->body_size, &context, response)) {
    case SF_REVIEW_NEEDS_TENANT:
    case SF_REVIEW_NEEDS_OWNER:
        return false;
    case SF_REVIEW_PROBED: /* the metrics are of people's writes */
        sf_http_respond(exchange, 200, "application/json", response->data, response->size);
        return true;
    case SF_REVIEW_MALFORMED:
        reject(exchange, request->meter, 400, "the body is not an AdmissionReview request\n");
        break;
    case SF_REVIEW_ANSWERED:
        sf_http_respond(exchange, 200, "application/json", response->data, response->size);
        sf_series_add(request->meter->answered, 1);
        break;
    }
    sf_series_observe(request->meter->latency, (double)(sf_now_us() - request->start_us) / 1e6);
    return true;
}

static void end_wait(struct request *request)
{
    sf_series_add(request->meter->in_flight, -1);
    sf_kube_cancel(request->owner_read);
    sf_timer_stop(&request->deadline);
    DL_DELETE(request->endpoint->waiting, request);
    request->endpoint->waiting_count--;
    free(request);
}

static void answer_now(struct request *request, sf_value owner_metadata)
{
    struct sf_review_owner unused;
    request->patient = false;
    try_to_answer(request, owner_metadata, &unused);
    end_wait(request);
}

static void on_deadline(void *request)
{
    answer_now(request, (sf_value){0});
}

static void on_owner_read(void *user, const struct sf_kube_reply *reply)
{
    struct request *request = user;
    request->owner_read = NULL;
    if (reply->status != SF_OK && reply->status != SF_ENOTFOUND)
        SF_WARN("cannot read an owner, so its child is left to the rebalancer", "error",
                reply->message);
    answer_now(request,
               reply->status == SF_OK ? sf_member(reply->body, "metadata") : (sf_value){0});
}

static void read_owner(struct request *request, const struct sf_review_owner *owner)
{
    if (!owner->resource)
        return;
    struct sf_kube_request read = {
        .verb = SF_GET,
        .resource = owner->resource,
        .namespace_name = owner->namespace_name,
        .name = owner->name,
        .metadata_only = true,
        .done = on_owner_read,
        .user = request,
    };
    request->owner_read = sf_kube_send(request->endpoint->kube, &read);
}

static void retry_waiting(void *user)
{
    struct sf_endpoint *endpoint = user;
    struct request *next = NULL;
    for (struct request *request = endpoint->waiting; request; request = next) {
        next = request->next;
        if (request->owner_read)
            continue;
        struct sf_review_owner owner;
        if (try_to_answer(request, (sf_value){0}, &owner))
            end_wait(request);
        else
            read_owner(request, &owner);
    }
}

void sf_endpoint_retry(struct sf_endpoint *endpoint)
{
    if (endpoint->waiting)
        sf_timer_after(&endpoint->retry, 0);
}

static void begin_wait(const struct request *arrived, const struct sf_review_owner *owner)
{
    struct sf_endpoint *endpoint = arrived->endpoint;
    struct request *request = SF_NEW(struct request);
    *request = *arrived;
    DL_APPEND(endpoint->waiting, request);
    endpoint->waiting_count++;
    sf_series_add(request->meter->in_flight, 1);
    sf_timer_init(&request->deadline, sf_kube_loop(endpoint->kube), on_deadline, request);
    sf_timer_after(&request->deadline, PATIENCE_MS);
    read_owner(request, owner);
}

static void handle(void *user, struct sf_http_exchange *exchange)
{
    struct sf_endpoint *endpoint = user;
    bool is_review = sf_has_prefix(exchange->path, SF_MUTATE_PATH);
    bool is_served = is_review && view_for(endpoint, exchange->path);
    struct request request = {
        .endpoint = endpoint,
        .exchange = exchange,
        .meter = meter_for(endpoint, is_served ? exchange->path : "other"),
        .start_us = sf_now_us(),
        .patient = endpoint->waiting_count < MAX_WAITING,
    };
    struct sf_review_owner owner;
    if (!is_review)
        reject(exchange, request.meter, 404, "admission is served at " SF_MUTATE_PATH "<ring>\n");
    else if (!sf_same(exchange->method, "POST"))
        reject(exchange, request.meter, 405, "send an AdmissionReview by POST\n");
    else if (!try_to_answer(&request, (sf_value){0}, &owner))
        begin_wait(&request, &owner);
}

sf_status sf_endpoint_start(struct sf_kube *kube, const struct sf_rings *rings, const char *address,
                            struct sf_endpoint **endpoint, struct sf_error *err)
{
    struct sf_endpoint *made = SF_NEW(struct sf_endpoint);
    made->kube = kube;
    made->rings = rings;
    sf_timer_init(&made->retry, sf_kube_loop(kube), retry_waiting, made);
    struct sf_http_server_options options = {
        .address = address,
        .tls = true,
        .max_body_size = MAX_REVIEW_SIZE,
        .handle = handle,
        .user = made,
    };
    if (sf_http_server_start(sf_kube_loop(kube), &options, &made->server, err) != SF_OK) {
        free(made);
        return sf_wrap(err, "--webhook-bind-address");
    }
    *endpoint = made;
    return SF_OK;
}

void sf_endpoint_free(struct sf_endpoint *endpoint)
{
    if (!endpoint)
        return;
    struct request *next = NULL;
    for (struct request *request = endpoint->waiting; request; request = next) {
        next = request->next;
        on_deadline(request);
    }
    sf_timer_stop(&endpoint->retry);
    sf_http_server_free(endpoint->server);
    while (endpoint->meters) {
        struct meter *meter = endpoint->meters;
        endpoint->meters = meter->next;
        free(meter->path);
        free(meter);
    }
    sf_buf_free(&endpoint->response);
    free(endpoint);
}

struct sf_http_server *sf_endpoint_server(const struct sf_endpoint *endpoint)
{
    return endpoint->server;
}
