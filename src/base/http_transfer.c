#include "base/http_transfer.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/proxy.h"
#include "base/text.h"

#include <string.h>

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    CONNECT_TIMEOUT_MS = 10000,
    DEFAULT_MAX_REPLY_SIZE = 64 << 20,
    /* Less than servers and balancers commonly allow, so that a request seldom crosses a close. */
    MAX_IDLE_S = 25,
};

/* ---- What libcurl tells a transfer. ---- */

void sf_http_transfer_note_news(struct sf_http_transfer *transfer)
{
    if (!transfer->progress.has_news)
        DL_APPEND2(transfer->common->news, transfer, prev_news, next_news);
    transfer->progress.has_news = true;
}

void sf_http_transfer_clear_news(struct sf_http_transfer *transfer)
{
    if (transfer->progress.has_news)
        DL_DELETE2(transfer->common->news, transfer, prev_news, next_news);
    transfer->progress.has_news = false;
}

static size_t on_header(const char *line, size_t one, size_t size, void *user)
{
    (void)one;
    struct sf_http_transfer *transfer = user;
    if (size > 2 || (line[0] != '\r' && line[0] != '\n'))
        return size;
    long code = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &code);
    transfer->progress.code = (int)code;
    bool wanted = transfer->fetch.any_code ? code >= 200 : code / 100 == 2;
    wanted |= code == 101 && transfer->fetch.more;
    transfer->progress.streaming = transfer->fetch.received && wanted;
    if (transfer->progress.streaming)
        sf_http_transfer_note_news(transfer);
    return size;
}

static size_t on_body(const char *bytes, size_t one, size_t size, void *user)
{
    (void)one;
    struct sf_http_transfer *transfer = user;
    if (transfer->progress.streaming) {
        sf_http_transfer_note_news(transfer);
    } else if (transfer->reply.size + size > transfer->fetch.max_reply_size) {
        transfer->progress.refusal = SF_ETOOLARGE;
        return 0;
    }
    sf_buf_add(&transfer->reply, bytes, size);
    return size;
}

static size_t on_more(char *out, size_t one, size_t capacity, void *user)
{
    (void)one;
    struct sf_http_transfer *transfer = user;
    int64_t size =
        transfer->fetch.more ? transfer->fetch.more(transfer->fetch.user, out, capacity) : 0;
    if (size >= 0)
        return (size_t)size;
    transfer->progress.paused |= CURLPAUSE_SEND;
    return CURL_READFUNC_PAUSE;
}

/* libcurl takes a connection for alive while TLS's notice of its closing lies unread. */
static bool reuses_closed_connection(struct sf_http_transfer *transfer, int own_port)
{
    long opened = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_NUM_CONNECTS, &opened);
    return !opened && sf_http_socket_is_closed(&transfer->common->sockets, own_port);
}

static int on_connected(void *user, const char *ip, const char *own_ip, int port, int own_port)
{
    (void)ip, (void)own_ip, (void)port;
    struct sf_http_transfer *transfer = user;
    struct sf_http_progress *progress = &transfer->progress;
    if (transfer->lacks_pem && transfer->fetch.client_cert_pem) {
        progress->refusal = SF_ESYSTEM;
    } else if (transfer->fetch.at_most_once && progress->sent) {
        progress->refusal = SF_EUNREACHABLE;
    } else if (transfer->fetch.at_most_once && reuses_closed_connection(transfer, own_port)) {
        progress->refusal = SF_EUNREACHABLE;
        progress->met_closed_connection = true;
    } else if (transfer->fetch.may_send && !transfer->fetch.may_send(transfer->fetch.user)) {
        progress->refusal = SF_ECANCELLED;
    } else {
        progress->sent = true;
    }
    return progress->refusal ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

/* ---- Setting it up. ---- */

static void set_trust(CURL *easy, const struct sf_http_client_options *options)
{
    if (options->ca_pem || options->insecure) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, options->insecure ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, options->insecure ? 0L : 2L);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
}

