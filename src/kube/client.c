/* A try needs three things, in this order: credentials, a token from the budget, and one of its
 * lane's connections. advance() takes a request as far as it can go, and whatever the request then
 * waits for calls advance() again. Exempt requests skip the last two, so nothing delays a Lease. */
#include "kube/client.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/yaml_writer.h"
#include "kube/budget.h"
#include "kube/call.h"
#include "kube/client_metrics.h"
#include "kube/credentials.h"
#include "kube/rest.h"

#include <string.h>

enum {
    URGENT_CONNECTIONS = 64,
    BACKGROUND_CONNECTIONS = 8, /* few, since each costs a TLS handshake */
    /* A token that waited longer for a connection is void. Otherwise all that piled up behind a
     * stalled server would go out at once, over the budget. */
    TOKEN_LIFETIME_MS = 1000,
    WAKE_BATCH = 256, /* requests to start before the loop gets a turn */
};

struct request {
    struct sf_kube_call call;
    struct sf_kube_request spec; /* its strings are the arena's */
    struct sf_arena arena;
    struct sf_buf body;

    struct sf_timer timer; /* between tries */
    struct sf_ticket *ticket;
    bool throttled;
    struct request **queue; /* the one that it waits in */
    struct request *prev, *next;
    struct sf_http_transfer *transfer;

    int64_t claimed_ms;
    int64_t token_until_ms; /* 0 without a token */
    unsigned tries;
    unsigned identity_serial;
    bool reauthenticated;
    bool new_connection;
    bool streamed;
    bool in_before_send;
    bool dropped; /* by that callback */
};

struct lane {
    int64_t free_connections;
    struct request *waiting;
};

struct sf_kube {
    struct sf_loop *loop;
    const struct sf_cluster *cluster;
    struct sf_budget *budget;
    char *program;
    char *user_agent;
    struct sf_http_client *http;
    struct sf_credentials *credentials;
    struct sf_findings findings;
    struct sf_client_metrics metrics;

    struct sf_kube_call *calls;
    struct request *starting;
    struct request *awaiting_credentials;
    struct sf_error credentials_error;
    struct request *refused_credentials; /* to fail with that error */
    struct lane lanes[SF_LANE_EXEMPT + 1];
    struct sf_timer wake_timer;
    bool waking;
    bool freed; /* by a callback from wake(), which then finishes the job */
};

/* ---- Calls of every kind. ---- */

void sf_call_begin(struct sf_kube *kube, struct sf_kube_call *call,
                   void (*drop)(struct sf_kube_call *call))
{
    *call = (struct sf_kube_call){.kube = kube, .drop = drop};
    DL_APPEND(kube->calls, call);
}

void sf_call_end(struct sf_kube_call *call)
{
    DL_DELETE(call->kube->calls, call);
}

void sf_kube_cancel(struct sf_kube_call *call)
{
    if (!call)
        return;
    sf_call_end(call);
    call->drop(call);
}

bool sf_may_land_later(const struct sf_kube_reply *reply)
{
    return reply->maybe_applied && !strstr(reply->message, "failed calling webhook");
}

bool sf_kube_call_in_flight(const struct sf_kube_call *call)
{
    return call && call->in_flight;
}

bool sf_kube_call_maybe_applied(const struct sf_kube_call *call)
{
    return call && call->is_write && (call->in_flight || call->maybe_applied);
}

struct sf_kube_request sf_request_copy(struct sf_arena *arena,
                                       const struct sf_kube_request *request)
{
    struct sf_kube_request copy = *request;
    const char **strings[] = {
        &copy.namespace_name, &copy.name,           &copy.subresource,
        &copy.path,           &copy.field_manager,  &copy.label_selector,
        &copy.field_selector, &copy.continue_token, &copy.tenant,
    };
    size_t size = 1;
    for (size_t i = 0; i < SF_COUNT_OF(strings); i++)
        size += *strings[i] ? strlen(*strings[i]) + 1 : 0;
    char *next = sf_arena_alloc(arena, size, 1);
    for (size_t i = 0; i < SF_COUNT_OF(strings); i++) {
        if (*strings[i]) {
            *strings[i] = memcpy(next, *strings[i], strlen(*strings[i]) + 1);
            next += strlen(next) + 1;
        }
    }
    copy.body = (sf_value){0};
    return copy;
}

/* ---- A request's end. ---- */

static void wake_soon(struct sf_kube *kube)
{
    sf_timer_at(&kube->wake_timer, 0);
}

static void join(struct request **queue, struct request *request)
{
    DL_APPEND(*queue, request);
    request->queue = queue;
}

static void leave_queue(struct request *request)
{
    if (request->queue)
        DL_DELETE(*request->queue, request);
    request->queue = NULL;
}

