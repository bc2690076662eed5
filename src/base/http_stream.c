/* Replies that are sent as they come. The daemon pulls their bytes, and a connection with none to
 * give is suspended until there are more. */
#include "base/alloc.h"
#include "base/http_connection.h"

#include <assert.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>

enum {
    BLOCK_SIZE = 4096, /* for HTTP/1.0 only: chunks are built in the connection's own memory */
    MAX_KEPT_BUFFER_SIZE = 16 << 10,
    HANG_UPS_AT_ONCE = 64,
};

static void tell_follower_of_end(struct sf_http_connection *connection)
{
    struct sf_http_follower follower = connection->stream.follower;
    connection->stream.follower = (struct sf_http_follower){0};
    if (follower.gone)
        follower.gone(follower.user);
}

void sf_http_stream_clear(struct sf_http_connection *connection)
{
    tell_follower_of_end(connection);
    sf_buf_free(&connection->stream.headers);
    sf_buf_free(&connection->stream.unsent);
    connection->stream = (struct sf_http_stream){0};
}

void sf_http_on_hang_ups(struct ev_loop *ev, ev_io *watcher, int events)
{
    (void)ev, (void)events;
    struct epoll_event ready[HANG_UPS_AT_ONCE];
    int count = epoll_wait(watcher->fd, ready, HANG_UPS_AT_ONCE, 0);
    for (int i = 0; i < count; i++) {
        struct sf_http_connection *connection = ready[i].data.ptr;
        if (connection->stream.follower.gone && !connection->stream.upgrade) {
            tell_follower_of_end(connection);
            sf_http_connection_evict(connection);
        }
    }
}

void sf_http_follow(struct sf_http_exchange *exchange, const struct sf_http_follower *follower)
{
    struct sf_http_connection *connection = sf_http_connection_of(exchange);
    connection->stream.follower = *follower;
    if (connection->watched_fd)
        return;
    connection->watched_fd = sf_http_connection_socket(connection);
    struct epoll_event event = {EPOLLRDHUP | EPOLLONESHOT, {.ptr = connection}};
    epoll_ctl(connection->server->hang_ups.fd, EPOLL_CTL_ADD, connection->watched_fd, &event);
}

/* The daemon corks the socket until the body begins, which for a quiet watch may be never. */
static void flush_head(struct sf_http_connection *connection)
{
    if (!connection->stream.flushed_head)
        setsockopt(sf_http_connection_socket(connection), IPPROTO_TCP, TCP_CORK, &(int){0},
                   sizeof(int));
    connection->stream.flushed_head = true;
}

static ssize_t on_pull(void *user, uint64_t position, char *out, size_t capacity)
{
    (void)position;
    struct sf_http_connection *connection = user;
    struct sf_http_stream *stream = &connection->stream;
    size_t size = (size_t)sf_min((int64_t)capacity, (int64_t)(stream->unsent.size - stream->taken));
    if (!connection->queue)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (size) {
        memcpy(out, stream->unsent.data + stream->taken, size);
        stream->taken += size;
        return (ssize_t)size;
    }
    if (stream->ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (stream->unsent.capacity > MAX_KEPT_BUFFER_SIZE)
        sf_buf_free(&stream->unsent);
    sf_buf_truncate(&stream->unsent, 0);
    stream->taken = 0;
    flush_head(connection);
    sf_http_connection_suspend(connection);
    stream->follower.drained(stream->follower.user);
    return 0;
}

static void on_upgraded(void *user, struct MHD_Connection *mhd, void *slot, const char *early,
                        size_t early_size, MHD_socket fd, struct MHD_UpgradeResponseHandle *upgrade)
{
    (void)mhd, (void)slot;
    struct sf_http_stream *stream = &((struct sf_http_connection *)user)->stream;
    stream->upgrade = upgrade;
    if (stream->follower.upgraded)
        stream->follower.upgraded(stream->follower.user, fd, early, early_size);
    else
        MHD_upgrade_action(upgrade, MHD_UPGRADE_ACTION_CLOSE);
}

void sf_http_stream_make_response(struct sf_http_connection *connection)
{
    struct sf_http_stream *stream = &connection->stream;
    if (connection->status == MHD_HTTP_SWITCHING_PROTOCOLS) {
        connection->response = MHD_create_response_for_upgrade(on_upgraded, connection);
    } else if (stream->ended) {
        connection->response = MHD_create_response_from_buffer(
            stream->unsent.size, stream->unsent.data, MHD_RESPMEM_PERSISTENT);
        sf_http_connection_cork(connection, stream->unsent.size);
    } else {
        connection->response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_SIZE,
                                                                 on_pull, connection, NULL);
    }
    if (!connection->response)
        abort(); /* out of memory */
    for (size_t at = 0; at < stream->headers.size;) {
        const char *name = stream->headers.data + at;
        const char *value = name + strlen(name) + 1;
        MHD_add_response_header(connection->response, name, value);
        at += strlen(name) + strlen(value) + 2;
    }
}

void sf_http_reply_header(struct sf_http_exchange *exchange, const char *name, const char *value)
{
    struct sf_buf *headers = &sf_http_connection_of(exchange)->stream.headers;
    sf_buf_add(headers, name, strlen(name) + 1);
    sf_buf_add(headers, value, strlen(value) + 1);
}

void sf_http_reply_begin(struct sf_http_exchange *exchange, int status)
{
    struct sf_http_connection *connection = sf_http_connection_of(exchange);
    assert(connection->phase == SF_HTTP_HANDLING || connection->phase == SF_HTTP_DEFERRED);
    connection->status = status;
    connection->phase = SF_HTTP_STREAMING;
    sf_http_connection_wake(connection);
}

size_t sf_http_reply_write(struct sf_http_exchange *exchange, const void *bytes, size_t size)
{
    struct sf_http_connection *connection = sf_http_connection_of(exchange);
    assert(connection->phase == SF_HTTP_STREAMING && !connection->stream.ended);
    sf_buf_add(&connection->stream.unsent, bytes, size);
    sf_http_connection_wake(connection);
    return connection->stream.unsent.size;
}

void sf_http_reply_end(struct sf_http_exchange *exchange)
{
    struct sf_http_connection *connection = sf_http_connection_of(exchange);
    connection->stream.ended = true;
    connection->stream.follower = (struct sf_http_follower){0};
    sf_http_connection_wake(connection);
}

void sf_http_reply_upgrade(struct sf_http_exchange *exchange)
{
    sf_http_reply_begin(exchange, MHD_HTTP_SWITCHING_PROTOCOLS);
}

void sf_http_abort(struct sf_http_exchange *exchange)
{
    struct sf_http_connection *connection = sf_http_connection_of(exchange);
    connection->stream.follower = (struct sf_http_follower){0};
    if (connection->stream.upgrade) {
        MHD_upgrade_action(connection->stream.upgrade, MHD_UPGRADE_ACTION_CLOSE);
        sf_timer_after(&connection->server->timer, 0);
    } else {
        sf_http_connection_evict(connection);
    }
}
