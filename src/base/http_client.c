/* libcurl's multi interface on libev.
 *
 * libcurl may not be called from its own callbacks, so those only take notes: a transfer with
 * something to report joins the `news` list, and our callers hear of it once libcurl has returned.
 * A finished transfer is kept for the next request, since setting up an easy handle is costly. */
#include "base/http_client.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/loop.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <netinet/tcp.h>
#include <string.h>

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    CONNECT_TIMEOUT_MS = 10000,
    DEFAULT_MAX_REPLY_SIZE = 64 << 20,
    MAX_CONNECTIONS_KEPT = 256,
    MAX_SPARE_TRANSFERS = 32,
    MAX_SPARE_BUFFER_SIZE = 32 << 10,
    READS_BEFORE_BATCHING = 8,
    BATCH_REST_MS = 2,
    KEEPALIVE_IDLE_S = 15,
    KEEPALIVE_INTERVAL_S = 5,
    KEEPALIVE_PROBES = 3,
};

struct sf_http_transfer {
    struct sf_http_client *client;
    CURL *easy;
    struct curl_slist *headers;
    struct sf_http_fetch fetch; /* only its callbacks and numbers stay valid */
    struct sf_buf reply;
    char cause[CURL_ERROR_SIZE];

    struct progress {
        int code;
        bool sent;
        bool streaming; /* the reply goes to `received` */
        bool has_news;
        bool finished;
        CURLcode outcome;
        sf_status refusal; /* why one of our callbacks stopped it */
    } progress;

    struct sf_http_transfer *prev, *next; /* among the active or the spare */
    struct sf_http_transfer *prev_news, *next_news;
};

struct sf_http_client {
    struct sf_loop *loop;
    struct sf_http_client_options options;
    struct curl_slist *connect_to;
    CURLM *multi;
    struct sf_timer timer;
    struct watched_socket *sockets;
    int64_t last_timeout_ms; /* 0 if no transfer has timed out */

    struct sf_http_transfer *active, *spare, *news;
    size_t spare_count;
    struct sf_buf spare_bytes; /* empty; takes the place of a stream's buffer while that is read */
    bool reporting;            /* inside a caller's callback */
    bool freed;                /* by that callback */
};

struct watched_socket {
    ev_io io;
    bool bulk;
    unsigned reads;
    struct sf_timer rest;
    struct watched_socket *prev, *next;
};

/* ---- What libcurl tells a transfer. ---- */

static void note_news(struct sf_http_transfer *transfer)
{
    if (!transfer->progress.has_news)
        DL_APPEND2(transfer->client->news, transfer, prev_news, next_news);
    transfer->progress.has_news = true;
}

static void clear_news(struct sf_http_transfer *transfer)
{
    if (transfer->progress.has_news)
        DL_DELETE2(transfer->client->news, transfer, prev_news, next_news);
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
    transfer->progress.streaming = transfer->fetch.received && code / 100 == 2;
    if (transfer->progress.streaming)
        note_news(transfer);
    return size;
}

static size_t on_body(const char *bytes, size_t one, size_t size, void *user)
{
    (void)one;
    struct sf_http_transfer *transfer = user;
    if (transfer->progress.streaming) {
        note_news(transfer);
    } else if (transfer->reply.size + size > transfer->fetch.max_reply_size) {
        transfer->progress.refusal = SF_ETOOLARGE;
        return 0;
    }
    sf_buf_add(&transfer->reply, bytes, size);
    return size;
}

static int on_connected(void *user, const char *ip, const char *own_ip, int port, int own_port)
{
    (void)ip, (void)own_ip, (void)port, (void)own_port;
    struct sf_http_transfer *transfer = user;
    if (transfer->progress.sent && transfer->fetch.at_most_once)
        transfer->progress.refusal = SF_EUNREACHABLE;
    else if (transfer->fetch.may_send && !transfer->fetch.may_send(transfer->fetch.user))
        transfer->progress.refusal = SF_ECANCELLED;
    else
        transfer->progress.sent = true;
    return transfer->progress.refusal ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

/* libcurl's own sockets would be inherited by subprocesses. */
static curl_socket_t open_socket(void *user, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)user, (void)purpose;
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (fd >= 0)
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){KEEPALIVE_PROBES}, sizeof(int));
    return fd;
}