struct sf_http_transfer *sf_http_transfer_new(struct sf_http_common *common)
{
    struct sf_http_transfer *transfer = SF_NEW(struct sf_http_transfer);
    transfer->common = common;
    CURL *easy = transfer->easy = curl_easy_init();
    if (!easy)
        abort(); /* out of memory */
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->cause);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_more);
    curl_easy_setopt(easy, CURLOPT_READDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    sf_http_sockets_serve(&common->sockets, easy);
    /* Without these two, cancelling would wait for the resolver's thread. */
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)MAX_IDLE_S);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, common->options.user_agent);
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, common->connect_to);
    curl_easy_setopt(easy, CURLOPT_NOPROXY, ""); /* set_proxy() decides */
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set_trust(easy, &common->options);
    return transfer;
}

void sf_http_transfer_free(struct sf_http_transfer *transfer)
{
    curl_easy_cleanup(transfer->easy);
    sf_buf_free(&transfer->reply);
    free(transfer);
}

static void set_proxy(struct sf_http_transfer *transfer, const char *url)
{
    const struct sf_http_client_options *options = &transfer->common->options;
    char *proxy = options->proxy_url ? sf_proxy_spell(options->proxy_url)
                                     : sf_proxy_for(url, options->connect_to);
    curl_easy_setopt(transfer->easy, CURLOPT_PROXY, proxy ? proxy : "");
    free(proxy);
}

static CURLcode set_pem(CURL *easy, CURLoption option, const char *pem)
{
    struct curl_blob blob = {(void *)pem, pem ? strlen(pem) : 0, CURL_BLOB_COPY};
    return curl_easy_setopt(easy, option, pem ? &blob : NULL);
}

static void set_connection(struct sf_http_transfer *transfer, const struct sf_http_fetch *fetch)
{
    const struct sf_http_common *common = transfer->common;
    CURL *easy = transfer->easy;
    set_proxy(transfer, fetch->url);
    const char *ca_pem = fetch->ca_pem ? fetch->ca_pem : common->options.ca_pem;
    /* A libcurl that refuses the first of these ignores the other two. */
    transfer->lacks_pem = set_pem(easy, CURLOPT_CAINFO_BLOB, ca_pem) != CURLE_OK &&
                          (ca_pem || fetch->client_cert_pem);
    set_pem(easy, CURLOPT_SSLCERT_BLOB, fetch->client_cert_pem);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, fetch->client_key_pem);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT,
                     (long)(fetch->new_connection || fetch->own_connection));
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)fetch->own_connection);
    /* What silenced one connection has likely silenced the idle ones, and each would cost a whole
     * timeout to find out. So reuse none from before then. */
    int64_t doubt_ms = sf_max(common->last_timeout_ms, fetch->connected_after_ms);
    curl_easy_setopt(easy, CURLOPT_MAXLIFETIME_CONN,
                     (long)(doubt_ms ? sf_max(1, (sf_now_ms() - doubt_ms) / 1000) : 0));
}

static void set_request(struct sf_http_transfer *transfer, const struct sf_http_fetch *fetch)
{
    CURL *easy = transfer->easy;
    curl_easy_setopt(easy, CURLOPT_URL, fetch->url);
    curl_easy_setopt(easy, CURLOPT_UPLOAD, 0L);
    if (fetch->more) {
        /* An upload of unknown size, without the chunks that would frame one. */
        curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
        transfer->headers =
            curl_slist_append(curl_slist_append(NULL, "Expect:"), "Transfer-Encoding:");
    } else if (fetch->body) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, NULL);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)fetch->body_size);
        curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, fetch->body);
        transfer->headers = curl_slist_append(NULL, "Expect:");
    } else {
        curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    }
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)sf_same(fetch->method, "HEAD"));
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, fetch->method);
    for (const char *const *header = fetch->headers; header && *header; header++)
        transfer->headers = curl_slist_append(transfer->headers, *header);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS,
                     (long)(fetch->timeout_ms > 0 ? fetch->timeout_ms : DEFAULT_TIMEOUT_MS));
}

