#include "shard/wrap/proxy/relay.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/http_client.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/budget.h"
#include "kube/client_metrics.h"
#include "kube/credentials.h"
#include "kube/rest.h"
#include "shard/wrap/proxy/tunnel.h"

#include <string.h>
#include <strings.h>

enum {
    MAX_UNSENT_SIZE = 128 << 10,
    WRITE_TIMEOUT_MS = 90 * 1000,          /* the server gives up at 60 s */
    NO_TIMEOUT_MS = 20 * 24 * 3600 * 1000, /* a read lasts for as long as its client waits */
    WATCH_GRACE_MS = 30 * 1000,
    WARNING_INTERVAL_MS = 10 * 1000,
};

struct sf_upstream {
    struct sf_loop *loop;
    const struct sf_cluster *cluster;
    struct sf_budget *budget;
    struct sf_http_client *http;
    struct sf_credentials *credentials;
    struct sf_client_metrics metrics;
    struct sf_relay *awaiting_credentials;
    int64_t next_warning_ms;
};

struct sf_relay {
    struct sf_relay_order order; /* its exchange is NULL once the client has gone */
    struct sf_upstream *upstream;
    sf_verb verb;

    struct sf_timer timer;
    struct sf_ticket *ticket;
    bool has_token;
    int64_t claimed_ms;
    bool awaits_credentials;
    struct sf_relay *prev, *next;

    struct sf_http_transfer *transfer;
    unsigned identity_serial;
    bool reauthenticated;
    bool sent; /* of a write only */
    bool replying;
    bool asks_for_upgrade;
    struct sf_tunnel *tunnel; /* once the server has agreed */
};

/* ---- Headers. ---- */

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcasecmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

/* True if it describes one connection, and not the message. */
static bool is_of_connection(const char *name)
{
    static const char *const names[] = {"Connection",          "Content-Length",   "Keep-Alive",
                                        "Proxy-Authorization", "Proxy-Connection", "TE",
                                        "Transfer-Encoding",   "Trailer",          NULL};
    return is_among(name, names);
}

struct header_list {
    char **lines;
    size_t count;
};

static void copy_request_header(void *user, const char *name, const char *value)
{
    static const char *const replaced[] = {"Authorization", "Expect", "Host", NULL};
    struct header_list *list = user;
    if (!is_of_connection(name) && !is_among(name, replaced) && !strpbrk(name, "\r\n") &&
        !strpbrk(value, "\r\n"))
        SF_PUSH(list->lines, list->count, sf_format(*value ? "%s: %s" : "%s;%s", name, value));
}

static struct header_list list_headers(const struct sf_relay *relay,
                                       const struct sf_identity *identity)
{
    const struct sf_cluster *cluster = relay->upstream->cluster;
    struct header_list list = {0};
    /* libcurl would otherwise make these two up. */
    if (!sf_http_header(relay->order.exchange, "Accept"))
        SF_PUSH(list.lines, list.count, sf_strdup("Accept:"));
    if (!sf_http_header(relay->order.exchange, "Content-Type"))
        SF_PUSH(list.lines, list.count, sf_strdup("Content-Type:"));
    if (relay->asks_for_upgrade)
        SF_PUSH(list.lines, list.count, sf_strdup("Connection: Upgrade"));
    if (identity->authorization)
        SF_PUSH(list.lines, list.count, sf_strdup(identity->authorization));
    for (size_t i = 0; i < cluster->header_count; i++)
        SF_PUSH(list.lines, list.count, sf_strdup(cluster->headers[i]));
    sf_http_each_header(relay->order.exchange, copy_request_header, &list);
    SF_PUSH(list.lines, list.count, NULL);
    return list;
}

static void copy_reply_header(void *user, const char *name, const char *value)
{
    if (!is_of_connection(name))
        sf_http_reply_header(user, name, value);
}

/* ---- A relay's end. ---- */

static void stop_awaiting(struct sf_relay *relay)
{
    if (relay->awaits_credentials)
        DL_DELETE(relay->upstream->awaiting_credentials, relay);
    relay->awaits_credentials = false;
}

