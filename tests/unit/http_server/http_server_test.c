#include "base/http_server.h"

#include "base/alloc.h"
#include "base/listen.h"
#include "base/loop.h"
#include "base/text.h"
#include "base/x509.h"
#include "support/e2e.h"
#include "support/socket.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/socket.h>

enum {
    MAX_CONNECTIONS = 16,
    MAX_BODY_SIZE = 256 * 1024,
};

static struct sf_loop *loop;
static struct sf_http_server *server;
static pthread_t thread;
static int port;
static struct sf_http_exchange *_Atomic held;

/* /hold is answered by /release. Anything else is echoed. */
static void handle(void *user, struct sf_http_exchange *exchange)
{
    (void)user;
    if (sf_same(exchange->path, "/hold")) {
        held = exchange;
        return;
    }
    if (sf_same(exchange->path, "/release"))
        sf_http_respond_text(held, 202, held->body);
    const char *token = sf_http_header(exchange, "authorization");
    sf_http_respond_text(exchange, 200,
                         textf("%s %s %s %zu", exchange->method, exchange->path,
                               token ? token : "-", exchange->body_size));
}

static void *run_loop(void *user)
{
    (void)user;
    sf_loop_run(loop);
    return NULL;
}

static void stop_loop(void *user)
{
    (void)user;
    sf_loop_stop(loop);
}

static void pause_server(void)
{
    sf_loop_post(loop, stop_loop, NULL);
    pthread_join(thread, NULL);
}

static void resume_server(void)
{
    thread = sf_thread_start("server", run_loop, NULL);
}

static void stop_server(void *user)
{
    (void)user;
    pause_server();
    sf_http_server_free(server);
    sf_loop_free(loop);
}

static void start_server(bool tls)
{
    loop = sf_loop_new();
    struct sf_http_server_options options = {"127.0.0.1:0", tls, MAX_BODY_SIZE, MAX_CONNECTIONS,
                                             handle};
    cr_assert_eq(sf_http_server_start(loop, &options, &server, NULL), SF_OK);
    port = sf_http_server_port(server);
    resume_server();
    test_defer(stop_server, NULL);
}

static struct reply post(const char *path, const char *body)
{
    return http_send(&(struct http_call){textf("http://127.0.0.1:%d%s", port, path), "POST", body});
}

E2E_SUITE(http_server);

Test(http_server, hands_over_the_whole_request)
{
    start_server(false);
    struct reply reply = http_send(&(struct http_call){
        textf("http://127.0.0.1:%d/a%%20b?id=7", port), "LOCK", "12345", .token = "t"});
    cr_assert_str_eq(reply.body, "LOCK /a b Bearer t 5");
}

Test(http_server, bounds_the_body)
{
    start_server(false);
    cr_assert_eq(post("/", textf("%*s", MAX_BODY_SIZE, "")).status, 200);
    cr_assert_eq(post("/", textf("%*s", MAX_BODY_SIZE + 1, "")).status, 413);
}

static int hold_a_request(void)
{
    int fd = local_connect(port, "POST /hold HTTP/1.1\r\nHost: x\r\nContent-Length: 4\r\n\r\nlate");
    EVENTUALLY(held != NULL);
    return fd;
}

Test(http_server, serves_others_while_an_answer_is_deferred)
{
    start_server(false);
    int fd = hold_a_request();
    for (int i = 0; i < 2 * MAX_CONNECTIONS; i++)
        local_connect(port, "");
    cr_assert_eq(local_get(port, "/release").status, 200);
    char reply[13] = "";
    cr_assert_eq(recv(fd, reply, sizeof reply - 1, MSG_WAITALL), sizeof reply - 1);
    cr_assert_str_eq(reply, "HTTP/1.1 202");
}

Test(http_server, survives_a_client_that_left_and_an_answer_that_never_came)
{
    start_server(false);
    shutdown(hold_a_request(), SHUT_RDWR);
    cr_assert_eq(local_get(port, "/release").status, 200);
    held = NULL;
    hold_a_request();
}

Test(http_server, idle_and_slow_clients_lose_their_place_to_one_that_asks)
{
    start_server(false);
    int good = local_connect(port, "GET / HTTP/1.1\r\nHost: x\r\n\r\n");
    char first = 0;
    cr_assert_eq(recv(good, &first, 1, 0), 1);
    const char *const openings[] = {"", "GET / HT",
                                    "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n1"};
    int oldest = local_connect(port, "");
    for (size_t i = 0; i < 20 * MAX_CONNECTIONS; i++)
        local_connect(port, openings[i % SF_COUNT_OF(openings)]);
    cr_assert_eq(local_get(port, "/").status, 200);
    EVENTUALLY(socket_is_closed(oldest));
    CONSISTENTLY(50, !socket_is_closed(good));
}

