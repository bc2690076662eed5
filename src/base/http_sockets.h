/* Opens the sockets of one HTTP client for libcurl, and so can look at them. */
#ifndef SF_BASE_HTTP_SOCKETS_H
#define SF_BASE_HTTP_SOCKETS_H

#include <curl/curl.h>
#include <stdbool.h>

/* Start it zeroed. */
struct sf_http_sockets {
    struct sf_http_socket *opened;
    size_t count;
};

void sf_http_sockets_serve(struct sf_http_sockets *sockets, CURL *easy);
void sf_http_sockets_free(struct sf_http_sockets *sockets);

/* True if the peer has closed the connection that has this local port. */
bool sf_http_socket_is_closed(struct sf_http_sockets *sockets, int own_port);

#endif