void sf_relay_free(struct sf_relay *relay)
{
    sf_tunnel_free(relay->tunnel);
    if (relay->order.exchange)
        sf_http_abort(relay->order.exchange);
    sf_timer_stop(&relay->timer);
    stop_awaiting(relay);
    if (relay->ticket)
        sf_budget_cancel(relay->upstream->budget, relay->ticket);
    sf_http_cancel(relay->transfer);
    free(relay);
}

static void tell_outcome(struct sf_relay *relay, bool may_yet_land)
{
    if (relay->order.answered)
        relay->order.answered(relay->order.user, may_yet_land);
    relay->order.answered = NULL;
}

static void end(struct sf_relay *relay)
{
    tell_outcome(relay, relay->sent);
    struct sf_relay_order order = relay->order;
    sf_relay_free(relay);
    order.ended(order.user);
}

static void refuse(struct sf_relay *relay, enum sf_refusal refusal, const char *why)
{
    if (relay->order.exchange)
        sf_proxy_refuse(relay->order.exchange, refusal, why);
    relay->order.exchange = NULL;
    end(relay);
}

static void fail(struct sf_relay *relay, const char *cause)
{
    struct sf_upstream *upstream = relay->upstream;
    struct sf_error err;
    sf_fail(&err, SF_EUNREACHABLE, "no answer from %s: %s", upstream->cluster->server, cause);
    if (sf_now_ms() >= upstream->next_warning_ms) {
        SF_WARN("cannot pass on the command's requests", "error", err.message);
        upstream->next_warning_ms = sf_now_ms() + WARNING_INTERVAL_MS;
    }
    refuse(relay, relay->sent ? SF_REFUSE_UNANSWERED : SF_REFUSE_UNSENT, err.message);
}

static void on_gone(void *user)
{
    struct sf_relay *relay = user;
    relay->order.exchange = NULL;
    if (!relay->sent || relay->replying)
        end(relay);
}

void sf_relay_disconnect(struct sf_relay *relay)
{
    if (relay->order.exchange)
        sf_http_abort(relay->order.exchange);
    on_gone(relay);
}

/* ---- A connection that changes its protocol, as for `kubectl exec`. ---- */

static void on_drained(void *user)
{
    struct sf_relay *relay = user;
    if (relay->transfer)
        sf_http_pause(relay->transfer, false);
    else
        end(relay); /* a tunnel has passed on the server's last bytes */
}

static void on_tunnel_readable(void *user)
{
    struct sf_relay *relay = user;
    if (relay->transfer)
        sf_http_send_more(relay->transfer);
}

static void on_tunnel_closed(void *user)
{
    end(user);
}

static void on_upgraded(void *user, int fd, const char *early, size_t early_size)
{
    struct sf_relay *relay = user;
    sf_tunnel_open(relay->tunnel, fd, early, early_size);
}

static int64_t on_more(void *user, char *out, size_t capacity)
{
    struct sf_relay *relay = user;
    if (relay->tunnel)
        return sf_tunnel_read(relay->tunnel, out, capacity);
    return relay->replying ? 0 : -1;
}

static void begin_tunnel(struct sf_relay *relay)
{
    relay->tunnel = sf_tunnel_new(&(struct sf_tunnel_options){
        relay->upstream->loop, on_tunnel_readable, on_drained, on_tunnel_closed, relay});
    sf_http_reply_upgrade(relay->order.exchange);
}

/* ---- The reply. ---- */

static void note_result(struct sf_relay *relay, const struct sf_http_result *result)
{
    sf_client_metrics_count(&relay->upstream->metrics, relay->verb, result->code);
    if (sf_rest_casts_doubt(relay->verb, result))
        *relay->upstream->cluster->doubted_ms = sf_now_ms();
}

/* Tries once more if there are newer credentials than those that just failed. */
static bool reauthenticate(struct sf_relay *relay,
                           bool (*renew)(struct sf_credentials *credentials, unsigned serial))
{
    if (relay->reauthenticated || !relay->order.exchange ||
        !renew(relay->upstream->credentials, relay->identity_serial))
        return false;
    relay->reauthenticated = true;
    relay->sent = false;
    sf_http_cancel(relay->transfer);
    relay->transfer = NULL;
    sf_timer_after(&relay->timer, 0);
    return true;
}

