/* What the two halves of the HTTP server share: http_server.c, and http_stream.c for the replies
 * that are sent as they come. */
#ifndef SF_BASE_HTTP_CONNECTION_H
#define SF_BASE_HTTP_CONNECTION_H

#include "base/buf.h"
#include "base/http_server.h"
#include "base/loop.h"

#include <gnutls/gnutls.h>
#include <microhttpd.h>

enum sf_http_phase {
    SF_HTTP_IDLE,
    SF_HTTP_RECEIVING,
    SF_HTTP_TOO_LARGE, /* the rest of the body is read and dropped */
    SF_HTTP_HANDLING,  /* inside the handler */
    SF_HTTP_DEFERRED,  /* suspended until it is answered */
    SF_HTTP_ANSWERED,
    SF_HTTP_STREAMING,
};

struct sf_http_stream {
    struct sf_http_follower follower;
    struct sf_buf headers; /* names and values in turn, each with its NUL */
    struct sf_buf unsent;
    size_t taken; /* of `unsent`, by the daemon */
    bool ended;
    bool flushed_head;
    struct MHD_UpgradeResponseHandle *upgrade;
};

struct sf_http_connection {
    struct sf_http_exchange exchange;
    struct sf_http_server *server;
    struct MHD_Connection *mhd;
    gnutls_session_t tls; /* NULL without a certificate */
    struct certificate *certificate;
    enum sf_http_phase phase;
    struct sf_buf body;
    int status;
    struct MHD_Response *response;
    bool stays_open;
    bool corked;
    bool suspended;
    struct sf_buf target;
    struct sf_http_stream stream;
    int watched_fd; /* its socket, once that is among the server's `hang_ups`; otherwise 0 */

    struct sf_http_connection **queue; /* NULL once evicted */
    struct sf_http_connection *prev, *next;
};

struct sf_http_server {
    struct sf_http_server_options options;
    struct sf_loop *loop;
    struct MHD_Daemon *daemon;
    ev_io readable;
    ev_io hang_ups; /* an epoll set, since the daemon does not watch a suspended connection */
    struct sf_timer timer;
    int port;
    struct certificate *certificate;

    struct sf_http_connection *unproven;
    struct sf_http_connection *proven;
    size_t connection_count;
    size_t buffered_bytes;
    size_t max_buffered_bytes;
};

struct sf_http_connection *sf_http_connection_of(struct sf_http_exchange *exchange);
int sf_http_connection_socket(const struct sf_http_connection *connection);
/* The daemon then finds the socket closed, and ends the connection in its usual way. */
void sf_http_connection_evict(struct sf_http_connection *connection);
void sf_http_connection_suspend(struct sf_http_connection *connection);
/* Has the daemon look at it again, if it is suspended. */
void sf_http_connection_wake(struct sf_http_connection *connection);
/* Call before a reply of known size is queued, so that a small one takes one system call. */
void sf_http_connection_cork(struct sf_http_connection *connection, size_t size);

/* Sets the connection's `response`, for a reply that has begun. */
void sf_http_stream_make_response(struct sf_http_connection *connection);
/* The exchange is over. A follower that is still there is told so. */
void sf_http_stream_clear(struct sf_http_connection *connection);
/* The callback of a server's `hang_ups`. */
void sf_http_on_hang_ups(struct ev_loop *ev, ev_io *watcher, int events);

#endif
