/* One thread for each connection, with TLS on both sides. It reads each request whole, and copies
 * replies without parsing them. */
#include "support/fault_proxy.h"

#include "base/alloc.h"
#include "base/buf.h"
#include "base/loop.h"
#include "base/text.h"
#include "support/cluster.h"
#include "support/scratch.h"

#include <arpa/inet.h>
#include <gnutls/gnutls.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum {
    TICK_MS = 20,
    RECORD_SIZE = 16384,
};

struct fault_proxy {
    int listener;
    int port;
    int server_port;
    gnutls_certificate_credentials_t certificate, no_certificate;
    pthread_t acceptor;
    atomic_bool stopping;

    pthread_mutex_t lock; /* guards the rest, and each link's descriptors */
    struct fault *faults;
    size_t fault_count;
    char **request_lines;
    size_t request_count;
    struct link **links;
    size_t link_count;
    int strikes;
};

struct side {
    int fd;
    gnutls_session_t tls;
};

struct link {
    struct fault_proxy *proxy;
    pthread_t thread;
    struct side client, server;
    atomic_bool must_hang_up, closed;
    struct sf_buf request;
    const char *line; /* of the latest request */
};

/* ---- Faults. ---- */

#define KIND(kind) (1U << (kind))

static bool matches(const struct fault *fault, const char *line)
{
    return (!fault->match || strstr(line, fault->match)) &&
           !(fault->except && strstr(line, fault->except));
}

/* Uses up one strike of the first fault of those kinds that matches. */
static struct fault strike(struct link *link, unsigned kinds)
{
    struct fault_proxy *proxy = link->proxy;
    struct fault struck = {FAULT_NONE};
    pthread_mutex_lock(&proxy->lock);
    for (size_t i = 0; i < proxy->fault_count && !struck.kind; i++) {
        struct fault *fault = &proxy->faults[i];
        if (!(kinds & KIND(fault->kind)) || !matches(fault, link->line))
            continue;
        struck = *fault;
        proxy->strikes++;
        if (fault->kind != FAULT_HOLD && fault->times && !--fault->times)
            fault->kind = FAULT_NONE;
    }
    pthread_mutex_unlock(&proxy->lock);
    return struck;
}

static bool is_held(struct link *link)
{
    struct fault_proxy *proxy = link->proxy;
    bool held = false;
    pthread_mutex_lock(&proxy->lock);
    for (size_t i = 0; i < proxy->fault_count; i++)
        held |= proxy->faults[i].kind == FAULT_HOLD && matches(&proxy->faults[i], link->line);
    pthread_mutex_unlock(&proxy->lock);
    return held && !proxy->stopping;
}

static void hold(struct link *link)
{
    if (strike(link, KIND(FAULT_HOLD)).kind) {
        while (is_held(link))
            test_sleep_ms(TICK_MS);
    }
}

/* Returns when the client gives up. */
static void stay_silent(const struct link *link)
{
    char bytes[RECORD_SIZE];
    while (recv(link->client.fd, bytes, sizeof bytes, 0) > 0)
        continue;
}

