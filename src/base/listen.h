/* Addresses to listen on, and listening sockets. */
#ifndef SF_BASE_LISTEN_H
#define SF_BASE_LISTEN_H

#include "base/error.h"

struct sf_address {
    char host[256]; /* without brackets; "" is every interface */
    int port;
};

/* Reads "host:port", "[::1]:port" or ":port". */
sf_status sf_address_parse(const char *text, struct sf_address *address, struct sf_error *err);

/* Opens a non-blocking, close-on-exec socket, and replaces a port of 0 with the one it got. */
sf_status sf_listen(struct sf_address *address, int *fd, struct sf_error *err);
/* The local port of any socket, or -1 if the descriptor is not one. */
int sf_socket_port(int fd);

#endif
