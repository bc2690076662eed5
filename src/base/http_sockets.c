#include "base/http_sockets.h"

#include "base/alloc.h"
#include "base/listen.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

enum {
    KEEPALIVE_IDLE_S = 15,
    KEEPALIVE_INTERVAL_S = 5,
    KEEPALIVE_PROBES = 3,
};

/* libcurl does not report every close, so the descriptor may since have become something else. */
struct sf_http_socket {
    int fd;
    int own_port; /* as last seen, or 0 */
};

static void remember(struct sf_http_sockets *sockets, int fd)
{
    for (size_t i = 0; i < sockets->count; i++) {
        if (sockets->opened[i].fd == fd) {
            sockets->opened[i].own_port = 0;
            return;
        }
    }
    SF_PUSH(sockets->opened, sockets->count, (struct sf_http_socket){fd});
}

/* libcurl's own sockets would be inherited by subprocesses. Its keepalive is left off, as each
 * version would set another part of ours. */
static curl_socket_t open_socket(void *user, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (fd < 0)
        return CURL_SOCKET_BAD;
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_S}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_INTERVAL_S}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){KEEPALIVE_PROBES}, sizeof(int));
    remember(user, fd);
    return fd;
}

void sf_http_sockets_serve(struct sf_http_sockets *sockets, CURL *easy)
{
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, sockets);
}

void sf_http_sockets_free(struct sf_http_sockets *sockets)
{
    free(sockets->opened);
}

bool sf_http_socket_is_closed(struct sf_http_sockets *sockets, int own_port)
{
    for (size_t i = 0; i < sockets->count; i++) {
        struct sf_http_socket *known = &sockets->opened[i];
        if (!known->own_port)
            known->own_port = sf_socket_port(known->fd);
        struct pollfd hang_up = {.fd = known->fd, .events = POLLRDHUP};
        if (known->own_port == own_port && poll(&hang_up, 1, 0) > 0 &&
            sf_socket_port(known->fd) == own_port)
            return true;
    }
    return false;
}