void sf_http_transfer_prepare(struct sf_http_transfer *transfer, const struct sf_http_fetch *fetch)
{
    transfer->fetch = *fetch;
    if (!fetch->max_reply_size)
        transfer->fetch.max_reply_size = DEFAULT_MAX_REPLY_SIZE;
    transfer->progress = (struct sf_http_progress){0};
    transfer->cause[0] = '\0';
    sf_buf_truncate(&transfer->reply, 0);
    set_connection(transfer, fetch);
    set_request(transfer, fetch);
}

struct sf_http_transfer *sf_http_transfer_of(CURL *easy)
{
    char *transfer = NULL;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &transfer);
    return (void *)transfer;
}

int sf_http_reply_code(const struct sf_http_transfer *transfer)
{
    return transfer->progress.code;
}

void sf_http_each_reply_header(struct sf_http_transfer *transfer, sf_http_header_visitor *visit,
                               void *user)
{
    struct curl_header *header = NULL;
    while ((header = curl_easy_nextheader(transfer->easy,
                                          transfer->progress.code == 101 ? CURLH_1XX : CURLH_HEADER,
                                          -1, header)))
        visit(user, header->name, header->value);
}

/* ---- How it ended. ---- */

#define PEM_UNSUPPORTED                                                                            \
    "this libcurl cannot take certificates from memory, as when it is built on GnuTLS; use one "   \
    "that is built on OpenSSL"

static bool is_tls_failure(CURLcode outcome, const char *cause)
{
    return outcome == CURLE_PEER_FAILED_VERIFICATION || outcome == CURLE_SSL_CERTPROBLEM ||
           outcome == CURLE_SSL_CACERT_BADFILE || outcome == CURLE_SSL_CLIENTCERT ||
           (outcome == CURLE_SSL_CONNECT_ERROR && strstr(cause, "wrong version number"));
}

static void explain_failure(const struct sf_http_transfer *transfer, struct sf_http_result *result)
{
    CURLcode outcome = transfer->progress.outcome;
    result->status = transfer->progress.refusal;
    if (result->status == SF_ETOOLARGE) {
        result->cause = "the reply is too large";
    } else if (result->status == SF_ECANCELLED) {
        result->cause = "called off before it was sent";
    } else if (result->status == SF_EUNREACHABLE) {
        result->cause = "the connection closed with no reply";
    } else if (result->status == SF_ESYSTEM ||
               (transfer->lacks_pem && is_tls_failure(outcome, transfer->cause))) {
        result->status = SF_ESYSTEM;
        result->cause = PEM_UNSUPPORTED;
    } else {
        bool bad_url = outcome == CURLE_URL_MALFORMAT;
        bool timed_out = outcome == CURLE_OPERATION_TIMEDOUT;
        result->status = timed_out ? SF_ETIMEOUT : SF_EUNREACHABLE;
        result->status = bad_url ? SF_EINVAL : result->status;
        result->cause = transfer->cause[0] ? transfer->cause : curl_easy_strerror(outcome);
        result->tls_failed = is_tls_failure(outcome, result->cause);
        result->handshake_failed = result->tls_failed || outcome == CURLE_SSL_CONNECT_ERROR;
    }
}

struct sf_http_result sf_http_transfer_result(const struct sf_http_transfer *transfer)
{
    curl_off_t retry_after_s = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
    struct sf_http_result result = {
        .cause = "",
        .sent = transfer->progress.sent,
        .code = transfer->progress.code,
        .retry_after_ms = sf_max(0, sf_min(retry_after_s, INT32_MAX)) * 1000,
        .body = sf_buf_text(&transfer->reply),
        .body_size = transfer->reply.size,
    };
    if (transfer->progress.outcome != CURLE_OK)
        explain_failure(transfer, &result);
    return result;
}