/* ---- Sockets. ---- */

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static bool shake_hands(struct side *side, unsigned role, gnutls_certificate_credentials_t identity)
{
    setsockopt(side->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    gnutls_init(&side->tls, role | GNUTLS_NO_SIGNAL | GNUTLS_NO_TICKETS);
    gnutls_set_default_priority(side->tls);
    gnutls_credentials_set(side->tls, GNUTLS_CRD_CERTIFICATE, identity);
    gnutls_transport_set_int(side->tls, side->fd);
    int outcome = GNUTLS_E_AGAIN;
    while (outcome < 0 && !gnutls_error_is_fatal(outcome))
        outcome = gnutls_handshake(side->tls);
    return outcome == 0;
}

static bool dial_server(struct link *link)
{
    struct fault_proxy *proxy = link->proxy;
    if (link->server.tls)
        return true;
    pthread_mutex_lock(&proxy->lock);
    link->server.fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    pthread_mutex_unlock(&proxy->lock);
    struct sockaddr_in address = loopback(proxy->server_port);
    return connect(link->server.fd, (struct sockaddr *)&address, sizeof address) == 0 &&
           !proxy->stopping && shake_hands(&link->server, GNUTLS_CLIENT, proxy->no_certificate);
}

static bool send_all(const struct side *side, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = gnutls_record_send(side->tls, bytes + done, size - done);
        if (sent < 0 && gnutls_error_is_fatal((int)sent))
            return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

/* Appends one record, which may hold no data. Returns false at the end. */
static bool receive(const struct side *side, struct sf_buf *into)
{
    char bytes[RECORD_SIZE];
    ssize_t size = gnutls_record_recv(side->tls, bytes, sizeof bytes);
    sf_buf_add(into, bytes, size > 0 ? (size_t)size : 0);
    return size > 0 || (size < 0 && !gnutls_error_is_fatal((int)size));
}

/* ---- One connection. Each step returns false to close it. ---- */

static void note_request(struct link *link, const char *request)
{
    struct fault_proxy *proxy = link->proxy;
    char *line = sf_strndup(request, strcspn(request, "\r"));
    pthread_mutex_lock(&proxy->lock);
    SF_PUSH(proxy->request_lines, proxy->request_count, line);
    pthread_mutex_unlock(&proxy->lock);
    link->line = line;
}

static bool accept_tunnel(struct link *link)
{
    static const char reply[] = "HTTP/1.1 200 OK\r\n\r\n";
    char head[RECORD_SIZE] = "";
    if (recv(link->client.fd, head, 1, MSG_PEEK) != 1 || head[0] != 'C')
        return true;
    for (size_t size = 0; !strstr(head, "\r\n\r\n"); size++) {
        if (size + 1 == sizeof head || recv(link->client.fd, head + size, 1, 0) != 1)
            return false;
    }
    note_request(link, head);
    return send(link->client.fd, reply, strlen(reply), MSG_NOSIGNAL) > 0;
}

static bool answer(const struct link *link, const struct fault *fault)
{
    char *body = fault->body
                     ? sf_strdup(fault->body)
                     : sf_format("{\"kind\":\"Status\",\"message\":\"injected\",\"code\":%d}",
                                 fault->status);
    struct sf_buf reply = {0};
    sf_buf_printf(&reply, "HTTP/1.1 %d Injected\r\nContent-Length: %zu\r\n", fault->status,
                  strlen(body));
    if (fault->retry_after_s)
        sf_buf_printf(&reply, "Retry-After: %d\r\n", fault->retry_after_s);
    sf_buf_printf(&reply, "Content-Type: application/json\r\n\r\n%s", body);
    bool sent = send_all(&link->client, reply.data, reply.size);
    sf_buf_free(&reply);
    free(body);
    return sent;
}

static bool is_whole(const struct sf_buf *request)
{
    static const char header[] = "\r\nContent-Length:";
    const char *text = sf_buf_text(request);
    const char *head_end = strstr(text, "\r\n\r\n");
    if (!head_end)
        return false;
    const char *length = strcasestr(text, header);
    size_t body_size = length && length < head_end ? strtoul(length + strlen(header), NULL, 10) : 0;
    return request->size >= (size_t)(head_end - text) + strlen("\r\n\r\n") + body_size;
}

static bool forward(struct link *link)
{
    const struct sf_buf *request = &link->request;
    size_t path_at = strcspn(request->data, "/");
    bool has_prefix = sf_has_prefix(request->data + path_at, FAULT_PROXY_PREFIX);
    size_t rest_at = path_at + (has_prefix ? strlen(FAULT_PROXY_PREFIX) : 0);
    return dial_server(link) && send_all(&link->server, request->data, path_at) &&
           send_all(&link->server, request->data + rest_at, request->size - rest_at);
}

static bool relay_request(struct link *link)
{
    if (!receive(&link->client, &link->request))
        return false;
    if (!is_whole(&link->request))
        return true;
    note_request(link, link->request.data);
    hold(link);
    struct fault fault = strike(link, KIND(FAULT_RESET) | KIND(FAULT_SILENCE) | KIND(FAULT_ANSWER));
    if (fault.kind == FAULT_SILENCE)
        stay_silent(link);
    bool goes_on = fault.kind == FAULT_ANSWER ? answer(link, &fault) : !fault.kind && forward(link);
    sf_buf_truncate(&link->request, 0);
    return goes_on;
}

static bool pass_on_reply(struct link *link, const struct sf_buf *reply)
{
    hold(link);
    const char *json = memchr(reply->data, '{', reply->size);
    struct fault fault = strike(link, KIND(FAULT_SILENCE) | KIND(FAULT_LOSE_REPLY) |
                                          (json ? KIND(FAULT_CUT_MID_JSON) : 0));
    if (fault.kind == FAULT_SILENCE)
        stay_silent(link);
    if (json && fault.kind == FAULT_CUT_MID_JSON)
        send_all(&link->client, reply->data, ((size_t)(json - reply->data) + reply->size) / 2);
    return !fault.kind && send_all(&link->client, reply->data, reply->size);
}

static bool relay_reply(struct link *link)
{
    struct sf_buf reply = {0};
    bool goes_on = receive(&link->server, &reply) && (!reply.size || pass_on_reply(link, &reply));
    sf_buf_free(&reply);
    return goes_on;
}

static bool relay(struct link *link)
{
    struct pollfd fds[] = {{link->client.fd, POLLIN}, {link->server.fd, POLLIN}};
    poll(fds, SF_COUNT_OF(fds), TICK_MS);
    if (strstr(link->line, "watch=true") && strike(link, KIND(FAULT_RESET)).kind)
        return false;
    if (fds[1].revents)
        return relay_reply(link);
    return !fds[0].revents || relay_request(link);
}

static void close_side(struct side *side)
{
    if (side->tls)
        gnutls_deinit(side->tls);
    if (side->fd >= 0)
        close(side->fd);
    *side = (struct side){.fd = -1};
}

static void *serve(void *user)
{
    struct link *link = user;
    bool open =
        accept_tunnel(link) && shake_hands(&link->client, GNUTLS_SERVER, link->proxy->certificate);
    while (open && !link->proxy->stopping && !link->must_hang_up)
        open = relay(link);
    if (open && link->must_hang_up)
        gnutls_bye(link->client.tls, GNUTLS_SHUT_WR);
    sf_buf_free(&link->request);
    pthread_mutex_lock(&link->proxy->lock);
    close_side(&link->client);
    close_side(&link->server);
    link->closed = true;
    pthread_mutex_unlock(&link->proxy->lock);
    return NULL;
}

/* ---- The proxy. ---- */

static void *accept_links(void *user)
{
    struct fault_proxy *proxy = user;
    while (!proxy->stopping) {
        int fd = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0)
            continue;
        struct link *link = SF_NEW(struct link);
        *link = (struct link){.proxy = proxy, .client.fd = fd, .server.fd = -1, .line = ""};
        pthread_mutex_lock(&proxy->lock);
        SF_PUSH(proxy->links, proxy->link_count, link);
        link->thread = sf_thread_start("fault-proxy", serve, link);
        pthread_mutex_unlock(&proxy->lock);
    }
    return NULL;
}

static void stop(void *user)
{
    struct fault_proxy *proxy = user;
    proxy->stopping = true;
    shutdown(proxy->listener, SHUT_RDWR);
    pthread_join(proxy->acceptor, NULL);
    close(proxy->listener);
    pthread_mutex_lock(&proxy->lock);
    for (size_t i = 0; i < proxy->link_count; i++) {
        shutdown(proxy->links[i]->client.fd, SHUT_RDWR);
        shutdown(proxy->links[i]->server.fd, SHUT_RDWR);
    }
    pthread_mutex_unlock(&proxy->lock);
    for (size_t i = 0; i < proxy->link_count; i++) {
        pthread_join(proxy->links[i]->thread, NULL);
        free(proxy->links[i]);
    }
    for (size_t i = 0; i < proxy->request_count; i++)
        free(proxy->request_lines[i]);
    free((void *)proxy->request_lines);
    free((void *)proxy->links);
    free(proxy->faults);
    gnutls_certificate_free_credentials(proxy->certificate);
    gnutls_certificate_free_credentials(proxy->no_certificate);
    free(proxy);
}

struct fault_proxy *fault_proxy_start(void)
{
    struct fault_proxy *proxy = SF_NEW(struct fault_proxy);
    pthread_mutex_init(&proxy->lock, NULL);
    proxy->server_port = (int)strtol(strrchr(cluster_url(), ':') + 1, NULL, 10);
    gnutls_certificate_allocate_credentials(&proxy->no_certificate);
    gnutls_certificate_allocate_credentials(&proxy->certificate);
    REQUIRE(gnutls_certificate_set_x509_key_file(proxy->certificate, cluster_file("ca.crt"),
                                                 cluster_file("server.key"),
                                                 GNUTLS_X509_FMT_PEM) >= 0);
    proxy->port = free_port();
    proxy->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = loopback(proxy->port);
    setsockopt(proxy->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    REQUIRE(bind(proxy->listener, (struct sockaddr *)&address, sizeof address) == 0);
    REQUIRE(listen(proxy->listener, SOMAXCONN) == 0);
    proxy->acceptor = sf_thread_start("fault-proxy", accept_links, proxy);
    test_defer(stop, proxy);
    return proxy;
}

int fault_proxy_port(const struct fault_proxy *proxy)
{
    return proxy->port;
}

const char *fault_proxy_url(const struct fault_proxy *proxy)
{
    return textf("https://127.0.0.1:%d", proxy->port);
}

const char *fault_proxy_kubeconfig(const struct fault_proxy *proxy)
{
    return kubeconfig_for(fault_proxy_url(proxy), NULL, NULL);
}

void fault_proxy_inject(struct fault_proxy *proxy, struct fault fault)
{
    pthread_mutex_lock(&proxy->lock);
    SF_PUSH(proxy->faults, proxy->fault_count, fault);
    pthread_mutex_unlock(&proxy->lock);
}

void fault_proxy_heal(struct fault_proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    free(proxy->faults);
    proxy->faults = NULL;
    proxy->fault_count = 0;
    pthread_mutex_unlock(&proxy->lock);
}

void fault_proxy_hang_up(struct fault_proxy *proxy)
{
    for (int i = 0; i < fault_proxy_connections(proxy); i++) {
        pthread_mutex_lock(&proxy->lock);
        struct link *link = proxy->links[i];
        pthread_mutex_unlock(&proxy->lock);
        link->must_hang_up = true;
        EVENTUALLY(link->closed);
    }
}

int fault_proxy_requests(struct fault_proxy *proxy, const char *match)
{
    int count = 0;
    pthread_mutex_lock(&proxy->lock);
    for (size_t i = 0; i < proxy->request_count; i++)
        count += strstr(proxy->request_lines[i], match) != NULL;
    pthread_mutex_unlock(&proxy->lock);
    return count;
}

int fault_proxy_strikes(struct fault_proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    int strikes = proxy->strikes;
    pthread_mutex_unlock(&proxy->lock);
    return strikes;
}

int fault_proxy_connections(struct fault_proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    size_t count = proxy->link_count;
    pthread_mutex_unlock(&proxy->lock);
    return (int)count;
}
