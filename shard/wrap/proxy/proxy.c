/* The listener and the session. request.c decides what becomes of each request, by the pure rules
 * of rules.c, and relay.c carries it. */
#include "shard/wrap/proxy/proxy.h"

#include "base/alloc.h"
#include "kube/client.h"
#include "shard/wrap/proxy/access.h"
#include "shard/wrap/proxy/relay.h"
#include "shard/wrap/proxy/request.h"
#include "shard/wrap/proxy/rules.h"

enum {
    MAX_BODY_SIZE = 4 << 20, /* the API server's own limit is 3 MiB */
    MAX_CONNECTIONS = 4096,  /* each watch has its own */
    CONNECTION_MEMORY = 32 << 10,
};

struct sf_api_proxy {
    struct sf_http_server *server;
    struct sf_access *access;
    struct sf_requests requests;
    struct sf_arena session_arena;
    struct sf_proxy_session session; /* with no selector while there is none */
};

static void on_request(void *user, struct sf_http_exchange *exchange)
{
    struct sf_api_proxy *proxy = user;
    if (!sf_access_admits(proxy->access, sf_http_header(exchange, "Authorization")))
        sf_proxy_refuse(
            exchange, SF_REFUSE_STRANGER,
            "this proxy serves only the wrapped command; use the kubeconfig that it was given");
    else if (!proxy->session.selector)
        sf_proxy_refuse(exchange, SF_REFUSE_NOT_NOW, "this replica is not running its command");
    else if (exchange->too_large)
        sf_proxy_refuse(exchange, SF_REFUSE_TOO_LARGE, "the request's body is over 4 MiB");
    else
        sf_requests_serve(&proxy->requests, &proxy->session, exchange);
}

static void on_settled(void *user)
{
    const struct sf_requests *requests = user;
    if (!requests->writes.in_flight)
        requests->options.settled(requests->options.user);
}

static sf_status listen_on_loopback(struct sf_api_proxy *proxy, struct sf_error *err)
{
    const struct sf_api_proxy_options *options = &proxy->requests.options;
    struct sf_http_server_options serving = {.address = SF_PROXY_HOST ":0",
                                             .tls = true,
                                             .max_body_size = MAX_BODY_SIZE,
                                             .handles_too_large = true,
                                             .max_connections = MAX_CONNECTIONS,
                                             .connection_memory = CONNECTION_MEMORY,
                                             .handle = on_request,
                                             .user = proxy};
    sf_status status = sf_http_server_start(options->loop, &serving, &proxy->server, err);
    if (status == SF_OK)
        status = sf_access_new(options->cluster, sf_http_server_port(proxy->server), &proxy->access,
                               err);
    if (status != SF_OK)
        return status;
    const struct sf_keypair *certificate = sf_access_certificate(proxy->access);
    return sf_http_server_set_certificate(proxy->server, certificate->chain, certificate->key, err);
}

sf_status sf_api_proxy_start(const struct sf_api_proxy_options *options,
                             struct sf_api_proxy **proxy, struct sf_error *err)
{
    struct sf_api_proxy *made = SF_NEW(struct sf_api_proxy);
    struct sf_requests *requests = &made->requests;
    requests->options = *options;
    requests->upstream = sf_upstream_new(options->loop, options->cluster, options->budget);
    requests->kube =
        sf_kube_new(options->loop, options->cluster, "shardfleet-proxy", options->budget);
    sf_timer_init(&requests->settled, options->loop, on_settled, requests);
    sf_status status = listen_on_loopback(made, err);
    if (status != SF_OK) {
        sf_api_proxy_free(made);
        return status;
    }
    *proxy = made;
    return SF_OK;
}

void sf_api_proxy_free(struct sf_api_proxy *proxy)
{
    if (!proxy)
        return;
    sf_api_proxy_close(proxy);
    sf_requests_clear(&proxy->requests);
    sf_http_server_free(proxy->server);
    sf_kube_free(proxy->requests.kube);
    sf_upstream_free(proxy->requests.upstream);
    sf_access_free(proxy->access);
    free(proxy);
}

sf_status sf_api_proxy_open(struct sf_api_proxy *proxy, const struct sf_proxy_session *session,
                            const char *const **environment, struct sf_error *err)
{
    sf_api_proxy_close(proxy);
    sf_status status = sf_access_renew(proxy->access, err);
    if (status != SF_OK)
        return status;
    proxy->session = sf_session_copy(&proxy->session_arena, session);
    *environment = sf_access_environment(proxy->access);
    return SF_OK;
}

void sf_api_proxy_close(struct sf_api_proxy *proxy)
{
    sf_requests_disconnect(&proxy->requests);
    sf_election_forget(&proxy->requests.election);
    sf_arena_clear(&proxy->session_arena);
    proxy->session = (struct sf_proxy_session){0};
}

struct sf_proxy_writes sf_api_proxy_writes(const struct sf_api_proxy *proxy)
{
    return proxy->requests.writes;
}

const struct sf_lease_wait *sf_api_proxy_lease_wait(const struct sf_api_proxy *proxy)
{
    return sf_election_wait(&proxy->requests.election);
}
