/* libmicrohttpd runs with no thread of its own: the loop watches its epoll descriptor.
 *
 * It has no defence against clients that hold connections open, since one byte now and then resets
 * its timeout. So we keep the connections in two queues, those that have never finished a request
 * and those that have, each with the longest wait first, and make room from the front. */
#include "base/http_server.h"

#include "base/hash.h"
#include "base/http_connection.h"
#include "base/listen.h"

#include <assert.h>
#include <gnutls/abstract.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    DEFAULT_MAX_BODY_SIZE = 64 * 1024,
    DEFAULT_MAX_CONNECTIONS = 512,
    CLOSING_CONNECTIONS = 64, /* room for those that were evicted and are not yet closed */
    BUFFERED_BODIES = 4,      /* of the largest size, all connections together */
    MIN_BUFFERED_BYTES = 1024 * 1024,
    DEFAULT_CONNECTION_MEMORY =
        12 * 1024,          /* holds the headers, and is zeroed after every request */
    MAX_CORKED_SIZE = 4096, /* fits in any socket's buffer */
    IDLE_TIMEOUT_S = 120,   /* Go's client gives up an idle connection at 90 s, and so goes first */
};

struct certificate {
    gnutls_certificate_credentials_t credentials;
    size_t references;
};

static void certificate_unref(struct certificate *certificate)
{
    if (!certificate || --certificate->references > 0)
        return;
    gnutls_certificate_free_credentials(certificate->credentials);
    free(certificate);
}

