/* A URL is called over a "line": an HTTP client and a private loop, which the worker runs until the
 * answer comes. Lines are pooled, so connections are reused, and they share nothing with the
 * cluster's client or its loop. */
#include "hook/caller.h"

#include "base/clock.h"
#include "base/http_client.h"
#include "base/loop.h"
#include "base/process.h"
#include "base/text.h"
#include "hook/access.h"
#include "hook/reply.h"

#include <string.h>

enum {
    HTTP_OK = 200,
    HTTP_TOO_MANY_REQUESTS = 429,
    MAX_QUOTED_SIZE = 300,
    MAX_LOGGED_LINES = 1000, /* of one call */
    /* From SIGINT to SIGKILL. Unlike a Terraform run, a hook has nothing to save. */
    PATIENCE_MS = 500,
    CREDENTIALS_LIFE_MS = 60 * 1000,
};

struct line {
    struct sf_loop *loop;
    struct sf_http_client *client;
    struct sf_hook_credentials credentials;
    int64_t stale_at_ms; /* when to read those again */
    struct line *next;
};

struct sf_hook_caller {
    const struct sf_hook_target *target;
    pthread_mutex_t lock;
    struct line *idle;
};

struct sf_hook_caller *sf_hook_caller_new(const struct sf_hook_target *target)
{
    struct sf_hook_caller *caller = SF_NEW(struct sf_hook_caller);
    caller->target = target;
    pthread_mutex_init(&caller->lock, NULL);
    return caller;
}

void sf_hook_caller_free(struct sf_hook_caller *caller)
{
    for (struct line *line = caller->idle, *next; line; line = next) {
        next = line->next;
        sf_http_client_free(line->client);
        sf_loop_free(line->loop);
        sf_arena_clear(&line->credentials.arena);
        free(line);
    }
    pthread_mutex_destroy(&caller->lock);
    free(caller);
}

static struct line *take_line(struct sf_hook_caller *caller)
{
    pthread_mutex_lock(&caller->lock);
    struct line *line = caller->idle;
    if (line)
        caller->idle = line->next;
    pthread_mutex_unlock(&caller->lock);
    if (line)
        return line;
    line = SF_NEW(struct line);
    line->loop = sf_loop_new();
    return line;
}

/* Credentials are rotated, so they are read again now and then, and after any failure. */
static sf_status refresh_line(struct line *line, const struct sf_hook_target *target,
                              sf_reconcile *rc, struct sf_error *err)
{
    if (line->client && sf_now_ms() < line->stale_at_ms)
        return SF_OK;
    struct sf_hook_credentials fresh = {0};
    struct sf_hook_credentials *held = &line->credentials;
    sf_status status = sf_hook_credentials_read(rc, &target->access, &fresh, err);
    if (status == SF_OK)
        line->stale_at_ms = sf_now_ms() + CREDENTIALS_LIFE_MS;
    if (status != SF_OK || (line->client && sf_same(fresh.ca_pem, held->ca_pem) &&
                            sf_same(fresh.header, held->header) &&
                            sf_same(fresh.certificate_pem, held->certificate_pem) &&
                            sf_same(fresh.key_pem, held->key_pem))) {
        sf_arena_clear(&fresh.arena);
        return status;
    }
    sf_http_client_free(line->client);
    sf_arena_clear(&held->arena);
    *held = fresh;
    line->client = sf_http_client_new(
        line->loop, &(struct sf_http_client_options){.user_agent = "shardfleet/" SHARDFLEET_VERSION,
                                                     .ca_pem = held->ca_pem});
    return SF_OK;
}

static void return_line(struct sf_hook_caller *caller, struct line *line)
{
    pthread_mutex_lock(&caller->lock);
    LL_PREPEND(caller->idle, line);
    pthread_mutex_unlock(&caller->lock);
}

struct post {
    struct sf_loop *loop;
    struct sf_http_transfer *transfer; /* NULL once it has ended */
    sf_status status;
    struct sf_hook_output *output;
    struct sf_error *err;
};

static sf_status take_response(struct post *post, const struct sf_http_result *result)
{
    if (result->status != SF_OK)
        return sf_fail(post->err, result->status, "%s", result->cause);
    if (result->code == HTTP_OK) {
        sf_buf_add(&post->output->body, result->body, result->body_size);
        return SF_OK;
    }
    bool throttled = result->code == HTTP_TOO_MANY_REQUESTS && result->retry_after_ms > 0;
    post->output->retry_after_ms = result->retry_after_ms;
    return sf_fail(post->err, throttled ? SF_ETHROTTLED : SF_ESERVER, "answered HTTP %d%s%.*s",
                   result->code, result->body_size ? ": " : "", MAX_QUOTED_SIZE, result->body);
}

static void on_response(void *user, const struct sf_http_result *result)
{
    struct post *post = user;
    post->transfer = NULL;
    post->status = take_response(post, result);
    sf_loop_stop(post->loop);
}

