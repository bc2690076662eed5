/* libcurl's multi interface on libev.
 *
 * A transfer with something to report joins the `news` list, and our callers hear of it once
 * libcurl has returned. A finished transfer is kept for the next request, since setting up an easy
 * handle is costly. */
#include "base/http_client.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/http_transfer.h"
#include "base/loop.h"

enum {
    MAX_CONNECTIONS_KEPT = 256,
    MAX_SPARE_TRANSFERS = 32,
    MAX_SPARE_BUFFER_SIZE = 32 << 10,
    READS_BEFORE_BATCHING = 8,
    BATCH_REST_MS = 2,
};

struct sf_http_client {
    struct sf_loop *loop;
    struct sf_http_common common;
    CURLM *multi;
    struct sf_timer timer;
    struct watched_socket *sockets;

    struct sf_http_transfer *active, *spare;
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

/* ---- A transfer's life. ---- */

static struct sf_http_client *client_of(const struct sf_http_transfer *transfer)
{
    return SF_CONTAINER_OF(transfer->common, struct sf_http_client, common);
}

struct sf_http_transfer *sf_http_start(struct sf_http_client *client,
                                       const struct sf_http_fetch *fetch)
{
    struct sf_http_transfer *transfer = client->spare;
    if (transfer) {
        DL_DELETE(client->spare, transfer);
        client->spare_count--;
    } else {
        transfer = sf_http_transfer_new(&client->common);
    }
    sf_http_transfer_prepare(transfer, fetch);
    DL_APPEND(client->active, transfer);
    if (curl_multi_add_handle(client->multi, transfer->easy) != CURLM_OK)
        abort(); /* out of memory */
    if (!client->reporting)
        sf_timer_next(&client->timer);
    return transfer;
}

static void detach(struct sf_http_transfer *transfer)
{
    sf_http_transfer_clear_news(transfer);
    DL_DELETE(client_of(transfer)->active, transfer);
    curl_multi_remove_handle(client_of(transfer)->multi, transfer->easy);
    curl_slist_free_all(transfer->headers);
    transfer->headers = NULL;
}

static void recycle(struct sf_http_transfer *transfer)
{
    struct sf_http_client *client = client_of(transfer);
    if (client->spare_count == MAX_SPARE_TRANSFERS) {
        sf_http_transfer_free(transfer);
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

static void set_paused(struct sf_http_transfer *transfer, int direction, bool paused)
{
    struct sf_http_progress *progress = &transfer->progress;
    if (progress->finished || ((progress->paused & direction) != 0) == paused)
        return;
    progress->paused ^= direction;
    curl_easy_pause(transfer->easy, progress->paused);
    if (!paused)
        sf_timer_at(&client_of(transfer)->timer, 0);
}

void sf_http_pause(struct sf_http_transfer *transfer, bool paused)
{
    set_paused(transfer, CURLPAUSE_RECV, paused);
}

void sf_http_send_more(struct sf_http_transfer *transfer)
{
    set_paused(transfer, CURLPAUSE_SEND, false);
}

/* ---- Reporting to callers. ---- */

static void report_end(struct sf_http_transfer *transfer)
{
    struct sf_http_result result = sf_http_transfer_result(transfer);
    if (result.status == SF_ETIMEOUT)
        transfer->common->last_timeout_ms = sf_now_ms();
    detach(transfer);
    transfer->fetch.done(transfer->fetch.user, &result);
    recycle(transfer);
}

/* The callback may cancel the transfer, so the bytes are taken from it first. */
static void report_bytes(struct sf_http_transfer *transfer)
{
    sf_http_send_more(transfer); /* see watch_socket() */
    struct sf_buf bytes = transfer->reply;
    struct sf_http_client *client = client_of(transfer);
    transfer->reply = client->spare_bytes;
    client->spare_bytes = (struct sf_buf){0};
    if (transfer->progress.finished)
        transfer->progress.streaming = false;
    else
        sf_http_transfer_clear_news(transfer);
    transfer->fetch.received(transfer->fetch.user, sf_buf_text(&bytes), bytes.size);
    sf_buf_truncate(&bytes, 0);
    if (bytes.capacity > MAX_SPARE_BUFFER_SIZE)
        sf_buf_free(&bytes);
    client->spare_bytes = bytes;
}

static void start_again(struct sf_http_transfer *transfer)
{
    CURLM *multi = client_of(transfer)->multi;
    curl_multi_remove_handle(multi, transfer->easy);
    transfer->progress = (struct sf_http_progress){0};
    if (curl_multi_add_handle(multi, transfer->easy) != CURLM_OK)
        abort(); /* out of memory */
}

static void note_finished(struct sf_http_client *client)
{
    int left = 0;
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &left));) {
        struct sf_http_transfer *transfer = sf_http_transfer_of(message->easy_handle);
        if (transfer->progress.met_closed_connection) {
            start_again(transfer);
            continue;
        }
        transfer->progress.finished = true;
        transfer->progress.outcome = message->data.result;
        sf_http_transfer_note_news(transfer);
    }
}

static void drive(struct sf_http_client *client, curl_socket_t fd, int events)
{
    int running = 0;
    curl_multi_socket_action(client->multi, fd, events, &running);
    note_finished(client);

    client->reporting = true;
    while (client->common.news && !client->freed) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it is unlinked before it is freed. */
        if (client->common.news->progress.streaming)
            report_bytes(client->common.news);
        else
            report_end(client->common.news);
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
    struct sf_http_transfer *transfer = sf_http_transfer_of(easy);
    if (what == CURL_POLL_REMOVE) {
        /* The server has closed, but libcurl ends no transfer while its sending is paused. */
        if (transfer && transfer->progress.streaming && transfer->progress.paused == CURLPAUSE_SEND)
            sf_http_transfer_note_news(transfer);
        return 0;
    }
    watched = SF_NEW(struct watched_socket);
    int events = (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0);
    ev_io_init(&watched->io, on_ready, fd, events);
    watched->io.data = client;
    watched->bulk = transfer && transfer->fetch.bulk;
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
    client->common.options = *options;
    if (options->connect_to) {
        char *rule = sf_format("::%s", options->connect_to);
        client->common.connect_to = curl_slist_append(NULL, rule);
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
        sf_http_transfer_free(transfer);
    curl_multi_cleanup(client->multi);
    while (client->sockets)
        unwatch(client, client->sockets);
    sf_timer_stop(&client->timer);
    curl_slist_free_all(client->common.connect_to);
    sf_http_sockets_free(&client->common.sockets);
    sf_buf_free(&client->spare_bytes);
    free(client);
}
