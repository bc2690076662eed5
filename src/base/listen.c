#include "base/listen.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool parse_port(const char *text, int *port)
{
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 5 || text[digits])
        return false;
    *port = (int)strtol(text, NULL, 10);
    return *port <= UINT16_MAX;
}

static bool parse_host(const char *text, size_t size, struct sf_address *address)
{
    if (size >= 2 && text[0] == '[' && text[size - 1] == ']') {
        text++;
        size -= 2;
    } else if (memchr(text, ':', size)) {
        return false;
    }
    if (size >= sizeof address->host)
        return false;
    memcpy(address->host, text, size);
    address->host[size] = '\0';
    return !strpbrk(address->host, "[]/ ");
}

sf_status sf_address_parse(const char *text, struct sf_address *address, struct sf_error *err)
{
    const char *colon = strrchr(text, ':');
    if (colon && parse_port(colon + 1, &address->port) &&
        parse_host(text, (size_t)(colon - text), address))
        return SF_OK;
    return sf_fail(err, SF_EINVAL,
                   "\"%s\" is not an address; write it as :8080, 127.0.0.1:8080 or [::1]:8080",
                   text);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* Returns the socket, or -1 and sets errno. */
static int open_socket(const struct addrinfo *at)
{
    int fd = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (at->ai_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(fd, at->ai_addr, at->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static sf_status listen_on(const char *host, int port, int *fd, struct sf_error *err)
{
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(host, service, &hints, &found);
    if (failure)
        return sf_fail(err, SF_ESYSTEM, "%s; give an address of this machine",
                       gai_strerror(failure));

    int cause = 0;
    *fd = -1;
    for (const struct addrinfo *at = found; at && *fd < 0 && cause != EADDRINUSE;
         at = at->ai_next) {
        *fd = open_socket(at);
        cause = errno;
    }
    freeaddrinfo(found);
    if (*fd >= 0)
        return SF_OK;
    return sf_fail(err, cause == EADDRINUSE ? SF_EEXISTS : SF_ESYSTEM,
                   "%s; choose another address or port", strerror(cause));
}

int sf_socket_port(int fd)
{
    struct sockaddr_in6 address = {0}; /* both families keep the port in the same place */
    if (getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        return -1;
    return ntohs(address.sin6_port);
}

sf_status sf_listen(struct sf_address *address, int *fd, struct sf_error *err)
{
    bool everywhere = !address->host[0];
    sf_status status = listen_on(everywhere ? "::" : address->host, address->port, fd, err);
    if (status == SF_ESYSTEM && everywhere) /* this kernel has no IPv6 */
        status = listen_on("0.0.0.0", address->port, fd, err);
    if (status == SF_OK)
        address->port = sf_socket_port(*fd);
    return status;
}
