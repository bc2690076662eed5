/* The client's end of a connection that has stopped speaking HTTP. For the main loop only. */
#ifndef SF_SHARD_WRAP_PROXY_TUNNEL_H
#define SF_SHARD_WRAP_PROXY_TUNNEL_H

#include "base/loop.h"

struct sf_tunnel;

/* No callback comes from inside a call. The last two may free the tunnel. */
struct sf_tunnel_options {
    struct sf_loop *loop;
    sf_callback readable; /* at first, and after each sf_tunnel_read() that had nothing */
    sf_callback drained;  /* all that was written has gone; it follows even an empty write */
    sf_callback closed;
    void *user;
};

struct sf_tunnel *sf_tunnel_new(const struct sf_tunnel_options *options);
/* Leaves the socket open. Accepts NULL. */
void sf_tunnel_free(struct sf_tunnel *tunnel);
/* Gives it the socket, and what has already been read from that. Until then, writes wait. */
void sf_tunnel_open(struct sf_tunnel *tunnel, int fd, const char *early, size_t early_size);

/* Returns a size above 0, or -1. */
int64_t sf_tunnel_read(struct sf_tunnel *tunnel, char *out, size_t capacity);
/* Returns how many bytes now wait. */
size_t sf_tunnel_write(struct sf_tunnel *tunnel, const char *bytes, size_t size);

#endif