Test(http_server, unfinished_bodies_hold_a_bounded_amount_of_memory)
{
    start_server(false);
    const char *almost_all = textf("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%*s",
                                   MAX_BODY_SIZE, MAX_BODY_SIZE - 1, "");
    int oldest = local_connect(port, almost_all);
    for (int i = 2; i < MAX_CONNECTIONS; i++)
        local_connect(port, almost_all);
    EVENTUALLY(socket_is_closed(oldest));
    cr_assert_eq(post("/", "small").status, 200);
}

static int count_inheritable(void)
{
    int count = 0;
    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) == 0;
    return count;
}

Test(http_server, every_descriptor_is_closed_on_exec)
{
    int before = count_inheritable();
    start_server(false);
    hold_a_request();
    cr_assert_eq(count_inheritable(), before);
}

/* Returns the file of the new authority. */
static const char *set_new_certificate(void)
{
    struct sf_keypair authority = sf_x509_new_authority(sf_wall_us() / 1000000, 3600);
    struct sf_keypair pair = sf_x509_issue(&authority, "127.0.0.1");
    pause_server();
    cr_assert_eq(sf_http_server_set_certificate(server, pair.chain, pair.key, NULL), SF_OK);
    cr_assert_eq(sf_http_server_set_certificate(server, pair.chain, authority.key, NULL),
                 SF_EINVAL);
    resume_server();
    const char *path = temp_file("ca.crt", pair.trust);
    sf_keypair_free(&authority);
    sf_keypair_free(&pair);
    return path;
}

Test(http_server, changes_its_certificate_while_it_runs)
{
    start_server(true);
    const char *url = textf("https://127.0.0.1:%d/", port);
    cr_assert_eq(http_send(&(struct http_call){url, .insecure = true}).status, 0);
    const char *first = set_new_certificate();
    cr_assert_eq(http_send(&(struct http_call){url, .ca_file = first}).status, 200);
    const char *second = set_new_certificate();
    cr_assert_eq(http_send(&(struct http_call){url, .ca_file = second}).status, 200);

    /* The client keeps a connection for each CA file, so only the copy needs a new handshake. */
    const char *copy = temp_file("ca.crt", file_read(first));
    cr_assert_eq(http_send(&(struct http_call){url, .ca_file = first}).status, 200);
    cr_assert_eq(http_send(&(struct http_call){url, .ca_file = copy}).status, 0);
}

Test(http_server, a_tls_reply_arrives_whether_or_not_the_connection_stays_open)
{
    start_server(true);
    const char *ca_file = set_new_certificate();
    const char *url = textf("https://127.0.0.1:%d/", port);
    const char *const styles[] = {"--http1.1", "--http1.0", "-HConnection: close"};
    for (size_t i = 0; i < SF_COUNT_OF(styles); i++)
        cr_expect_str_eq(
            RUN_OK("curl", "-sS", "--noproxy", "*", "--cacert", ca_file, styles[i], url, url),
            "GET / - 0GET / - 0");
}

Test(http_server, says_that_a_port_is_taken)
{
    start_server(false);
    struct sf_http_server_options options = {textf("127.0.0.1:%d", port), .handle = handle};
    struct sf_http_server *second = NULL;
    struct sf_error err;
    cr_assert_eq(sf_http_server_start(loop, &options, &second, &err), SF_ESYSTEM);
    cr_assert(text_contains(err.message, "already in use; choose another"), "%s", err.message);
}

Test(http_server, reads_addresses_as_go_does)
{
    const char *const good[][2] = {
        {":80", " 80"}, {"localhost:0", "localhost 0"}, {"[::1]:65535", "::1 65535"}};
    struct sf_address address;
    for (size_t i = 0; i < SF_COUNT_OF(good); i++) {
        cr_assert_eq(sf_address_parse(good[i][0], &address, NULL), SF_OK);
        cr_expect_str_eq(textf("%s %d", address.host, address.port), good[i][1]);
    }
    const char *const bad[] = {"",       "80",      "host:", ":65536",      ":-1",
                               "::1:80", "[::1:80", ":http", "http://x:80", textf("%0300d:1", 1)};
    for (size_t i = 0; i < SF_COUNT_OF(bad); i++)
        cr_expect_eq(sf_address_parse(bad[i], &address, NULL), SF_EINVAL, "%s", bad[i]);
}