static void release_connection(struct request *request)
{
    struct sf_kube *kube = request->call.kube;
    struct lane *lane = &kube->lanes[request->spec.lane];
    request->transfer = NULL;
    request->call.in_flight = false;
    lane->free_connections++;
    if (lane->waiting)
        wake_soon(kube);
}

static void free_request(struct request *request)
{
    sf_buf_free(&request->body);
    sf_arena_clear(&request->arena);
    free(request);
}

static void set_throttled(struct request *request, bool throttled)
{
    if (throttled != request->throttled && request->spec.throttled)
        request->spec.throttled(request->spec.user, throttled);
    request->throttled = throttled;
}

static void drop_request(struct sf_kube_call *call)
{
    struct request *request = SF_CONTAINER_OF(call, struct request, call);
    sf_timer_stop(&request->timer);
    leave_queue(request);
    if (request->ticket)
        sf_budget_cancel(call->kube->budget, request->ticket);
    if (request->transfer) {
        sf_http_cancel(request->transfer);
        release_connection(request);
    }
    request->dropped = true;
    if (!request->in_before_send)
        free_request(request);
}

static void finish(struct request *request, struct sf_kube_reply reply)
{
    reply.maybe_applied = reply.status != SF_OK && sf_kube_call_maybe_applied(&request->call);
    sf_call_end(&request->call);
    request->spec.done(request->spec.user, &reply);
    free_request(request);
}

static void fail(struct request *request, const struct sf_error *err)
{
    finish(request, (struct sf_kube_reply){.status = err->code, .message = err->message});
}

/* ---- One try. ---- */

/* Negative to give up. */
static int64_t retry_delay_ms(struct request *request, sf_status status,
                              const struct sf_http_result *result)
{
    struct sf_credentials *credentials = request->call.kube->credentials;
    if (status == SF_EUNAUTHORIZED && !request->reauthenticated) {
        request->reauthenticated = true;
        return sf_credentials_refused(credentials, request->identity_serial) ? 0 : -1;
    }
    if (result->handshake_failed && !request->reauthenticated &&
        sf_credentials_mismatched(credentials, request->identity_serial)) {
        request->reauthenticated = true;
        return 0;
    }
    if (request->spec.no_retry || request->streamed)
        return -1;
    return sf_rest_retry_delay_ms(request->spec.verb, status, result, request->tries);
}

static void on_result(void *user, const struct sf_http_result *result)
{
    struct request *request = user;
    release_connection(request);
    if (!request->streamed && result->status != SF_ECANCELLED)
        sf_client_metrics_count(&request->call.kube->metrics, request->spec.verb, result->code);

    struct sf_error err;
    struct sf_kube_reply reply = {
        .http_status = result->code, .message = "", .retry_after_ms = result->retry_after_ms};
    reply.status = sf_rest_judge(&request->spec, request->call.kube->cluster->server, result,
                                 &reply.body, &err);
    if (reply.status == SF_ENOTINSTALLED)
        sf_kube_doubt(request->call.kube, request->spec.resource);
    bool casts_doubt = sf_rest_casts_doubt(request->spec.verb, result);
    if (casts_doubt)
        *request->call.kube->cluster->doubted_ms = sf_now_ms();
    if (reply.status != SF_OK) {
        reply.message = err.message;
        request->call.maybe_applied |= sf_rest_maybe_applied(request->spec.verb, result);
        int64_t delay_ms = retry_delay_ms(request, reply.status, result);
        if (delay_ms >= 0) {
            SF_DEBUG("trying a request again", "error", err.message);
            request->new_connection = result->status != SF_OK || casts_doubt;
            set_throttled(request, reply.status == SF_ETHROTTLED);
            sf_timer_after(&request->timer, sf_jitter_ms(delay_ms, 0.25));
            return;
        }
    }
    finish(request, reply);
}

static void on_received(void *user, const char *bytes, size_t size)
{
    struct request *request = user;
    if (!request->streamed)
        sf_client_metrics_count(&request->call.kube->metrics, request->spec.verb, 200);
    request->streamed = true;
    request->spec.received(request->spec.user, bytes, size);
}

static bool on_may_send(void *user)
{
    struct request *request = user;
    return request->spec.may_send(request->spec.user);
}

static const char **list_headers(const struct request *request, const struct sf_identity *identity)
{
    const struct sf_cluster *cluster = request->call.kube->cluster;
    const char *own[] = {sf_rest_accept_header(&request->spec),
                         sf_rest_content_type_header(request->spec.verb), identity->authorization};
    const char **headers = sf_calloc(SF_COUNT_OF(own) + cluster->header_count + 1, sizeof *headers);
    size_t count = 0;
    for (size_t i = 0; i < SF_COUNT_OF(own); i++) {
        if (own[i])
            headers[count++] = own[i];
    }
    for (size_t i = 0; i < cluster->header_count; i++)
        headers[count++] = cluster->headers[i];
    return headers;
}