/* ---- A transfer's life. ---- */

static void set_trust(CURL *easy, const struct sf_http_client_options *options)
{
    if (options->ca_pem || options->insecure) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    if (options->ca_pem) {
        struct curl_blob ca = {(void *)options->ca_pem, strlen(options->ca_pem), CURL_BLOB_NOCOPY};
        curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &ca);
    }
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, options->insecure ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, options->insecure ? 0L : 2L);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
}

static struct sf_http_transfer *new_transfer(struct sf_http_client *client)
{
    struct sf_http_transfer *transfer = SF_NEW(struct sf_http_transfer);
    transfer->client = client;
    CURL *easy = transfer->easy = curl_easy_init();
    if (!easy)
        abort(); /* out of memory */
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->cause);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    /* Without these two, cancelling would wait for the resolver's thread. */
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_IDLE_S);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_INTERVAL_S);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, client->options.user_agent);
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, client->connect_to);
    curl_easy_setopt(easy, CURLOPT_PROXY, client->options.proxy_url);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set_trust(easy, &client->options);
    return transfer;
}

static void free_transfer(struct sf_http_transfer *transfer)
{
    curl_easy_cleanup(transfer->easy);
    sf_buf_free(&transfer->reply);
    free(transfer);
}

/* `authority` starts with a host, and may go on with a port or a path. */
static bool is_loopback(const char *authority)
{
    char host[INET_ADDRSTRLEN] = "";
    size_t size = strcspn(authority, ":/?#");
    if (size < sizeof host)
        memcpy(host, authority, size);
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return sf_same(host, "localhost") || sf_has_prefix(authority, "[::1]");
}

/* The hosts to reach directly, or NULL to let the environment say. */
static const char *unproxied_hosts(const struct sf_http_client_options *options, const char *url)
{
    if (options->proxy_url)
        return "";
    if (options->connect_to)
        return is_loopback(options->connect_to) ? "*" : NULL;
    const char *scheme_end = strstr(url, "://");
    return scheme_end && is_loopback(scheme_end + strlen("://")) ? "*" : NULL;
}

static void set_pem(CURL *easy, CURLoption option, const char *pem)
{
    struct curl_blob blob = {(void *)pem, pem ? strlen(pem) : 0, CURL_BLOB_COPY};
    curl_easy_setopt(easy, option, pem ? &blob : NULL);
}

static void set_connection(struct sf_http_transfer *transfer, const struct sf_http_fetch *fetch)
{
    const struct sf_http_client *client = transfer->client;
    CURL *easy = transfer->easy;
    curl_easy_setopt(easy, CURLOPT_NOPROXY, unproxied_hosts(&client->options, fetch->url));
    set_pem(easy, CURLOPT_SSLCERT_BLOB, fetch->client_cert_pem);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, fetch->client_key_pem);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)fetch->new_connection);
    /* What silenced one connection has likely silenced the idle ones, and each would cost a whole
     * timeout to find out. So reuse none from before then. */
    if (client->last_timeout_ms) {
        int64_t since_s = (sf_now_ms() - client->last_timeout_ms) / 1000;
        curl_easy_setopt(easy, CURLOPT_MAXLIFETIME_CONN, (long)sf_max(1, since_s));
    }
}

static void set_request(struct sf_http_transfer *transfer, const struct sf_http_fetch *fetch)
{
    CURL *easy = transfer->easy;
    curl_easy_setopt(easy, CURLOPT_URL, fetch->url);
    if (fetch->body) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, NULL);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)fetch->body_size);
        curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, fetch->body);
        transfer->headers = curl_slist_append(NULL, "Expect:");
    } else {
        curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    }
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, fetch->method);
    for (const char *const *header = fetch->headers; header && *header; header++)
        transfer->headers = curl_slist_append(transfer->headers, *header);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS,
                     (long)(fetch->timeout_ms > 0 ? fetch->timeout_ms : DEFAULT_TIMEOUT_MS));
}