static void on_cancelled(struct ev_loop *ev, ev_io *watcher, int events)
{
    (void)ev;
    (void)events;
    sf_loop_stop(watcher->data);
}

static sf_status post_on(struct line *line, const struct sf_hook_target *target, sf_reconcile *rc,
                         const struct sf_buf *request, struct sf_hook_output *output,
                         struct sf_error *err)
{
    const struct sf_hook_credentials *credentials = &line->credentials;
    const char *const headers[] = {"Content-Type: application/json", credentials->header, NULL};
    struct ev_loop *ev = sf_loop_ev(line->loop);
    struct post post = {line->loop, NULL, SF_ECANCELLED, output, err};
    ev_now_update(ev); /* the loop's clock stood still while the line was idle */

    ev_io cancelled = {.data = line->loop};
    ev_io_init(&cancelled, on_cancelled, sf_cancel_fd(rc), EV_READ);
    ev_io_start(ev, &cancelled);
    post.transfer = sf_http_start(
        line->client, &(struct sf_http_fetch){.method = "POST",
                                              .url = target->url,
                                              .headers = headers,
                                              .body = request->data,
                                              .body_size = request->size,
                                              .client_cert_pem = credentials->certificate_pem,
                                              .client_key_pem = credentials->key_pem,
                                              .timeout_ms = target->timeout_ms,
                                              .max_reply_size = SF_HOOK_MAX_REPLY_SIZE,
                                              .done = on_response,
                                              .user = &post});
    sf_loop_run(line->loop);
    sf_http_cancel(post.transfer);
    ev_io_stop(ev, &cancelled);
    return post.status;
}

static sf_status call_url(struct sf_hook_caller *caller, sf_reconcile *rc,
                          const struct sf_buf *request, struct sf_hook_output *output,
                          struct sf_error *err)
{
    struct line *line = take_line(caller);
    sf_status status = refresh_line(line, caller->target, rc, err);
    if (status == SF_OK)
        status = post_on(line, caller->target, rc, request, output, err);
    if (status != SF_OK)
        line->stale_at_ms = 0;
    return_line(caller, line);
    return status;
}

struct program_run {
    sf_reconcile *rc;
    size_t stderr_lines;
};

static void log_stderr(const char *line, void *user)
{
    struct program_run *run = user;
    if (run->stderr_lines < MAX_LOGGED_LINES)
        sf_log(run->rc, SF_LOG_INFO, "hook: %s", line);
    else if (run->stderr_lines == MAX_LOGGED_LINES)
        sf_log(run->rc, SF_LOG_WARN, "hook: over %d lines on stderr; the rest are not logged",
               MAX_LOGGED_LINES);
    run->stderr_lines++;
}

static int64_t grace_ms(void *user)
{
    const struct program_run *run = user;
    return sf_grace_ms(run->rc);
}

static const char *last_line(char *text)
{
    size_t size = strlen(text);
    while (size && strchr(" \t\r\n", text[size - 1]))
        text[--size] = '\0';
    const char *newline = strrchr(text, '\n');
    return newline ? newline + 1 : text;
}

static sf_status call_program(const struct sf_hook_target *target, sf_reconcile *rc,
                              const struct sf_buf *request, struct sf_hook_output *output,
                              struct sf_error *err)
{
    struct sf_process process = {.argv = target->argv,
                                 .directory = target->directory,
                                 .input = request->data,
                                 .input_size = request->size,
                                 .output = &output->body,
                                 .max_output = SF_HOOK_MAX_REPLY_SIZE,
                                 .on_stderr = log_stderr,
                                 .timeout_ms = target->timeout_ms,
                                 .cancel_fd = sf_cancel_fd(rc),
                                 .patience_ms = PATIENCE_MS,
                                 .grace_ms = grace_ms,
                                 .user = &(struct program_run){rc}};
    struct sf_process_result result = {0};
    sf_status status = sf_process_run(&process, &result, err);
    const char *complaint = last_line(result.stderr_tail);
    if (status == SF_ESERVER && *complaint)
        return sf_fail(err, status, "%s: %.*s", err->message, MAX_QUOTED_SIZE, complaint);
    return status;
}

sf_status sf_hook_call(struct sf_hook_caller *caller, sf_reconcile *rc,
                       const struct sf_buf *request, struct sf_hook_output *output,
                       struct sf_error *err)
{
    const struct sf_hook_target *target = caller->target;
    sf_status status = SF_ECANCELLED;
    if (!sf_cancelled(rc))
        status = target->url ? call_url(caller, rc, request, output, err)
                             : call_program(target, rc, request, output, err);
    switch (status) {
    case SF_ECANCELLED:
        return sf_fail(err, status, "cancelled");
    case SF_ETIMEOUT:
        return sf_fail(err, status, "timed out after %s",
                       sf_duration_text(target->timeout_ms).text);
    case SF_ETOOLARGE:
        return sf_fail(err, status, "the reply is too large; the limit is %d MiB",
                       SF_HOOK_MAX_REPLY_SIZE >> 20);
    default:
        return status;
    }
}
