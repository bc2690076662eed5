#include "workspace/backend.h"

#include "base/alloc.h"
#include "base/http_server.h"
#include "base/loop.h"
#include "base/text.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <string.h>

#define USERNAME "shardfleet"

struct sf_backend {
    struct sf_loop *loop;
    struct sf_http_server *server;
    pthread_t thread;
    int port;
    char *token;
    struct sf_buf authorization;

    pthread_mutex_t mutex; /* guards the rest */
    bool lent;
    struct sf_state *state;
    struct sf_buf unsaved;
};

static bool is_authorized(const struct sf_backend *backend, struct sf_http_exchange *exchange)
{
    const char *given = sf_http_header(exchange, "Authorization");
    const struct sf_buf *wanted = &backend->authorization;
    return given && strlen(given) == wanted->size &&
           CRYPTO_memcmp(given, wanted->data, wanted->size) == 0;
}

static void save(struct sf_backend *backend, struct sf_http_exchange *exchange)
{
    struct sf_error err;
    sf_status status = sf_state_save(backend->state, exchange->body, exchange->body_size, &err);
    sf_buf_truncate(&backend->unsaved, 0);
    if (status != SF_OK)
        sf_buf_add(&backend->unsaved, exchange->body, exchange->body_size);
    sf_http_respond_text(exchange, status == SF_OK ? 200 : 409, status == SF_OK ? "" : err.message);
}

static void handle(void *user, struct sf_http_exchange *exchange)
{
    struct sf_backend *backend = user;
    if (!is_authorized(backend, exchange)) {
        sf_http_respond_text(exchange, 401, "this run's password is needed");
        return;
    }
    pthread_mutex_lock(&backend->mutex);
    const struct sf_buf *text = &backend->state->text;
    if (!backend->lent)
        sf_http_respond_text(exchange, 503, "no command is running");
    else if (sf_same(exchange->method, "GET"))
        sf_http_respond(exchange, text->size > 0 ? 200 : 404, "application/json", sf_buf_text(text),
                        text->size);
    else if (sf_same(exchange->method, "POST"))
        save(backend, exchange);
    else
        sf_http_respond_text(exchange, 405, "use GET or POST");
    pthread_mutex_unlock(&backend->mutex);
}

static void *serve(void *loop)
{
    sf_loop_run(loop);
    return NULL;
}

static void stop_loop(void *loop)
{
    sf_loop_stop(loop);
}

static void free_backend(struct sf_backend *backend)
{
    sf_http_server_free(backend->server);
    sf_loop_free(backend->loop);
    pthread_mutex_destroy(&backend->mutex);
    sf_buf_free(&backend->authorization);
    sf_buf_free(&backend->unsaved);
    free(backend->token);
    free(backend);
}

sf_status sf_backend_start(struct sf_state *state, struct sf_backend **started,
                           struct sf_error *err)
{
    struct sf_backend *backend = SF_NEW(struct sf_backend);
    pthread_mutex_init(&backend->mutex, NULL);
    backend->state = state;
    backend->loop = sf_loop_new();
    backend->token = sf_format("%016" PRIx64 "%016" PRIx64, sf_random(), sf_random());
    char *credentials = sf_format(USERNAME ":%s", backend->token);
    sf_buf_add_text(&backend->authorization, "Basic ");
    sf_buf_add_base64(&backend->authorization, credentials, strlen(credentials));
    free(credentials);

    struct sf_http_server_options options = {
        .address = "127.0.0.1:0",
        .max_body_size = SF_STATE_MAX_SIZE,
        .max_connections = 16,
        .handle = handle,
        .user = backend,
    };
    if (sf_http_server_start(backend->loop, &options, &backend->server, err) != SF_OK) {
        free_backend(backend);
        return sf_wrap(err, "serve the state");
    }
    backend->port = sf_http_server_port(backend->server);
    backend->thread = sf_thread_start("state-backend", serve, backend->loop);
    *started = backend;
    return SF_OK;
}

void sf_backend_stop(struct sf_backend *backend)
{
    if (!backend)
        return;
    sf_loop_post(backend->loop, stop_loop, backend->loop);
    pthread_join(backend->thread, NULL);
    free_backend(backend);
}

const char *sf_backend_token(const struct sf_backend *backend)
{
    return backend->token;
}

void sf_backend_configuration(const struct sf_backend *backend, struct sf_buf *out)
{
    sf_buf_printf(out,
                  "terraform {\n"
                  "  backend \"http\" {\n"
                  "    address  = \"http://127.0.0.1:%d/state\"\n"
                  "    username = \"" USERNAME "\"\n"
                  "    password = \"%s\"\n"
                  "  }\n"
                  "}\n",
                  backend->port, backend->token);
}

static void set_lent(struct sf_backend *backend, bool lent)
{
    if (!backend)
        return;
    pthread_mutex_lock(&backend->mutex);
    backend->lent = lent;
    pthread_mutex_unlock(&backend->mutex);
}

void sf_backend_lend(struct sf_backend *backend)
{
    set_lent(backend, true);
}

void sf_backend_reclaim(struct sf_backend *backend)
{
    set_lent(backend, false);
}

struct sf_buf *sf_backend_unsaved(struct sf_backend *backend)
{
    return &backend->unsaved;
}