struct sf_http_transfer *sf_http_start(struct sf_http_client *client,
                                       const struct sf_http_fetch *fetch)
{
    struct sf_http_transfer *transfer = client->spare;
    if (transfer) {
        DL_DELETE(client->spare, transfer);
        client->spare_count--;
    } else {
        transfer = new_transfer(client);
    }
    transfer->fetch = *fetch;
    if (!fetch->max_reply_size)
        transfer->fetch.max_reply_size = DEFAULT_MAX_REPLY_SIZE;
    transfer->progress = (struct progress){0};
    transfer->cause[0] = '\0';
    sf_buf_truncate(&transfer->reply, 0);
    set_connection(transfer, fetch);
    set_request(transfer, fetch);
    DL_APPEND(client->active, transfer);
    if (curl_multi_add_handle(client->multi, transfer->easy) != CURLM_OK)
        abort(); /* out of memory */
    if (!client->reporting)
        sf_timer_next(&client->timer);
    return transfer;
}

static void detach(struct sf_http_transfer *transfer)
{
    clear_news(transfer);
    DL_DELETE(transfer->client->active, transfer);
    curl_multi_remove_handle(transfer->client->multi, transfer->easy);
    curl_slist_free_all(transfer->headers);
    transfer->headers = NULL;
}

static void recycle(struct sf_http_transfer *transfer)
{
    struct sf_http_client *client = transfer->client;
    if (client->spare_count == MAX_SPARE_TRANSFERS) {
        free_transfer(transfer);
        return;
    }
    if (transfer->reply.capacity > MAX_SPARE_BUFFER_SIZE)
        sf_buf_free(&transfer->reply);
    DL_PREPEND(client->spare, transfer);
    client->spare_count++;
}

void sf_http_cancel(struct sf_http_transfer *transfer)
{
    if (!transfer)
        return;
    detach(transfer);
    recycle(transfer);
}

/* ---- Reporting to callers. ---- */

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
    } else {
        bool bad_url = outcome == CURLE_URL_MALFORMAT;
        bool timed_out = outcome == CURLE_OPERATION_TIMEDOUT;
        result->status = timed_out ? SF_ETIMEOUT : SF_EUNREACHABLE;
        result->status = bad_url ? SF_EINVAL : result->status;
        result->cause = transfer->cause[0] ? transfer->cause : curl_easy_strerror(outcome);
        result->tls_failed = is_tls_failure(outcome, result->cause);
    }
}

static void report_end(struct sf_http_transfer *transfer)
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
    if (result.status == SF_ETIMEOUT)
        transfer->client->last_timeout_ms = sf_now_ms();
    detach(transfer);
    transfer->fetch.done(transfer->fetch.user, &result);
    recycle(transfer);
}

/* The callback may cancel the transfer, so the bytes are taken from it first. */
static void report_bytes(struct sf_http_transfer *transfer)
{
    struct sf_buf bytes = transfer->reply;
    struct sf_http_client *client = transfer->client;
    transfer->reply = client->spare_bytes;
    client->spare_bytes = (struct sf_buf){0};
    if (transfer->progress.finished)
        transfer->progress.streaming = false;
    else
        clear_news(transfer);
    transfer->fetch.received(transfer->fetch.user, sf_buf_text(&bytes), bytes.size);
    sf_buf_truncate(&bytes, 0);
    if (bytes.capacity > MAX_SPARE_BUFFER_SIZE)
        sf_buf_free(&bytes);
    client->spare_bytes = bytes;
}

/* NULL for a handle of libcurl's own. */
static struct sf_http_transfer *transfer_of(CURL *easy)
{
    char *transfer = NULL;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &transfer);
    return (void *)transfer;
}

static void note_finished(struct sf_http_client *client)
{
    int left = 0;
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &left));) {
        struct sf_http_transfer *transfer = transfer_of(message->easy_handle);
        transfer->progress.finished = true;
        transfer->progress.outcome = message->data.result;
        note_news(transfer);
    }
}

