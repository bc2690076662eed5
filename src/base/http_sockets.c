#include "base/http_sockets.h"

#include "base/alloc.h"
#include "base/hash.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

enum {
    KEEPALIVE_IDLE_S = 15,
    KEEPALIVE_INTERVAL_S = 5,
    KEEPALIVE_PROBES = 3,
};

struct sf_http_socket {
    int fd;
    int own_port; /* 0 until it is known */
    struct sf_http_socket *next;
};

/* libcurl's own sockets would be inherited by subprocesses. Its keepalive is left off, as each
 * version would set another part of ours. */
static curl_socket_t open_socket(void *user, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    struct sf_http_sockets *sockets = user;
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (fd < 0)
        return CURL_SOCKET_BAD;
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_S}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_INTERVAL_S}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){KEEPALIVE_PROBES}, sizeof(int));
    struct sf_http_socket *opened = SF_NEW(struct sf_http_socket);
    opened->fd = fd;
    LL_PREPEND(sockets->open, opened);
    return fd;
}

static int close_socket(void *user, curl_socket_t fd)
{
    struct sf_http_sockets *sockets = user;
    struct sf_http_socket *closed;
    LL_SEARCH_SCALAR(sockets->open, closed, fd, fd);
    if (closed)
        LL_DELETE(sockets->open, closed);
    free(closed);
    return close(fd);
}

void sf_http_sockets_serve(struct sf_http_sockets *sockets, CURL *easy)
{
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, sockets);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, sockets);
}

static int port_of(struct sf_http_socket *known)
{
    struct sockaddr_in6 address = {0}; /* both families keep the port in the same place */
    if (!known->own_port &&
        getsockname(known->fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0)
        known->own_port = ntohs(address.sin6_port);
    return known->own_port;
}

bool sf_http_socket_is_closed(struct sf_http_sockets *sockets, int own_port)
{
    for (struct sf_http_socket *known = sockets->open; known; known = known->next) {
        struct pollfd hang_up = {.fd = known->fd, .events = POLLRDHUP};
        if (port_of(known) == own_port && poll(&hang_up, 1, 0) > 0)
            return true;
    }
    return false;
}
