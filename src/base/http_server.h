/* An HTTP/1.1 server, with or without TLS. It belongs to one loop, and calls back on it.
 *
 * No client can make another wait: nothing blocks, and when connections or memory run short the
 * connection that has gone longest without a whole request is closed. */
#ifndef SF_BASE_HTTP_SERVER_H
#define SF_BASE_HTTP_SERVER_H

#include "base/error.h"

struct sf_loop;
struct sf_http_server;

/* A request that has arrived whole. It and its strings live until it is answered. */
struct sf_http_exchange {
    const char *method;
    const char *path; /* decoded, without the query */
    const char *body; /* NUL-terminated; never NULL */
    size_t body_size;
};

/* NULL if the request has none. Header names match in any case. */
const char *sf_http_header(struct sf_http_exchange *exchange, const char *name);

/* Answers, once, from the handler or at any later time. The body is copied, and `content_type` may
 * be NULL. It does no harm if the client has left. */
void sf_http_respond(struct sf_http_exchange *exchange, int status, const char *content_type,
                     const void *body, size_t size);
void sf_http_respond_text(struct sf_http_exchange *exchange, int status, const char *text);

struct sf_http_server_options {
    /* "host:port", "[::1]:port", or ":port" for every interface. Port 0 takes a free one. */
    const char *address;
    bool tls;               /* handshakes fail until a certificate is set */
    size_t max_body_size;   /* a larger request gets 413; default 64 KiB */
    size_t max_connections; /* default 512 */
    void (*handle)(void *user, struct sf_http_exchange *exchange);
    void *user;
};

/* Listens before it returns. SF_EINVAL means that the address is malformed. */
sf_status sf_http_server_start(struct sf_loop *loop, const struct sf_http_server_options *options,
                               struct sf_http_server **server, struct sf_error *err);
/* Closes every connection, and ends the exchanges that are still unanswered. Not from the handler.
 * Accepts NULL. */
void sf_http_server_free(struct sf_http_server *server);

int sf_http_server_port(const struct sf_http_server *server);

/* New connections get this PEM chain and key; open ones carry on. A failure changes nothing. */
sf_status sf_http_server_set_certificate(struct sf_http_server *server, const char *chain_pem,
                                         const char *key_pem, struct sf_error *err);

#endif
