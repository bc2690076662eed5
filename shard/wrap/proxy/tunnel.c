#include "shard/wrap/proxy/tunnel.h"

#include "base/alloc.h"
#include "base/buf.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

struct sf_tunnel {
    struct sf_tunnel_options options;
    struct ev_loop *ev;
    bool is_open;
    ev_io readable, writable;
    struct sf_buf early, unsent;
};

static void drop_front(struct sf_buf *buf, size_t size)
{
    if (!size)
        return;
    memmove(buf->data, buf->data + size, buf->size - size);
    sf_buf_truncate(buf, buf->size - size);
}

static void on_readable(struct ev_loop *ev, ev_io *io, int events)
{
    (void)events;
    struct sf_tunnel *tunnel = SF_CONTAINER_OF(io, struct sf_tunnel, readable);
    char byte;
    ssize_t size = tunnel->early.size ? 1 : recv(io->fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return;
    ev_io_stop(ev, io);
    (size > 0 ? tunnel->options.readable : tunnel->options.closed)(tunnel->options.user);
}

static void on_writable(struct ev_loop *ev, ev_io *io, int events)
{
    (void)events;
    struct sf_tunnel *tunnel = SF_CONTAINER_OF(io, struct sf_tunnel, writable);
    ssize_t size = send(io->fd, sf_buf_text(&tunnel->unsent), tunnel->unsent.size,
                        MSG_NOSIGNAL | MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return;
    drop_front(&tunnel->unsent, size > 0 ? (size_t)size : 0);
    if (size >= 0 && tunnel->unsent.size)
        return;
    ev_io_stop(ev, io);
    (size < 0 ? tunnel->options.closed : tunnel->options.drained)(tunnel->options.user);
}

struct sf_tunnel *sf_tunnel_new(const struct sf_tunnel_options *options)
{
    struct sf_tunnel *tunnel = SF_NEW(struct sf_tunnel);
    tunnel->options = *options;
    tunnel->ev = sf_loop_ev(options->loop);
    return tunnel;
}

void sf_tunnel_free(struct sf_tunnel *tunnel)
{
    if (!tunnel)
        return;
    if (tunnel->is_open) {
        ev_io_stop(tunnel->ev, &tunnel->readable);
        ev_io_stop(tunnel->ev, &tunnel->writable);
    }
    sf_buf_free(&tunnel->early);
    sf_buf_free(&tunnel->unsent);
    free(tunnel);
}

void sf_tunnel_open(struct sf_tunnel *tunnel, int fd, const char *early, size_t early_size)
{
    tunnel->is_open = true;
    ev_io_init(&tunnel->readable, on_readable, fd, EV_READ);
    ev_io_init(&tunnel->writable, on_writable, fd, EV_WRITE);
    ev_io_start(tunnel->ev, &tunnel->readable);
    ev_io_start(tunnel->ev, &tunnel->writable);
    if (early_size) {
        sf_buf_add(&tunnel->early, early, early_size);
        ev_feed_event(tunnel->ev, &tunnel->readable, EV_READ);
    }
}

int64_t sf_tunnel_read(struct sf_tunnel *tunnel, char *out, size_t capacity)
{
    if (!tunnel->is_open)
        return -1;
    int64_t size = sf_min((int64_t)tunnel->early.size, (int64_t)capacity);
    if (size) {
        memcpy(out, tunnel->early.data, (size_t)size);
        drop_front(&tunnel->early, (size_t)size);
        return size;
    }
    size = recv(tunnel->readable.fd, out, capacity, MSG_DONTWAIT);
    if (size > 0)
        return size;
    ev_io_start(tunnel->ev, &tunnel->readable);
    return -1;
}

size_t sf_tunnel_write(struct sf_tunnel *tunnel, const char *bytes, size_t size)
{
    sf_buf_add(&tunnel->unsent, bytes, size);
    if (tunnel->is_open)
        ev_io_start(tunnel->ev, &tunnel->writable);
    return tunnel->unsent.size;
}