static void transmit(struct request *request, const char *url, const struct sf_identity *identity)
{
    struct sf_kube *kube = request->call.kube;
    const struct sf_kube_request *spec = &request->spec;
    const char **headers = list_headers(request, identity);
    struct sf_http_fetch fetch = {
        .method = sf_rest_method(spec->verb),
        .url = url,
        .headers = headers,
        .body = spec->verb == SF_GET ? NULL : sf_buf_text(&request->body),
        .body_size = request->body.size,
        .client_cert_pem = identity->cert_pem,
        .client_key_pem = identity->key_pem,
        .ca_pem = identity->ca_pem,
        .timeout_ms = spec->timeout_ms,
        .new_connection = request->new_connection,
        /* A server that is cut off from etcd goes on serving watches, with nothing in them. A
         * balancer knows that, but can steer only new connections. */
        .own_connection = spec->watch_seconds > 0,
        .connected_after_ms = sf_kube_doubted_ms(kube),
        .bulk = spec->received && !spec->watch_seconds,
        .at_most_once = spec->verb != SF_GET,
        .may_send = spec->may_send ? on_may_send : NULL,
        .received = spec->received ? on_received : NULL,
        .done = on_result,
        .user = request,
    };
    request->transfer = sf_http_start(kube->http, &fetch);
    free((void *)headers);
    kube->lanes[spec->lane].free_connections--;
    request->call.in_flight = true;
    request->identity_serial = identity->serial;
    request->token_until_ms = 0;
    request->tries++;
}

static void send_now(struct request *request, const struct sf_identity *identity)
{
    struct sf_kube_request *spec = &request->spec;
    request->in_before_send = true;
    bool wanted = !spec->before_send || spec->before_send(spec->user, &request->body);
    request->in_before_send = false;
    if (request->dropped) {
        free_request(request);
        return;
    }
    spec->body = request->body.size ? sf_buf_value(&request->body) : (sf_value){0};

    struct sf_error err;
    struct sf_buf url = {0};
    sf_buf_add_text(&url, request->call.kube->cluster->base_url);
    if (!wanted) {
        sf_fail(&err, SF_ECANCELLED, "called off before it was sent");
        sf_rest_wrap(spec, &err);
        fail(request, &err);
    } else if (sf_rest_target(spec, &url, &err) != SF_OK) {
        fail(request, &err);
    } else {
        transmit(request, url.data, identity);
    }
    sf_buf_free(&url);
}

/* ---- Waiting. ---- */

static void advance(void *user);

static void take_token(struct request *request)
{
    int64_t now_ms = sf_now_ms();
    sf_client_metrics_waited(&request->call.kube->metrics, request->spec.verb,
                             now_ms - request->claimed_ms);
    request->token_until_ms = now_ms + TOKEN_LIFETIME_MS;
}

static void on_granted(void *user)
{
    struct request *request = user;
    request->ticket = NULL;
    take_token(request);
    advance(request);
}

/* Returns false if the request has to wait for on_granted(). */
static bool claim_token(struct request *request)
{
    const struct sf_kube_request *spec = &request->spec;
    struct sf_budget *budget = request->call.kube->budget;
    int64_t now_ms = sf_now_ms();
    if (!budget || spec->lane == SF_LANE_EXEMPT || now_ms < request->token_until_ms)
        return true;
    struct sf_claim claim = {.lane = spec->lane,
                             .tenant = spec->tenant,
                             .kind = spec->resource ? spec->resource->kind : NULL,
                             .granted = on_granted,
                             .user = request};
    request->claimed_ms = now_ms;
    request->ticket = sf_budget_claim(budget, &claim);
    if (!request->ticket)
        take_token(request);
    set_throttled(request, request->ticket);
    return !request->ticket;
}

static void advance(void *user)
{
    struct request *request = user;
    struct sf_kube *kube = request->call.kube;
    struct lane *lane = &kube->lanes[request->spec.lane];
    bool is_next = !lane->waiting || lane->waiting == request;
    leave_queue(request);
    set_throttled(request, false);

    const struct sf_identity *identity = sf_credentials_get(kube->credentials);
    if (!identity)
        join(&kube->awaiting_credentials, request);
    else if (!claim_token(request))
        return;
    else if (!is_next || lane->free_connections <= 0)
        join(&lane->waiting, request);
    else
        send_now(request, identity);
}

/* The next request that has something to do, or NULL. */
static struct request *next_ready(const struct sf_kube *kube)
{
    for (size_t i = 0; i < SF_COUNT_OF(kube->lanes); i++) {
        if (kube->lanes[i].waiting && kube->lanes[i].free_connections > 0)
            /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it is unlinked before it is freed. */
            return kube->lanes[i].waiting;
    }
    return kube->refused_credentials ? kube->refused_credentials : kube->starting;
}