static gnutls_datum_t datum(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

sf_status sf_http_server_set_certificate(struct sf_http_server *server, const char *chain_pem,
                                         const char *key_pem, struct sf_error *err)
{
    struct certificate *certificate = SF_NEW(struct certificate);
    certificate->references = 1;
    gnutls_datum_t chain = datum(chain_pem);
    gnutls_datum_t key = datum(key_pem);
    int result = gnutls_certificate_allocate_credentials(&certificate->credentials);
    if (result < 0)
        abort();
    result = gnutls_certificate_set_x509_key_mem(certificate->credentials, &chain, &key,
                                                 GNUTLS_X509_FMT_PEM);
    if (result < 0) {
        certificate_unref(certificate);
        return sf_fail(err, SF_EINVAL, "not a PEM certificate and its key (%s)",
                       gnutls_strerror(result));
    }
    certificate_unref(server->certificate);
    server->certificate = certificate;
    return SF_OK;
}

/* The daemon's own credentials, which a connection keeps only while the server has none. */
static int no_certificate(gnutls_session_t session, const gnutls_datum_t *issuers, int issuer_count,
                          const gnutls_pk_algorithm_t *algorithms, int algorithm_count,
                          gnutls_pcert_st **chain, unsigned *chain_size, gnutls_privkey_t *key)
{
    (void)session, (void)issuers, (void)issuer_count, (void)algorithms, (void)algorithm_count;
    *chain = NULL;
    *chain_size = 0;
    *key = NULL;
    return -1;
}

static void drop_body(struct sf_http_connection *connection)
{
    connection->server->buffered_bytes -= connection->body.size;
    sf_buf_free(&connection->body);
}

/* Moves a connection to the back of `queue`, or out of both. */
static void requeue(struct sf_http_connection *connection, struct sf_http_connection **queue)
{
    if (connection->queue) {
        DL_DELETE(*connection->queue, connection);
        connection->server->connection_count--;
    }
    connection->queue = queue;
    if (queue) {
        DL_APPEND(*queue, connection);
        connection->server->connection_count++;
    }
}

int sf_http_connection_socket(const struct sf_http_connection *connection)
{
    return MHD_get_connection_info(connection->mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

void sf_http_connection_suspend(struct sf_http_connection *connection)
{
    connection->suspended = true;
    MHD_suspend_connection(connection->mhd);
}

void sf_http_connection_wake(struct sf_http_connection *connection)
{
    if (!connection->suspended)
        return;
    connection->suspended = false;
    MHD_resume_connection(connection->mhd);
    sf_timer_after(&connection->server->timer, 0);
}

void sf_http_connection_evict(struct sf_http_connection *connection)
{
    requeue(connection, NULL);
    drop_body(connection);
    shutdown(sf_http_connection_socket(connection), SHUT_RDWR);
    sf_http_connection_wake(connection);
}

static bool evict_first(struct sf_http_connection *queue, const struct sf_http_connection *spared,
                        bool with_body)
{
    for (struct sf_http_connection *victim = queue; victim; victim = victim->next) {
        bool holds_body = victim->phase == SF_HTTP_RECEIVING && victim->body.size > 0;
        bool is_served = victim->phase == SF_HTTP_DEFERRED || victim->phase == SF_HTTP_STREAMING;
        if (victim != spared && !is_served && (holds_body || !with_body)) {
            sf_http_connection_evict(victim);
            return true;
        }
    }
    return false;
}

static bool make_room(const struct sf_http_connection *spared, bool for_body)
{
    return evict_first(spared->server->unproven, spared, for_body) ||
           evict_first(spared->server->proven, spared, for_body);
}

static struct sf_http_connection *connection_open(struct sf_http_server *server,
                                                  struct MHD_Connection *mhd)
{
    struct sf_http_connection *connection = SF_NEW(struct sf_http_connection);
    connection->server = server;
    connection->mhd = mhd;
    if (server->certificate) {
        connection->certificate = server->certificate;
        server->certificate->references++;
        connection->tls =
            MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
        gnutls_credentials_set(connection->tls, GNUTLS_CRD_CERTIFICATE,
                               server->certificate->credentials);
    }
    requeue(connection, &server->unproven);
    if (server->connection_count > server->options.max_connections)
        make_room(connection, false);
    return connection;
}

static void end_exchange(struct sf_http_connection *connection)
{
    sf_http_stream_clear(connection);
    drop_body(connection);
    if (connection->response)
        MHD_destroy_response(connection->response);
    connection->response = NULL;
    connection->phase = SF_HTTP_IDLE;
}

static void on_connection(void *user, struct MHD_Connection *mhd, void **slot,
                          enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *slot = connection_open(user, mhd);
        return;
    }
    struct sf_http_connection *connection = *slot;
    end_exchange(connection);
    requeue(connection, NULL);
    if (connection->watched_fd)
        epoll_ctl(connection->server->hang_ups.fd, EPOLL_CTL_DEL, connection->watched_fd, NULL);
    certificate_unref(connection->certificate);
    sf_buf_free(&connection->target);
    free(connection);
}

/* Over TLS the daemon sends the head and the body as two records, in two system calls. Holding them
 * back until the request is complete makes that one. The daemon may close a connection before it
 * reports completion, so this is only for those that stay open. */
void sf_http_connection_cork(struct sf_http_connection *connection, size_t size)
{
    connection->corked = connection->tls && connection->stays_open && size <= MAX_CORKED_SIZE;
    if (connection->corked)
        gnutls_record_cork(connection->tls);
}

static void uncork(struct sf_http_connection *connection)
{
    connection->corked = false;
    if (gnutls_record_uncork(connection->tls, 0) < 0)
        sf_http_connection_evict(connection); /* it has stopped reading its replies */
    /* The daemon corks the socket too, and has already done its own flush. */
    setsockopt(sf_http_connection_socket(connection), IPPROTO_TCP, TCP_CORK, &(int){0},
               sizeof(int));
}

static void on_completed(void *user, struct MHD_Connection *mhd, void **slot,
                         enum MHD_RequestTerminationCode outcome)
{
    (void)user, (void)mhd;
    struct sf_http_connection *connection = *slot;
    if (!connection)
        return;
    if (connection->corked && outcome == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        uncork(connection);
    end_exchange(connection);
}

static void receive(struct sf_http_connection *connection, const char *bytes, size_t size)
{
    struct sf_http_server *server = connection->server;
    if (connection->phase == SF_HTTP_TOO_LARGE ||
        connection->body.size + size > server->options.max_body_size) {
        connection->phase = SF_HTTP_TOO_LARGE;
        drop_body(connection);
        return;
    }
    sf_buf_add(&connection->body, bytes, size);
    server->buffered_bytes += size;
    while (server->buffered_bytes > server->max_buffered_bytes && make_room(connection, true))
        continue;
}

static void dispatch(struct sf_http_connection *connection, const char *method, const char *path)
{
    struct sf_http_server *server = connection->server;
    bool too_large = connection->phase == SF_HTTP_TOO_LARGE;
    connection->phase = SF_HTTP_HANDLING;
    connection->exchange = (struct sf_http_exchange){
        .method = method,
        .path = path,
        .target = sf_buf_text(&connection->target),
        .body = sf_buf_text(&connection->body),
        .body_size = connection->body.size,
        .too_large = too_large,
    };
    if (too_large && !server->options.handles_too_large) {
        sf_http_respond_text(&connection->exchange, 413, "the request's body is too large\n");
        return;
    }
    requeue(connection, &server->proven);
    server->options.handle(server->options.user, &connection->exchange);
}

/* The first news of a request, and the only sight of its target before that is decoded. */
static void *on_target(void *user, const char *target, struct MHD_Connection *mhd)
{
    (void)user;
    struct sf_http_connection *connection =
        MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    sf_buf_truncate(&connection->target, 0);
    sf_buf_add_text(&connection->target, target ? target : "");
    return connection;
}

/* Called for the headers, for each piece of the body, at its end, and after a suspension. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *mhd, const char *path,
                                  const char *method, const char *version, const char *bytes,
                                  size_t *size, void **slot)
{
    (void)user;
    struct sf_http_connection *connection = *slot;
    if (!connection->queue)
        return MHD_NO;
    if (connection->phase == SF_HTTP_IDLE) {
        connection->phase = SF_HTTP_RECEIVING;
        connection->stays_open = strcmp(version, MHD_HTTP_VERSION_1_1) == 0 &&
                                 !sf_http_header(&connection->exchange, MHD_HTTP_HEADER_CONNECTION);
        return MHD_YES;
    }
    if (*size > 0) {
        receive(connection, bytes, *size);
        *size = 0;
        return MHD_YES;
    }
    if (connection->phase == SF_HTTP_RECEIVING || connection->phase == SF_HTTP_TOO_LARGE)
        dispatch(connection, method, path);
    if (!connection->queue)
        return MHD_NO;
    if (connection->phase == SF_HTTP_STREAMING && !connection->response)
        sf_http_stream_make_response(connection);
    if (connection->response)
        return MHD_queue_response(mhd, (unsigned)connection->status, connection->response);
    connection->phase = SF_HTTP_DEFERRED;
    sf_http_connection_suspend(connection);
    return MHD_YES;
}

struct sf_http_connection *sf_http_connection_of(struct sf_http_exchange *exchange)
{
    return SF_CONTAINER_OF(exchange, struct sf_http_connection, exchange);
}

const char *sf_http_header(struct sf_http_exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(sf_http_connection_of(exchange)->mhd, MHD_HEADER_KIND, name);
}

struct header_walk {
    sf_http_header_visitor *visit;
    void *user;
};

static enum MHD_Result on_header(void *user, enum MHD_ValueKind kind, const char *name,
                                 const char *value)
{
    (void)kind;
    const struct header_walk *walk = user;
    walk->visit(walk->user, name, value ? value : "");
    return MHD_YES;
}

void sf_http_each_header(struct sf_http_exchange *exchange, sf_http_header_visitor *visit,
                         void *user)
{
    MHD_get_connection_values(sf_http_connection_of(exchange)->mhd, MHD_HEADER_KIND, on_header,
                              &(struct header_walk){visit, user});
}

void sf_http_respond(struct sf_http_exchange *exchange, int status, const char *content_type,
                     const void *body, size_t size)
{
    struct sf_http_connection *connection = sf_http_connection_of(exchange);
    assert(connection->phase == SF_HTTP_HANDLING || connection->phase == SF_HTTP_DEFERRED);
    connection->status = status;
    connection->response =
        MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);
    if (!connection->response)
        abort();
    if (content_type)
        MHD_add_response_header(connection->response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    drop_body(connection);
    sf_http_connection_cork(connection, size);
    connection->stream.follower = (struct sf_http_follower){0};
    sf_http_connection_wake(connection);
    connection->phase = SF_HTTP_ANSWERED;
}

void sf_http_respond_text(struct sf_http_exchange *exchange, int status, const char *text)
{
    sf_http_respond(exchange, status, "text/plain; charset=utf-8", text, strlen(text));
}

static void run_daemon(void *user)
{
    struct sf_http_server *server = user;
    MHD_run(server->daemon);
    MHD_UNSIGNED_LONG_LONG wait_ms = 0;
    if (MHD_get_timeout(server->daemon, &wait_ms) != MHD_YES)
        return;
    /* Waking early costs little, and moving the timer for every request would cost more. */
    sf_timer_by(&server->timer, sf_now_ms() + (int64_t)wait_ms);
}

static void on_readable(struct ev_loop *ev, ev_io *watcher, int events)
{
    (void)ev, (void)events;
    run_daemon(watcher->data);
}

static struct MHD_Daemon *start_daemon(struct sf_http_server *server, int fd)
{
    struct MHD_OptionItem tls_options[] = {
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, (void *)no_certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_ALLOW_UPGRADE |
                     MHD_USE_SUPPRESS_DATE_NO_CLOCK;
    if (server->options.tls)
        flags |= MHD_USE_TLS;
    else
        tls_options[0].option = MHD_OPTION_END;
    unsigned limit = (unsigned)server->options.max_connections + CLOSING_CONNECTIONS;
    /* clang-format off */
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, server,
                            MHD_OPTION_LISTEN_SOCKET, fd,
                            MHD_OPTION_CONNECTION_LIMIT, limit,
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, server->options.connection_memory,
                            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
                            MHD_OPTION_URI_LOG_CALLBACK, on_target, server,
                            MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
                            MHD_OPTION_ARRAY, tls_options,
                            MHD_OPTION_END);
    /* clang-format on */
}

static struct sf_http_server *server_new(struct sf_loop *loop,
                                         const struct sf_http_server_options *options)
{
    struct sf_http_server *server = SF_NEW(struct sf_http_server);
    server->options = *options;
    if (!options->max_body_size)
        server->options.max_body_size = DEFAULT_MAX_BODY_SIZE;
    if (!options->max_connections)
        server->options.max_connections = DEFAULT_MAX_CONNECTIONS;
    if (!options->connection_memory)
        server->options.connection_memory = DEFAULT_CONNECTION_MEMORY;
    server->max_buffered_bytes =
        MIN_BUFFERED_BYTES + BUFFERED_BODIES * server->options.max_body_size;
    server->loop = loop;
    sf_timer_init(&server->timer, loop, run_daemon, server);
    return server;
}

sf_status sf_http_server_start(struct sf_loop *loop, const struct sf_http_server_options *options,
                               struct sf_http_server **server, struct sf_error *err)
{
    struct sf_address address;
    if (sf_address_parse(options->address, &address, err) != SF_OK)
        return SF_EINVAL;
    int fd = -1;
    if (sf_listen(&address, &fd, err) != SF_OK) {
        if (err)
            sf_wrap(err, "listen on %s", options->address);
        return SF_ESYSTEM;
    }
    struct sf_http_server *made = server_new(loop, options);
    made->port = address.port;
    made->daemon = start_daemon(made, fd); /* which closes the socket if it fails */
    int hang_ups = made->daemon ? epoll_create1(EPOLL_CLOEXEC) : -1;
    if (hang_ups < 0) {
        MHD_stop_daemon(made->daemon);
        free(made);
        return sf_fail(err, SF_ESYSTEM,
                       "serve on %s: libmicrohttpd did not start; it needs epoll and TLS built in, "
                       "and three free descriptors",
                       options->address);
    }
    int epoll_fd = MHD_get_daemon_info(made->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    ev_io_init(&made->readable, on_readable, epoll_fd, EV_READ);
    made->readable.data = made;
    ev_io_start(sf_loop_ev(loop), &made->readable);
    ev_io_init(&made->hang_ups, sf_http_on_hang_ups, hang_ups, EV_READ);
    ev_io_start(sf_loop_ev(loop), &made->hang_ups);
    run_daemon(made); /* only now does it add the listener to its epoll set */
    *server = made;
    return SF_OK;
}

static void refuse(void *user, struct sf_http_exchange *exchange)
{
    (void)user;
    sf_http_respond_text(exchange, 503, "shutting down\n");
}

void sf_http_server_free(struct sf_http_server *server)
{
    if (!server)
        return;
    for (struct sf_http_connection *connection = server->proven; connection;
         connection = connection->next) {
        if (connection->phase == SF_HTTP_DEFERRED)
            refuse(NULL, &connection->exchange);
        assert(!connection->suspended);
    }
    /* Sends the answers that are ready. The handler's owner may be gone by now. */
    server->options.handle = refuse;
    MHD_run(server->daemon);
    ev_io_stop(sf_loop_ev(server->loop), &server->readable);
    sf_timer_stop(&server->timer);
    MHD_stop_daemon(server->daemon);
    ev_io_stop(sf_loop_ev(server->loop), &server->hang_ups);
    close(server->hang_ups.fd);
    certificate_unref(server->certificate);
    free(server);
}

int sf_http_server_port(const struct sf_http_server *server)
{
    return server->port;
}
