/* A load generator for admission. Each connection sends its next review as soon as the last is
 * answered, and the latency of every request is printed in nanoseconds, one to a line.
 *
 * Usage: bench_admit PORT CONNECTIONS REQUESTS FILE
 *
 * FILE is a whole HTTP/1.1 request. Each run of '#' in it is replaced by the request's number, so
 * that every review names another object. A reply that carries no patch ends the run. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MAX_CONNECTIONS = 64,
    MAX_MESSAGE_BYTES = 16384,
    TIMEOUT_MS = 30000,
};

struct connection {
    SSL *tls;
    long long sent_ns;
    size_t received;
    char reply[MAX_MESSAGE_BYTES];
};

struct load {
    char pattern[MAX_MESSAGE_BYTES];
    size_t pattern_size;
    long requests, sent, answered;
    long connection_count;
    struct connection connections[MAX_CONNECTIONS];
    struct pollfd sockets[MAX_CONNECTIONS];
};

static _Noreturn void die(const char *step, const char *detail)
{
    (void)fprintf(stderr, "bench_admit: %s: %s\n", step, detail);
    exit(1);
}

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void read_pattern(struct load *load, const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        die(path, strerror(errno));
    load->pattern_size = fread(load->pattern, 1, sizeof load->pattern, file);
    if (!feof(file))
        die(path, "too large");
    (void)fclose(file);
}

/* The server is the benchmark's own, on loopback, so its certificate is not checked. */
static SSL *connect_tls(SSL_CTX *context, long port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        die("connect", strerror(errno));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    SSL *tls = SSL_new(context);
    if (!tls || SSL_set_fd(tls, fd) != 1 || SSL_connect(tls) != 1)
        die("connect", "the TLS handshake failed");
    return tls;
}

static void send_review(struct load *load, struct connection *connection)
{
    char request[MAX_MESSAGE_BYTES];
    memcpy(request, load->pattern, load->pattern_size);
    char *end = request + load->pattern_size;
    for (char *at = request; (at = memchr(at, '#', (size_t)(end - at)));)
        for (long number = load->sent; at < end && *at == '#'; number /= 10)
            *at++ = (char)('0' + number % 10);

    load->sent++;
    connection->received = 0;
    connection->sent_ns = now_ns();
    if (SSL_write(connection->tls, request, (int)load->pattern_size) <= 0)
        die("send", "the connection broke");
}

/* Reads what has arrived, and returns true once the reply is whole. */
static bool receive_reply(struct connection *connection)
{
    char *reply = connection->reply;
    int size = SSL_read(connection->tls, reply + connection->received,
                        (int)(sizeof connection->reply - connection->received - 1));
    if (size <= 0 && SSL_get_error(connection->tls, size) == SSL_ERROR_WANT_READ)
        return false;
    if (size <= 0)
        die("receive", "the connection broke");
    connection->received += (size_t)size;
    reply[connection->received] = '\0';

    const char *head_end = strstr(reply, "\r\n\r\n");
    if (!head_end)
        return false;
    const char *length = strcasestr(reply, "Content-Length:");
    if (!length)
        die("a reply has no Content-Length", reply);
    const char *body = head_end + 4;
    if (strlen(body) < strtoul(strchr(length, ':') + 1, NULL, 10))
        return false;
    if (!strstr(body, "\"patch\""))
        die("a reply has no patch", reply);
    return true;
}

static void run(struct load *load)
{
    for (long i = 0; i < load->connection_count; i++)
        send_review(load, &load->connections[i]);

    while (load->answered < load->requests) {
        if (poll(load->sockets, (nfds_t)load->connection_count, TIMEOUT_MS) <= 0)
            die("receive", "no reply in 30 s");
        for (long i = 0; i < load->connection_count; i++) {
            struct connection *connection = &load->connections[i];
            if (!load->sockets[i].revents || !receive_reply(connection))
                continue;
            printf("%lld\n", now_ns() - connection->sent_ns);
            load->answered++;
            if (load->sent < load->requests)
                send_review(load, connection);
        }
    }
}

int main(int argc, char **argv)
{
    static struct load load;
    if (argc != 5)
        die("usage", "bench_admit PORT CONNECTIONS REQUESTS FILE");
    load.connection_count = strtol(argv[2], NULL, 10);
    load.requests = strtol(argv[3], NULL, 10);
    if (load.connection_count < 1 || load.connection_count > MAX_CONNECTIONS ||
        load.requests < load.connection_count)
        die("usage", "give 1 to 64 connections, and at least as many requests");
    read_pattern(&load, argv[4]);

    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    /* Otherwise a session ticket would make SSL_read() wait for the reply behind it. */
    SSL_CTX_clear_mode(context, SSL_MODE_AUTO_RETRY);
    for (long i = 0; i < load.connection_count; i++) {
        SSL *tls = connect_tls(context, strtol(argv[1], NULL, 10));
        load.connections[i].tls = tls;
        load.sockets[i] = (struct pollfd){.fd = SSL_get_fd(tls), .events = POLLIN};
    }
    run(&load);
    return 0;
}