static void wake(void *user)
{
    struct sf_kube *kube = user;
    kube->waking = true;
    for (int i = 0; i < WAKE_BATCH && next_ready(kube); i++) {
        struct request *request = next_ready(kube);
        if (request->queue == &kube->refused_credentials) {
            struct sf_error err = kube->credentials_error;
            leave_queue(request);
            fail(request, &err);
        } else {
            advance(request);
        }
    }
    kube->waking = false;
    if (kube->freed)
        free(kube);
    else if (next_ready(kube))
        wake_soon(kube);
}

static void on_credentials(void *user, const struct sf_error *err)
{
    struct sf_kube *kube = user;
    if (err && !kube->awaiting_credentials)
        SF_WARN("cannot renew the credentials", "error", err->message);
    if (err)
        kube->credentials_error = *err;
    while (kube->awaiting_credentials) {
        struct request *request = kube->awaiting_credentials;
        leave_queue(request);
        join(err ? &kube->refused_credentials : &kube->starting, request);
    }
    wake_soon(kube);
}

struct sf_kube_call *sf_kube_send(struct sf_kube *kube, const struct sf_kube_request *request)
{
    struct request *queued = SF_NEW(struct request);
    sf_call_begin(kube, &queued->call, drop_request);
    queued->call.is_write = request->verb != SF_GET && !request->dry_run;
    queued->spec = sf_request_copy(&queued->arena, request);
    if (!request->field_manager)
        queued->spec.field_manager = kube->program;
    if (request->verb == SF_APPLY)
        sf_buf_add_as_yaml(&queued->body, request->body);
    else if (request->body.json)
        sf_buf_add_value(&queued->body, request->body);
    else if (request->verb == SF_DELETE)
        sf_buf_add_text(&queued->body, "{\"propagationPolicy\":\"Background\"}");
    sf_timer_init(&queued->timer, kube->loop, advance, queued);
    join(&kube->starting, queued);
    if (kube->waking)
        wake_soon(kube);
    else
        sf_timer_next(&kube->wake_timer);
    return &queued->call;
}

/* ---- The client. ---- */

struct sf_kube *sf_kube_new(struct sf_loop *loop, const struct sf_cluster *cluster,
                            const char *program, struct sf_budget *budget)
{
    struct sf_kube *kube = SF_NEW(struct sf_kube);
    kube->loop = loop;
    kube->cluster = cluster;
    kube->budget = budget;
    kube->metrics.host = cluster->host;
    kube->program = sf_strdup(program);
    /* The server pretty-prints for an agent that starts with "curl", as a program's name may. */
    kube->user_agent = sf_format("%s%s/%s (shardfleet)", strncmp(program, "curl", 4) ? "" : "sf-",
                                 program, sf_version());
    struct sf_http_client_options options = {.user_agent = kube->user_agent,
                                             .ca_pem = cluster->ca.text,
                                             .insecure = cluster->insecure,
                                             .proxy_url = cluster->proxy_url,
                                             .connect_to = cluster->connect_to};
    kube->http = sf_http_client_new(loop, &options);
    kube->credentials = sf_credentials_new(loop, cluster, on_credentials, kube);
    kube->lanes[SF_LANE_URGENT].free_connections = URGENT_CONNECTIONS;
    kube->lanes[SF_LANE_BACKGROUND].free_connections = BACKGROUND_CONNECTIONS;
    kube->lanes[SF_LANE_EXEMPT].free_connections = INT32_MAX;
    sf_timer_init(&kube->wake_timer, loop, wake, kube);
    return kube;
}

void sf_kube_free(struct sf_kube *kube)
{
    if (!kube)
        return;
    /* Oldest first, so that a call goes before the requests that it is made of. */
    while (kube->calls)
        sf_kube_cancel(kube->calls);
    sf_timer_stop(&kube->wake_timer);
    sf_credentials_free(kube->credentials);
    sf_http_client_free(kube->http);
    sf_arena_clear(&kube->findings.arena);
    free(kube->user_agent);
    free(kube->program);
    kube->freed = true;
    if (!kube->waking)
        free(kube);
}

const char *const *sf_kube_credential_files(const struct sf_kube *kube)
{
    return kube->cluster->credential_files;
}

const char *sf_kube_namespace(const struct sf_kube *kube)
{
    return sf_cluster_namespace(kube->cluster);
}

struct sf_loop *sf_kube_loop(const struct sf_kube *kube)
{
    return kube->loop;
}

int64_t sf_kube_doubted_ms(const struct sf_kube *kube)
{
    return *kube->cluster->doubted_ms;
}

struct sf_findings *sf_kube_findings(struct sf_kube *kube)
{
    return &kube->findings;
}
