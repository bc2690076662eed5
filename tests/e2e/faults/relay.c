#include "relay.h"

#include "base/alloc.h"
#include "base/loop.h"
#include "support/scratch.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    MAX_ENDS = 512,
    TICK_MS = 20,
};

struct relay {
    int port;
    atomic_int target_port;
    atomic_bool is_cut;
    pthread_t thread;
    /* The ends of a connection are 2n and 2n + 1. The first pair is the listener alone. */
    struct pollfd ends[MAX_ENDS];
};

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
}

static void close_pair(struct pollfd *pair)
{
    for (int i = 0; i < 2; i++) {
        if (pair[i].fd >= 0)
            close(pair[i].fd);
        pair[i] = (struct pollfd){-1, POLLIN};
    }
}

static void accept_pair(struct relay *relay)
{
    struct pollfd *pair = &relay->ends[2];
    for (; pair->fd >= 0; pair += 2)
        REQUIRE(pair + 2 < relay->ends + MAX_ENDS);
    pair[0].fd = accept4(relay->ends[0].fd, NULL, NULL, SOCK_CLOEXEC);
    pair[1].fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (int i = 0; i < 2; i++)
        setsockopt(pair[i].fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct sockaddr_in target = loopback(relay->target_port);
    if (pair[0].fd < 0 || connect(pair[1].fd, (struct sockaddr *)&target, sizeof target) != 0)
        close_pair(pair);
}

static void pass_on(struct relay *relay, size_t from)
{
    char bytes[16384];
    ssize_t size = recv(relay->ends[from].fd, bytes, sizeof bytes, 0);
    if (size <= 0 || send(relay->ends[from ^ 1].fd, bytes, (size_t)size, MSG_NOSIGNAL) != size)
        close_pair(&relay->ends[from - from % 2]);
}

static void *serve(void *user)
{
    struct relay *relay = user;
    while (!relay->is_cut) {
        if (poll(relay->ends, MAX_ENDS, TICK_MS) <= 0)
            continue;
        for (size_t i = 2; i < MAX_ENDS; i++) {
            if (relay->ends[i].revents)
                pass_on(relay, i);
        }
        if (relay->ends[0].revents)
            accept_pair(relay);
    }
    return NULL;
}

void relay_cut(struct relay *relay)
{
    if (!atomic_exchange(&relay->is_cut, true))
        pthread_join(relay->thread, NULL);
}

static void stop(void *user)
{
    struct relay *relay = user;
    relay_cut(relay);
    for (size_t i = 0; i < MAX_ENDS; i += 2)
        close_pair(&relay->ends[i]);
}

struct relay *relay_start(int target_port)
{
    struct relay *relay = test_alloc(sizeof *relay);
    relay->port = free_port();
    relay->target_port = target_port;
    for (size_t i = 0; i < MAX_ENDS; i++)
        relay->ends[i] = (struct pollfd){-1, POLLIN};
    int listener = relay->ends[0].fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    struct sockaddr_in address = loopback(relay->port);
    REQUIRE(bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
    REQUIRE(listen(listener, SOMAXCONN) == 0);
    relay->thread = sf_thread_start("relay", serve, relay);
    test_defer(stop, relay);
    return relay;
}

int relay_port(const struct relay *relay)
{
    return relay->port;
}

void relay_steer(struct relay *relay, int target_port)
{
    relay->target_port = target_port;
}
