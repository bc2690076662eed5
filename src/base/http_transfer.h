/* One request at a time on one of libcurl's easy handles. For http_client.c, which runs them.
 * libcurl may not be called from its own callbacks, so these only take notes in `progress`. */
#ifndef SF_BASE_HTTP_TRANSFER_H
#define SF_BASE_HTTP_TRANSFER_H

#include "base/buf.h"
#include "base/http_client.h"
#include "base/http_sockets.h"

#include <curl/curl.h>

/* What the transfers of one client share. */
struct sf_http_common {
    struct sf_http_client_options options;
    struct curl_slist *connect_to;
    struct sf_http_sockets sockets;
    int64_t last_timeout_ms;       /* 0 if no transfer has timed out */
    struct sf_http_transfer *news; /* those with something to report */
};

struct sf_http_transfer {
    struct sf_http_common *common;
    CURL *easy;
    struct curl_slist *headers;
    struct sf_http_fetch fetch; /* only its callbacks and numbers stay valid */
    struct sf_buf reply;
    char cause[CURL_ERROR_SIZE];
    bool lacks_pem; /* libcurl did not take a certificate or a key */

    struct sf_http_progress {
        int code;
        bool sent;
        bool met_closed_connection; /* before anything was sent, so it can start again */
        bool streaming;             /* the reply goes to `received` */
        int paused;                 /* CURLPAUSE_RECV and CURLPAUSE_SEND */
        bool has_news;
        bool finished;
        CURLcode outcome;
        sf_status refusal; /* why one of our callbacks stopped it */
    } progress;

    struct sf_http_transfer *prev, *next; /* among the client's active or spare ones */
    struct sf_http_transfer *prev_news, *next_news;
};

struct sf_http_transfer *sf_http_transfer_new(struct sf_http_common *common);
void sf_http_transfer_free(struct sf_http_transfer *transfer);
/* NULL for a handle of libcurl's own. */
struct sf_http_transfer *sf_http_transfer_of(CURL *easy);

/* Readies it for a request, whatever it was used for before. */
void sf_http_transfer_prepare(struct sf_http_transfer *transfer, const struct sf_http_fetch *fetch);
/* Of a finished request. It borrows from the transfer. */
struct sf_http_result sf_http_transfer_result(const struct sf_http_transfer *transfer);

void sf_http_transfer_note_news(struct sf_http_transfer *transfer);
void sf_http_transfer_clear_news(struct sf_http_transfer *transfer);

#endif
