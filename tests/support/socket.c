#include "support/socket.h"

#include "support/harness.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

static void close_socket(void *fd)
{
    close(*(int *)fd);
}

int local_connect(int port, const char *text)
{
    int *fd = test_alloc(sizeof *fd);
    *fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    test_defer(close_socket, fd);
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    REQUIRE(connect(*fd, (struct sockaddr *)&address, sizeof address) == 0);
    send(*fd, text, strlen(text), MSG_NOSIGNAL);
    return *fd;
}

bool socket_is_closed(int fd)
{
    char bytes[4096];
    ssize_t size = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
    return size == 0 || (size < 0 && errno != EAGAIN);
}
