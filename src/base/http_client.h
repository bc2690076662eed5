/* An asynchronous HTTP/1.1 client that keeps its connections. It belongs to one loop and calls
 * back on it. Clients share nothing, and none follows a redirect or keeps a cookie. */
#ifndef SF_BASE_HTTP_CLIENT_H
#define SF_BASE_HTTP_CLIENT_H

#include "base/error.h"
#include "base/http_header.h"

struct sf_loop;
struct sf_http_client;
struct sf_http_transfer;

/* Zeroed, these suit any URL. The strings must outlive the client. */
struct sf_http_client_options {
    const char *user_agent;
    const char *ca_pem;     /* the only roots to trust; default: the system's */
    bool insecure;          /* trust any certificate */
    const char *proxy_url;  /* default: as proxy.h finds it in the environment */
    const char *connect_to; /* "host:port" to dial, whatever the URL says */
};

struct sf_http_client *sf_http_client_new(struct sf_loop *loop,
                                          const struct sf_http_client_options *options);
/* Drops every transfer, with no callback. Safe from a callback, and accepts NULL. */
void sf_http_client_free(struct sf_http_client *client);

/* Valid during the callback only. */
struct sf_http_result {
    /* SF_OK if a whole response came, whatever its code. Otherwise SF_EUNREACHABLE, SF_ETIMEOUT,
     * SF_ETOOLARGE, SF_ECANCELLED, SF_EINVAL for a bad URL, or SF_ESYSTEM for an unfit libcurl. */
    sf_status status;
    const char *cause;      /* of a failure */
    bool tls_failed;        /* a certificate was refused or unusable */
    bool handshake_failed;  /* for that reason or any other */
    bool sent;              /* the server may have seen the request */
    int code;               /* 0 if no response began */
    int64_t retry_after_ms; /* 0 without that header */
    const char *body;       /* NUL-terminated */
    size_t body_size;
};

/* Everything is copied before the call returns. */
struct sf_http_fetch {
    const char *method;
    const char *url;
    const char *const *headers; /* "Name: value", ending with NULL; may be NULL */
    const char *body;           /* may be NULL */
    size_t body_size;
    const char *client_cert_pem; /* both or neither */
    const char *client_key_pem;
    const char *ca_pem; /* a newer one than the client's */

    int64_t timeout_ms;    /* for the whole transfer; default 30 s */
    size_t max_reply_size; /* default 64 MiB; does not limit what `received` gets */
    bool new_connection;
    bool own_connection;        /* a new one, which is closed afterwards */
    int64_t connected_after_ms; /* reuse no connection from before this sf_now_ms() */
    bool bulk; /* read a long reply in batches, which trades 2 ms of delay for fewer wake-ups */
    /* A request whose reused connection dies before any reply is sent again on a new one, unless
     * this is set. */
    bool at_most_once;
    bool any_code; /* `received` gets the body of every response, and not only of a 2xx */

    /* Optional. Asked once there is a connection; false gives SF_ECANCELLED. It must not call
     * this client. */
    bool (*may_send)(void *user);
    /* Optional. Gets the body of a 2xx response as it arrives, in place of `done`. The first call
     * comes with the headers, so its size may be 0. */
    void (*received)(void *user, const char *bytes, size_t size);
    /* Optional, for a request with an Upgrade header and no body. A 101 then goes to `received`,
     * and what this gives is sent as it is: it returns a size, 0 for the end, or -1 for nothing
     * until sf_http_send_more(). It must not call this client. */
    int64_t (*more)(void *user, char *out, size_t capacity);
    void (*done)(void *user, const struct sf_http_result *result);
    void *user;
};

/* Calls `done` exactly once, never from inside this call, unless the transfer is cancelled first.
 * The handle is dead once `done` starts. */
struct sf_http_transfer *sf_http_start(struct sf_http_client *client,
                                       const struct sf_http_fetch *fetch);
/* Ends a transfer with no callback. Safe from a callback, and accepts NULL. */
void sf_http_cancel(struct sf_http_transfer *transfer);

/* These are for a transfer whose `received` has been called. */
int sf_http_reply_code(const struct sf_http_transfer *transfer);
void sf_http_each_reply_header(struct sf_http_transfer *transfer, sf_http_header_visitor *visit,
                               void *user);
/* Stops reading the reply, so that the server has to wait; or reads on. It never calls back. */
void sf_http_pause(struct sf_http_transfer *transfer, bool paused);
void sf_http_send_more(struct sf_http_transfer *transfer);

#endif