static void drive(struct sf_http_client *client, curl_socket_t fd, int events)
{
    int running = 0;
    curl_multi_socket_action(client->multi, fd, events, &running);
    note_finished(client);

    client->reporting = true;
    while (client->news && !client->freed) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it is unlinked before it is freed. */
        if (client->news->progress.streaming)
            report_bytes(client->news);
        else
            report_end(client->news);
    }
    client->reporting = false;
    if (client->freed)
        sf_http_client_free(client);
}

/* ---- libcurl's sockets and timer on the loop. ---- */

static void on_ready(struct ev_loop *ev, ev_io *io, int events)
{
    struct watched_socket *watched = SF_CONTAINER_OF(io, struct watched_socket, io);
    if (watched->bulk && ++watched->reads > READS_BEFORE_BATCHING) {
        ev_io_stop(ev, io);
        sf_timer_after(&watched->rest, BATCH_REST_MS);
    }
    drive(io->data, io->fd,
          (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_rested(void *user)
{
    struct watched_socket *watched = user;
    ev_io_start(sf_loop_ev(watched->rest.loop), &watched->io);
}

static void on_timer(void *user)
{
    drive(user, CURL_SOCKET_TIMEOUT, 0);
}

static void unwatch(struct sf_http_client *client, struct watched_socket *watched)
{
    ev_io_stop(sf_loop_ev(client->loop), &watched->io);
    sf_timer_stop(&watched->rest);
    DL_DELETE(client->sockets, watched);
    free(watched);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *user, void *socket_user)
{
    struct sf_http_client *client = user;
    struct watched_socket *watched = socket_user;
    if (watched)
        unwatch(client, watched);
    if (what == CURL_POLL_REMOVE)
        return 0;
    watched = SF_NEW(struct watched_socket);
    int events = (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0);
    ev_io_init(&watched->io, on_ready, fd, events);
    watched->io.data = client;
    watched->bulk = transfer_of(easy) && transfer_of(easy)->fetch.bulk;
    sf_timer_init(&watched->rest, client->loop, on_rested, watched);
    ev_io_start(sf_loop_ev(client->loop), &watched->io);
    DL_APPEND(client->sockets, watched);
    curl_multi_assign(client->multi, fd, watched);
    return 0;
}

static int set_timer(CURLM *multi, long delay_ms, void *user)
{
    (void)multi;
    struct sf_http_client *client = user;
    sf_timer_at(&client->timer, delay_ms < 0 ? SF_NEVER : sf_now_ms() + delay_ms);
    return 0;
}

static void init_libcurl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

struct sf_http_client *sf_http_client_new(struct sf_loop *loop,
                                          const struct sf_http_client_options *options)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_libcurl);

    struct sf_http_client *client = SF_NEW(struct sf_http_client);
    client->loop = loop;
    client->options = *options;
    if (options->connect_to) {
        char *rule = sf_format("::%s", options->connect_to);
        client->connect_to = curl_slist_append(NULL, rule);
        free(rule);
    }
    sf_timer_init(&client->timer, loop, on_timer, client);
    client->multi = curl_multi_init();
    if (!client->multi)
        abort(); /* out of memory */
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)MAX_CONNECTIONS_KEPT);
    return client;
}

void sf_http_client_free(struct sf_http_client *client)
{
    if (!client)
        return;
    struct sf_http_transfer *transfer, *next;
    DL_FOREACH_SAFE (client->active, transfer, next)
        sf_http_cancel(transfer);
    client->freed = true;
    if (client->reporting)
        return; /* drive() finishes the job */
    DL_FOREACH_SAFE (client->spare, transfer, next)
        free_transfer(transfer);
    curl_multi_cleanup(client->multi);
    while (client->sockets)
        unwatch(client, client->sockets);
    sf_timer_stop(&client->timer);
    curl_slist_free_all(client->connect_to);
    sf_buf_free(&client->spare_bytes);
    free(client);
}
