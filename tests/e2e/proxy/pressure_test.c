/* Against a server of the test's own, whose reply is as long as the test likes. */
#include "fixture.h"

#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

E2E_SUITE(pressure);

enum {
    BLOCK_SIZE = 1 << 16,
    REPLY_SIZE = 96 << 20,
};

struct server {
    int fd; /* of its one connection */
    struct wire *client;
    size_t sent;
};

static struct server *start_reply(void)
{
    struct sockaddr_in address = {AF_INET, htons(free_port()), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
            !listen(listener, 1));
    const char *url = textf("http://127.0.0.1:%d", ntohs(address.sin_port));
    struct server *server = test_alloc(sizeof *server);
    server->client =
        wire_open(proxy_start((struct setup){kubeconfig_for(url, NULL, NULL)}), "GET", "/api", "");
    server->fd = accept(listener, NULL, NULL);
    close(listener);
    char request[4096];
    REQUIRE(recv(server->fd, request, sizeof request, 0) > 0);
    dprintf(server->fd, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", REPLY_SIZE);
    return server;
}

/* Returns false if the proxy took nothing in that time. */
static bool send_more(struct server *server, int patience_ms)
{
    static char block[BLOCK_SIZE];
    memset(block, 'x', sizeof block);
    if (server->sent == REPLY_SIZE || !poll(&(struct pollfd){server->fd, POLLOUT}, 1, patience_ms))
        return false;
    size_t left = REPLY_SIZE - server->sent;
    ssize_t size = send(server->fd, block, left < BLOCK_SIZE ? left : BLOCK_SIZE, MSG_DONTWAIT);
    server->sent += size > 0 ? (size_t)size : 0;
    return true;
}

Test(pressure, a_client_that_does_not_read_holds_up_the_server_and_then_gets_everything)
{
    struct server *server = start_reply();
    while (send_more(server, 1000))
        continue;
    cr_assert_lt(server->sent, REPLY_SIZE / 2, "only the kernel's buffers should fill");

    size_t received = 0;
    int64_t deadline_ms = test_now_ms() + 120000;
    while (received < REPLY_SIZE) {
        REQUIRE(test_now_ms() < deadline_ms);
        char bytes[BLOCK_SIZE];
        size_t size = 0;
        curl_easy_recv(server->client->curl, bytes, sizeof bytes, &size);
        for (size_t i = 0; i < size; i++)
            received += bytes[i] == 'x';
        if (!send_more(server, 0) && !size)
            test_sleep_ms(1);
    }
    cr_assert_eq(received, REPLY_SIZE);
}

Test(pressure, a_client_that_leaves_a_quiet_watch_ends_it_at_the_server)
{
    struct server *server = start_reply();
    EVENTUALLY(text_contains(wire_read(server->client), "HTTP/1.1 200"));
    wire_close(server->client);
    EVENTUALLY(poll(&(struct pollfd){server->fd, POLLRDHUP}, 1, 0) == 1);
}
