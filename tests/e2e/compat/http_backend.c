#include "http_backend.h"

#include "base/http_server.h"
#include "base/loop.h"
#include "base/text.h"
#include "support/scratch.h"

#include <string.h>

struct backend {
    struct sf_loop *loop;
    struct sf_http_server *server;
    pthread_t thread;
    const char *state;
};

static void handle(void *user, struct sf_http_exchange *exchange)
{
    struct backend *backend = user;
    if (sf_same(exchange->method, "POST"))
        backend->state = textf("%s", exchange->body);
    sf_http_respond(exchange, *backend->state ? 200 : 404, "application/json", backend->state,
                    strlen(backend->state));
}

static void *serve(void *loop)
{
    sf_loop_run(loop);
    return NULL;
}

static void leave_loop(void *loop)
{
    sf_loop_stop(loop);
}

static void stop(void *user)
{
    struct backend *backend = user;
    sf_loop_post(backend->loop, leave_loop, backend->loop);
    pthread_join(backend->thread, NULL);
    sf_http_server_free(backend->server);
    sf_loop_free(backend->loop);
}

const char *http_backend_start(void)
{
    struct backend *backend = test_alloc(sizeof *backend);
    *backend = (struct backend){.loop = sf_loop_new(), .state = ""};
    struct sf_http_server_options options = {
        .address = textf("127.0.0.1:%d", free_port()), .handle = handle, .user = backend};
    struct sf_error err;
    REQUIRE(sf_http_server_start(backend->loop, &options, &backend->server, &err) == SF_OK);
    backend->thread = sf_thread_start("http-backend", serve, backend->loop);
    test_defer(stop, backend);
    return textf("http://%s/state", options.address);
}
