/* A hook that does what its parent's spec tells it to.
 *
 *     puppet DIR                    one request on stdin
 *     puppet DIR PORT [CERT KEY]    an HTTP(S) server on loopback
 *
 * It appends each request to DIR/requests as a line. It follows spec.sync, spec.finalize or
 * spec.customize, as the request is, which may have:
 *     reply     the JSON to answer; default {}
 *     raw       a string to answer instead
 *     mirror    answer with one Widget and a status that both hold spec.values
 *     echo      answer with the ConfigMaps it was given, if there are any
 *     flood     answer without end
 *     hang      never answer; a program forks first, and both write their pids to DIR/pids
 *     until     over HTTP, a file that has to exist before it answers
 *     stderr    a line to print
 *     code      the exit status, or the HTTP status (429 comes with Retry-After: 1) */
#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <microhttpd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void append_to(const char *file, const char *bytes, size_t size)
{
    int fd = open(file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
        abort();
    close(fd);
}

static void append_number(const char *file, int number)
{
    char line[16];
    append_to(file, line, (size_t)snprintf(line, sizeof line, "%d\n", number));
}

static bool has(sf_value orders, const char *flag)
{
    return sf_to_bool(sf_member(orders, flag), false);
}

static sf_value spec_in(sf_value request)
{
    sf_value spec = sf_at(request, "/parent/spec");
    return sf_is_set(spec) ? spec : sf_at(request, "/object/spec");
}

static sf_value orders_in(const struct sf_buf *body)
{
    append_to("requests", sf_buf_text(body), body->size);
    sf_value request = sf_parse(body->data, body->size);
    if (!sf_member(request, "finalizing").json)
        return sf_member(spec_in(request), "customize");
    return sf_member(spec_in(request), has(request, "finalizing") ? "finalize" : "sync");
}

static void answer(const struct sf_buf *body, sf_value orders, struct sf_buf *out)
{
    sf_value request = sf_parse(body->data, body->size);
    sf_doc *reply = sf_doc_from(sf_member(orders, "reply"));
    if (has(orders, "mirror")) {
        sf_value values = sf_member(spec_in(request), "values");
        sf_set_value(reply, "/children/-",
                     SF_JSON("{\"apiVersion\":\"test.shardfleet.io/v1\",\"kind\":\"Widget\"}"));
        sf_set_string(reply, "/children/0/metadata/name", "mirror");
        sf_set_value(reply, "/children/0/spec/values", values);
        sf_set_value(reply, "/status/values", values);
    }
    sf_value given = sf_at(request, "/children/ConfigMap.v1");
    if (has(orders, "echo") && sf_count(given)) {
        sf_set_value(reply, "/children", SF_JSON("[]"));
        SF_EACH (child, given)
            sf_set_value(reply, "/children/-", child.value);
    }
    char *raw = sf_to_string(sf_member(orders, "raw"), NULL);
    sf_buf_add_text(out, raw ? raw : sf_doc_value(reply).json);
    free(raw);
    sf_doc_free(reply);
}

static int run_once(void)
{
    struct sf_buf body = {0};
    struct sf_buf out = {0};
    char chunk[4096];
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, stdin)) > 0;)
        sf_buf_add(&body, chunk, size);
    sf_value orders = orders_in(&body);
    if (sf_json_copy_string(sf_member(orders, "stderr"), chunk, sizeof chunk))
        fprintf(stderr, "%s\n", chunk);
    if (has(orders, "hang")) {
        signal(SIGINT, SIG_IGN);
        signal(SIGTERM, SIG_IGN);
        if (fork() >= 0)
            append_number("pids", getpid());
        sleep(600);
    }
    answer(&body, orders, &out);
    fputs(out.data, stdout);
    memset(chunk, ' ', sizeof chunk);
    while (has(orders, "flood") && fwrite(chunk, sizeof chunk, 1, stdout))
        continue;
    int code = (int)sf_to_int(sf_member(orders, "code"), 0);
    sf_buf_free(&body);
    sf_buf_free(&out);
    return code;
}

static ssize_t flood(void *user, uint64_t position, char *bytes, size_t size)
{
    (void)user, (void)position;
    memset(bytes, ' ', size);
    return (ssize_t)size;
}

static enum MHD_Result respond(struct MHD_Connection *connection, const struct sf_buf *body)
{
    if (MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization"))
        append_number("credentials", 1);
    sf_value orders = orders_in(body);
    if (has(orders, "hang"))
        sleep(600);
    char awaited[PATH_MAX];
    while (sf_json_copy_string(sf_member(orders, "until"), awaited, sizeof awaited) &&
           access(awaited, F_OK) != 0)
        usleep(10 * 1000);
    struct sf_buf out = {0};
    answer(body, orders, &out);
    struct MHD_Response *response =
        has(orders, "flood")
            ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 65536, flood, NULL, NULL)
            : MHD_create_response_from_buffer(out.size, out.data, MHD_RESPMEM_MUST_COPY);
    unsigned code = (unsigned)sf_to_int(sf_member(orders, "code"), MHD_HTTP_OK);
    if (code == MHD_HTTP_TOO_MANY_REQUESTS)
        MHD_add_response_header(response, "Retry-After", "1");
    enum MHD_Result queued = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    sf_buf_free(&out);
    return queued;
}

static enum MHD_Result handle(void *user, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state)
{
    (void)user, (void)url, (void)method, (void)version;
    struct sf_buf *body = *state;
    if (!body) {
        *state = SF_NEW(struct sf_buf);
        return MHD_YES;
    }
    if (*upload_size) {
        sf_buf_add(body, upload, *upload_size);
        *upload_size = 0;
        return MHD_YES;
    }
    enum MHD_Result result = respond(connection, body);
    sf_buf_free(body);
    free(body);
    return result;
}

static enum MHD_Result count_connection(void *user, const struct sockaddr *peer, socklen_t size)
{
    (void)user, (void)peer, (void)size;
    append_number("connections", 1);
    return MHD_YES;
}

static int serve(const char *port, const char *certificate_path, const char *key_path)
{
    struct sf_buf certificate = {0};
    struct sf_buf key = {0};
    if (certificate_path) {
        sf_file_read(certificate_path, SIZE_MAX, &certificate, NULL);
        sf_file_read(key_path, SIZE_MAX, &key, NULL);
    }
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    unsigned flags = MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_THREAD_PER_CONNECTION |
                     (certificate_path ? MHD_USE_TLS : 0);
    if (!MHD_start_daemon(flags, 0, count_connection, NULL, handle, NULL, MHD_OPTION_SOCK_ADDR,
                          &address, certificate_path ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END,
                          certificate.data, MHD_OPTION_HTTPS_MEM_KEY, key.data, MHD_OPTION_END))
        abort();
    fputs("listening\n", stderr);
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    if (argc < 2 || chdir(argv[1]) != 0)
        return 2;
    return argc == 2 ? run_once() : serve(argv[2], argv[3], argv[3] ? argv[4] : NULL);
}
