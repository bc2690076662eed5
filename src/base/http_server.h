/* An HTTP/1.1 server, with or without TLS. It belongs to one loop, and calls back on it.
 *
 * No client can make another wait: nothing blocks, and when connections or memory run short the
 * connection that has gone longest without a whole request is closed. */
#ifndef SF_BASE_HTTP_SERVER_H
#define SF_BASE_HTTP_SERVER_H

#include "base/error.h"
#include "base/http_header.h"

struct sf_loop;
struct sf_http_server;

/* A request that has arrived whole. It and its strings live until it is answered. */
struct sf_http_exchange {
    const char *method;
    const char *path;   /* decoded, without the query */
    const char *target; /* the path and the query, as they were sent */
    const char *body;   /* NUL-terminated; never NULL */
    size_t body_size;
    bool too_large; /* the body was dropped; only with `handles_too_large` */
};

/* NULL if the request has none. Header names match in any case. */
const char *sf_http_header(struct sf_http_exchange *exchange, const char *name);
void sf_http_each_header(struct sf_http_exchange *exchange, sf_http_header_visitor *visit,
                         void *user);

/* Answers, once, from the handler or at any later time. The body is copied, and `content_type` may
 * be NULL. It does no harm if the client has left. */
void sf_http_respond(struct sf_http_exchange *exchange, int status, const char *content_type,
                     const void *body, size_t size);
void sf_http_respond_text(struct sf_http_exchange *exchange, int status, const char *text);

/* Whoever answers an exchange over time. It is called no more once the answer is complete. */
struct sf_http_follower {
    void (*drained)(void *user); /* all that was written has been passed on */
    void (*gone)(void *user);    /* the client has left, and the exchange is dead */
    /* `early` has what the client sent right after its request. */
    void (*upgraded)(void *user, int fd, const char *early, size_t early_size);
    void *user;
};
void sf_http_follow(struct sf_http_exchange *exchange, const struct sf_http_follower *follower);

/* In place of sf_http_respond(), a followed exchange may be answered in parts: any headers, the
 * status, any bytes, and the end. Each part is sent at once. The server frames the body itself. */
void sf_http_reply_header(struct sf_http_exchange *exchange, const char *name, const char *value);
void sf_http_reply_begin(struct sf_http_exchange *exchange, int status);
/* Returns how many bytes now wait for the client. It is for the caller to limit them. */
size_t sf_http_reply_write(struct sf_http_exchange *exchange, const void *bytes, size_t size);
void sf_http_reply_end(struct sf_http_exchange *exchange);
/* In place of all but the headers: answers 101, and then gives the follower's `upgraded` a
 * non-blocking socket to the client. That lasts until sf_http_abort(), which ends the exchange. */
void sf_http_reply_upgrade(struct sf_http_exchange *exchange);
/* Ends an exchange at any point by closing its connection, so that the client does not take a part
 * of an answer for the whole. */
void sf_http_abort(struct sf_http_exchange *exchange);

struct sf_http_server_options {
    /* "host:port", "[::1]:port", or ":port" for every interface. Port 0 takes a free one. */
    const char *address;
    bool tls;               /* handshakes fail until a certificate is set */
    size_t max_body_size;   /* a larger request gets 413; default 64 KiB */
    size_t max_connections; /* default 512 */
    void (*handle)(void *user, struct sf_http_exchange *exchange);
    void *user;
    bool handles_too_large;   /* the handler answers a request over the size itself */
    size_t connection_memory; /* which bounds a request's headers; default 12 KiB */
};

/* Listens before it returns. SF_EINVAL means that the address is malformed. */
sf_status sf_http_server_start(struct sf_loop *loop, const struct sf_http_server_options *options,
                               struct sf_http_server **server, struct sf_error *err);
/* Closes every connection, and ends the exchanges that are still unanswered. Not from the handler,
 * nor while a reply has begun and not ended. Accepts NULL. */
void sf_http_server_free(struct sf_http_server *server);

int sf_http_server_port(const struct sf_http_server *server);

/* New connections get this PEM chain and key; open ones carry on. A failure changes nothing. */
sf_status sf_http_server_set_certificate(struct sf_http_server *server, const char *chain_pem,
                                         const char *key_pem, struct sf_error *err);

#endif