/* Returns false if the reply goes no further. The relay may then have ended. */
static bool begin_reply(struct sf_relay *relay)
{
    int code = sf_http_reply_code(relay->transfer);
    note_result(relay, &(struct sf_http_result){.code = code});
    if (code == 401 && reauthenticate(relay, sf_credentials_refused))
        return false;
    tell_outcome(relay, relay->sent && code >= 500);
    relay->replying = true;
    if (!relay->order.exchange) {
        end(relay);
        return false;
    }
    sf_http_each_reply_header(relay->transfer, copy_reply_header, relay->order.exchange);
    if (code == 101) {
        begin_tunnel(relay);
    } else {
        sf_http_reply_begin(relay->order.exchange, code);
        sf_http_send_more(relay->transfer);
    }
    return true;
}

static void on_received(void *user, const char *bytes, size_t size)
{
    struct sf_relay *relay = user;
    if (!relay->replying && !begin_reply(relay))
        return;
    size_t unsent = relay->tunnel ? sf_tunnel_write(relay->tunnel, bytes, size)
                                  : sf_http_reply_write(relay->order.exchange, bytes, size);
    if (unsent > MAX_UNSENT_SIZE)
        sf_http_pause(relay->transfer, true);
}

static void on_done(void *user, const struct sf_http_result *result)
{
    struct sf_relay *relay = user;
    relay->transfer = NULL;
    if (relay->tunnel) {
        sf_tunnel_write(relay->tunnel, "", 0);
    } else if (relay->replying) {
        if (result->status == SF_OK) {
            sf_http_reply_end(relay->order.exchange);
            relay->order.exchange = NULL;
        }
        end(relay);
    } else if (result->status == SF_ECANCELLED) {
        refuse(relay, SF_REFUSE_NOT_NOW, "this shard may not write now");
    } else if (!result->handshake_failed || !reauthenticate(relay, sf_credentials_mismatched)) {
        note_result(relay, result);
        fail(relay, result->cause);
    }
}

/* ---- The request. ---- */

static bool on_may_send(void *user)
{
    struct sf_relay *relay = user;
    relay->sent = relay->order.may_write(relay->order.user);
    return relay->sent;
}

static int64_t timeout_ms(const struct sf_relay_order *order)
{
    if (order->may_write)
        return WRITE_TIMEOUT_MS;
    if (order->watch_seconds > 0 && order->watch_seconds < NO_TIMEOUT_MS / 1000)
        return order->watch_seconds * 1000 + WATCH_GRACE_MS;
    return NO_TIMEOUT_MS;
}

static void transmit(struct sf_relay *relay, const struct sf_identity *identity)
{
    const struct sf_relay_order *order = &relay->order;
    const struct sf_cluster *cluster = relay->upstream->cluster;
    struct header_list headers = list_headers(relay, identity);
    char *url = sf_format("%s%s", cluster->base_url, order->target);
    bool has_body = order->body_size || (relay->verb != SF_GET && relay->verb != SF_DELETE);
    struct sf_http_fetch fetch = {
        .method = order->exchange->method,
        .url = url,
        .headers = (const char *const *)headers.lines,
        .body = has_body ? order->body : NULL,
        .body_size = order->body_size,
        .client_cert_pem = identity->cert_pem,
        .client_key_pem = identity->key_pem,
        .ca_pem = identity->ca_pem,
        .timeout_ms = relay->asks_for_upgrade ? NO_TIMEOUT_MS : timeout_ms(order),
        /* For a watch, see kube/client.c. */
        .own_connection = order->is_watch || relay->asks_for_upgrade,
        .connected_after_ms = *cluster->doubted_ms,
        .at_most_once = order->may_write != NULL,
        .any_code = true,
        .may_send = order->may_write ? on_may_send : NULL,
        .received = on_received,
        .more = relay->asks_for_upgrade ? on_more : NULL,
        .done = on_done,
        .user = relay,
    };
    relay->identity_serial = identity->serial;
    relay->transfer = sf_http_start(relay->upstream->http, &fetch);
    free(url);
    for (size_t i = 0; i < headers.count; i++)
        free(headers.lines[i]);
    free((void *)headers.lines);
}

