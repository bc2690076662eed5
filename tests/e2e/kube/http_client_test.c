#include "session.h"

#include "base/http_client.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/stat.h>

E2E_SUITE(http_client);

enum {
    MAX_FD = 256
};

struct outcome {
    bool done;
    struct sf_http_result result;
};

static void keep_outcome(void *user, const struct sf_http_result *result)
{
    *(struct outcome *)user = (struct outcome){true, *result};
}

static void free_client(void *client)
{
    sf_http_client_free(client);
}

/* From a new client, whose connection stays open. The result's strings are dead. */
static struct sf_http_result fetch(struct sf_http_fetch request)
{
    struct session *session = session_open(NULL);
    struct sf_http_client *client = sf_http_client_new(
        session->loop,
        &(struct sf_http_client_options){.ca_pem = file_read(cluster_file("ca.crt"))});
    test_defer(free_client, client);
    struct outcome outcome = {0};
    request.done = keep_outcome;
    request.user = &outcome;
    sf_http_start(client, &request);
    RUN_UNTIL(session, outcome.done);
    return outcome.result;
}

Test(http_client, bounds_a_reply)
{
    const char *url = textf("%s/livez/ping", cluster_url());
    const char *const *headers = ARGV(textf("Authorization: Bearer %s", cluster_admin_token()));
    struct sf_http_result result =
        fetch((struct sf_http_fetch){"GET", url, headers, .max_reply_size = 2});
    REQUIRE(result.status == SF_OK && result.code == 200 && result.body_size == strlen("ok"));
    REQUIRE(fetch((struct sf_http_fetch){"GET", url, headers, .max_reply_size = 1}).status ==
            SF_ETOOLARGE);
}

Test(http_client, speaks_only_http)
{
    const char *url = textf("file://%s", temp_file("secret", "text"));
    struct sf_http_result result = fetch((struct sf_http_fetch){"GET", url});
    REQUIRE(result.status != SF_OK && result.body_size == 0);
}

static int count_protected_sockets(void)
{
    int count = 0;
    struct stat status;
    for (int fd = 0; fd < MAX_FD; fd++) {
        if (fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode))
            count += (fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0;
    }
    return count;
}

Test(http_client, leaves_no_connection_to_a_subprocess)
{
    int before = count_protected_sockets();
    REQUIRE(fetch((struct sf_http_fetch){"GET", textf("%s/version", cluster_url())}).code == 200);
    REQUIRE(count_protected_sockets() == before + 1);
}

static int socket_option(int fd, int level, int name)
{
    int value = 0;
    getsockopt(fd, level, name, &value, &(socklen_t){sizeof value});
    return value;
}

Test(http_client, finds_a_dead_peer_in_thirty_seconds)
{
    REQUIRE(fetch((struct sf_http_fetch){"GET", textf("%s/version", cluster_url())}).code == 200);
    int fd = 0;
    while (!socket_option(fd, SOL_SOCKET, SO_KEEPALIVE))
        REQUIRE(++fd < MAX_FD);
    int probing_s =
        socket_option(fd, IPPROTO_TCP, TCP_KEEPCNT) * socket_option(fd, IPPROTO_TCP, TCP_KEEPINTVL);
    REQUIRE(socket_option(fd, IPPROTO_TCP, TCP_KEEPIDLE) + probing_s == 30);
}

Test(http_client, names_a_libcurl_that_cannot_take_certificates)
{
    struct proc *proc = proc_start(&(struct proc_options){
        .argv = ARGV(binary_path("tests/probe_on_gnutls"), "--namespace", test_namespace()),
        .any_exit = true});
    EVENTUALLY(proc_logged(proc, "GnuTLS"));
    REQUIRE(!proc_logged(proc, "certificate-authority"));
}
