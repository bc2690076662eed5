/* Whatever bytes a wrapped command sends, no list of a sharded kind is passed on unfiltered, and no
 * create unstamped. They go through the HTTP server and the proxy's rules, and the functions of
 * relay.h below stand in for the API server. */
#include "base/http_connection.h"
#include "fuzz.h"
#include "shard/wrap/proxy/body.h"
#include "shard/wrap/proxy/relay.h"
#include "shard/wrap/proxy/request.h"
#include "shard/wrap/proxy/target.h"

#include <sys/un.h>
#include <unistd.h>

enum {
    MAX_BODY_SIZE = 1024,
    QUIET_TURNS = 3, /* the daemon takes up a new or resumed connection a turn late */
};

struct sf_relay {
    struct sf_relay_order order;
};

static struct sf_http_server *server;
static struct sf_requests requests;
static struct sf_proxy_session session;
static struct sf_relay only_relay; /* a connection has one request at a time */

static void check_order(const struct sf_relay_order *order, struct sf_arena *arena)
{
    struct sf_target target;
    sf_status status = sf_target_parse(arena, order->target, &target, NULL);
    assert(status == SF_OK || status == SF_ETOOLARGE);
    if (!sf_same(target.plural, "pods") || *target.group || *target.name)
        return;
    const char *method = order->exchange->method;
    if (sf_same(method, "GET") || sf_same(method, "HEAD") || sf_same(method, "DELETE")) {
        const char *selector = sf_target_query(&target, "labelSelector");
        assert(sf_same(selector, "shard=a") || sf_has_prefix(selector, "shard=a,"));
    } else if (sf_same(method, "POST")) {
        struct sf_body body;
        enum sf_media media = sf_media_of(sf_http_header(order->exchange, "Content-Type"));
        status = sf_body_read(arena, media, order->body, order->body_size, &body, NULL);
        assert(status == SF_OK && sf_string_is(sf_at(body.metadata, "/labels/shard"), "a"));
    }
}

struct sf_relay *sf_relay_start(struct sf_upstream *upstream, const struct sf_relay_order *order)
{
    (void)upstream;
    struct sf_arena arena = {0};
    check_order(order, &arena);
    sf_arena_clear(&arena);
    only_relay.order = *order;
    return &only_relay;
}

void sf_relay_free(struct sf_relay *relay)
{
    *relay = (struct sf_relay){0};
}

void sf_relay_disconnect(struct sf_relay *relay)
{
    struct sf_relay_order order = relay->order;
    sf_relay_free(relay);
    sf_http_respond_text(order.exchange, 200, "");
    order.ended(order.user);
}

static void on_request(void *user, struct sf_http_exchange *exchange)
{
    (void)user;
    sf_requests_serve(&requests, &session, exchange);
    sf_requests_disconnect(&requests);
}

static bool yes(void *user, const struct sf_proxied_write *write)
{
    (void)user, (void)write;
    return true;
}

static void start(void)
{
    static const struct sf_sharded_kind pods = {"", "pods", .is_child = true};
    static const struct sf_lease_alias lease = {"n", "leader", "leader-a"};
    struct sf_selector *selector = NULL;
    struct sf_http_server_options options = {"127.0.0.1:0", .max_body_size = MAX_BODY_SIZE,
                                             .handle = on_request};
    if (sf_selector_parse("shard=a", &selector, NULL) != SF_OK ||
        sf_http_server_start(sf_loop_new(), &options, &server, NULL) != SF_OK)
        abort();
    session = (struct sf_proxy_session){selector, NULL, &pods, 1, &lease, 1, .has_ring = true};
    requests.options = (struct sf_api_proxy_options){.may_write = yes, .is_ours = yes};
}

void fuzz(const char *text, size_t size)
{
    if (!server)
        start();
    int ends[2];
    struct sockaddr_un address = {AF_UNIX};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0 ||
        write(ends[0], text, size) != (ssize_t)size ||
        !MHD_add_connection(server->daemon, ends[1], (struct sockaddr *)&address, sizeof address))
        abort();
    char reply[4096];
    for (int quiet = 0; quiet < QUIET_TURNS;) {
        MHD_run(server->daemon);
        quiet = read(ends[0], reply, sizeof reply) > 0 ? 0 : quiet + 1;
    }
    close(ends[0]);
    for (int turn = 0; turn < QUIET_TURNS; turn++)
        MHD_run(server->daemon);
    assert(!requests.open && !requests.writes.in_flight);
}