static void advance(void *user);

static void take_token(struct sf_relay *relay)
{
    relay->ticket = NULL;
    relay->has_token = true;
    sf_client_metrics_waited(&relay->upstream->metrics, relay->verb,
                             sf_now_ms() - relay->claimed_ms);
}

static void on_granted(void *user)
{
    take_token(user);
    advance(user);
}

/* Returns false if the relay has to wait for on_granted(). */
static bool claim_token(struct sf_relay *relay)
{
    const struct sf_relay_order *order = &relay->order;
    if (!relay->upstream->budget || !order->budget_kind || relay->has_token)
        return true;
    bool is_event = sf_same(order->budget_kind, "events");
    struct sf_claim claim = {.lane = is_event ? SF_LANE_BACKGROUND : SF_LANE_URGENT,
                             .tenant = order->tenant,
                             .kind = order->budget_kind,
                             .granted = on_granted,
                             .user = relay};
    relay->claimed_ms = sf_now_ms();
    relay->ticket = sf_budget_claim(relay->upstream->budget, &claim);
    if (!relay->ticket)
        take_token(relay);
    return relay->has_token;
}

static void advance(void *user)
{
    struct sf_relay *relay = user;
    const struct sf_identity *identity = sf_credentials_get(relay->upstream->credentials);
    if (!identity) {
        relay->awaits_credentials = true;
        DL_APPEND(relay->upstream->awaiting_credentials, relay);
    } else if (claim_token(relay)) {
        transmit(relay, identity);
    }
}

static sf_verb verb_of(const char *method)
{
    static const sf_verb verbs[] = {SF_CREATE, SF_UPDATE, SF_MERGE_PATCH, SF_DELETE};
    for (size_t i = 0; i < SF_COUNT_OF(verbs); i++) {
        if (sf_same(method, sf_rest_method(verbs[i])))
            return verbs[i];
    }
    return SF_GET;
}

struct sf_relay *sf_relay_start(struct sf_upstream *upstream, const struct sf_relay_order *order)
{
    struct sf_relay *relay = SF_NEW(struct sf_relay);
    relay->order = *order;
    relay->upstream = upstream;
    relay->verb = verb_of(order->exchange->method);
    relay->asks_for_upgrade = sf_http_header(order->exchange, "Upgrade") && !order->body_size;
    sf_timer_init(&relay->timer, upstream->loop, advance, relay);
    sf_http_follow(order->exchange, &(struct sf_http_follower){.drained = on_drained,
                                                               .gone = on_gone,
                                                               .upgraded = on_upgraded,
                                                               .user = relay});
    sf_timer_next(&relay->timer);
    return relay;
}

/* ---- What relays share. ---- */

static void on_credentials(void *user, const struct sf_error *err)
{
    struct sf_upstream *upstream = user;
    struct sf_relay *relay, *next;
    DL_FOREACH_SAFE (upstream->awaiting_credentials, relay, next) {
        stop_awaiting(relay);
        if (err)
            fail(relay, err->message);
        else
            sf_timer_after(&relay->timer, 0);
    }
}

struct sf_upstream *sf_upstream_new(struct sf_loop *loop, const struct sf_cluster *cluster,
                                    struct sf_budget *budget)
{
    struct sf_upstream *upstream = SF_NEW(struct sf_upstream);
    upstream->loop = loop;
    upstream->cluster = cluster;
    upstream->budget = budget;
    upstream->metrics.host = cluster->host;
    upstream->http = sf_http_client_new(
        loop, &(struct sf_http_client_options){.ca_pem = cluster->ca.text,
                                               .insecure = cluster->insecure,
                                               .proxy_url = cluster->proxy_url,
                                               .connect_to = cluster->connect_to});
    upstream->credentials = sf_credentials_new(loop, cluster, on_credentials, upstream);
    return upstream;
}

void sf_upstream_free(struct sf_upstream *upstream)
{
    if (!upstream)
        return;
    sf_credentials_free(upstream->credentials);
    sf_http_client_free(upstream->http);
    free(upstream);
}
