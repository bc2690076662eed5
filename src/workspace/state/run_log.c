#include "workspace/state/run_log.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "workspace/deadline.h"
#include "workspace/state/store.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

enum {
    MAX_LINE = 4096,
    ROOM_FOR_NOTE = 100,
    FIRST_PAUSE_MS = 1000, /* between writes; a run that is shorter causes only one */
    MAX_PAUSE_MS = 10 * 1000,
    WRITES_PER_PAUSE = 5,
    LAST_TRIES = 3,
    CLOSING_MS = 5000,
};

struct sf_run_log {
    atomic_int users;
    sem_t closed, written; /* each is posted once */

    pthread_mutex_t mutex;
    struct sf_buf text, plan;
    size_t dropped;
    bool has_news;

    /* Set before the task starts. */
    struct sf_arena arena;
    const char *name; /* NULL if there is no task */
    struct sf_secrets secrets;
    const sf_object *secret; /* the task's; as last written */
};

static const char *secret_name(struct sf_arena *arena, const char *workspace, const char *run_id)
{
    return sf_arena_format(arena, SF_STATE_PREFIX "-run-%s.%s", run_id, workspace);
}

struct sf_run_log *sf_run_log_new(void)
{
    struct sf_run_log *log = SF_NEW(struct sf_run_log);
    atomic_init(&log->users, 1);
    sem_init(&log->closed, 0, 0);
    sem_init(&log->written, 0, 0);
    pthread_mutex_init(&log->mutex, NULL);
    return log;
}

static void let_go(struct sf_run_log *log)
{
    if (atomic_fetch_sub(&log->users, 1) > 1)
        return;
    sem_destroy(&log->closed);
    sem_destroy(&log->written);
    pthread_mutex_destroy(&log->mutex);
    sf_buf_free(&log->text);
    sf_buf_free(&log->plan);
    sf_arena_clear(&log->arena);
    free(log);
}

/* ---- The text ---- */

/* A quarter at a time, so that a flood of lines is not copied once for each. */
static void drop_oldest_lines(struct sf_run_log *log)
{
    struct sf_buf *text = &log->text;
    const char *kept = strchr(text->data + SF_MAX_LOG_SIZE / 4, '\n') + 1;
    size_t size = (size_t)(kept - text->data);
    memmove(text->data, kept, text->size - size);
    sf_buf_truncate(text, text->size - size);
    log->dropped += size;
}

void sf_run_log_add(struct sf_run_log *log, const char *line)
{
    pthread_mutex_lock(&log->mutex);
    sf_buf_printf(&log->text, "%s %.*s%s\n", sf_timestamp(sf_wall_us()).text, MAX_LINE, line,
                  strlen(line) > MAX_LINE ? " [cut]" : "");
    if (log->text.size > SF_MAX_LOG_SIZE)
        drop_oldest_lines(log);
    log->has_news = true;
    pthread_mutex_unlock(&log->mutex);
}

void sf_run_log_set_plan(struct sf_run_log *log, const char *text)
{
    size_t size = strlen(text);
    size_t kept = size > SF_MAX_PLAN_SIZE ? SF_MAX_PLAN_SIZE - ROOM_FOR_NOTE : size;
    pthread_mutex_lock(&log->mutex);
    sf_buf_truncate(&log->plan, 0);
    sf_buf_add(&log->plan, text, kept);
    if (kept < size)
        sf_buf_printf(&log->plan, "\n[%zu more bytes of this plan are left out]\n", size - kept);
    log->has_news = true;
    pthread_mutex_unlock(&log->mutex);
}

/* ---- Writing ---- */

static bool await(sem_t *signal, int64_t most_ms)
{
    struct timespec until = sf_deadline_after_ms(CLOCK_REALTIME, most_ms);
    return sem_timedwait(signal, &until) == 0;
}

/* NULL if there is nothing new to write. */
static sf_doc *take_news(struct sf_run_log *log, bool is_behind)
{
    pthread_mutex_lock(&log->mutex);
    sf_doc *data = log->has_news || is_behind ? sf_doc_new() : NULL;
    if (data) {
        char *dropped = sf_format("%zu", log->dropped);
        sf_set_base64(data, "/log", sf_buf_text(&log->text), log->text.size);
        sf_set_base64(data, "/dropped", dropped, strlen(dropped));
        sf_set_base64(data, "/plan", sf_buf_text(&log->plan), log->plan.size);
        free(dropped);
    }
    log->has_news = false;
    pthread_mutex_unlock(&log->mutex);
    return data;
}

/* After a failure the Secret is read again, since that write may have landed all the same. */
static sf_status write_news(struct sf_run_log *log, bool has_failed, struct sf_error *err)
{
    sf_doc *data = take_news(log, has_failed);
    if (!data)
        return SF_OK;
    struct sf_secret_write write = {log->name, "run", log->secret, sf_doc_value(data)};
    sf_status status = SF_OK;
    if (has_failed)
        status = sf_secret_get(&log->secrets, log->name, &write.current, err);
    log->secret = NULL;
    if (status == SF_OK)
        status = sf_secret_write(&log->secrets, &write, &log->secret, err);
    if (write.current)
        sf_release(log->secrets.rc, write.current);
    sf_doc_free(data);
    return status;
}

static bool keep_stored(sf_reconcile *rc, void *user)
{
    struct sf_run_log *log = user;
    log->secrets.rc = rc;
    struct sf_error err;
    sf_status status = SF_OK;
    for (unsigned looks = 0; !await(
             &log->closed, sf_backoff_ms(FIRST_PAUSE_MS, MAX_PAUSE_MS, looks / WRITES_PER_PAUSE));
         looks++)
        status = write_news(log, status != SF_OK, &err);
    int tries = sf_cancelled(rc) ? 1 : LAST_TRIES;
    do
        status = write_news(log, status != SF_OK, &err);
    while (status != SF_OK && status != SF_ETIMEOUT && --tries > 0);
    if (status != SF_OK)
        sf_log(rc, SF_LOG_WARN, "the run's log is not stored whole: %s", err.message);
    sem_post(&log->written);
    let_go(log);
    return true;
}

void sf_run_log_store(struct sf_run_log *log, sf_controller *controller,
                      const struct sf_workspace_spec *spec, const char *run_id)
{
    log->name = secret_name(&log->arena, spec->state_name, run_id);
    log->secrets =
        (struct sf_secrets){NULL, sf_arena_strdup(&log->arena, spec->state_namespace),
                            sf_arena_strdup(&log->arena, spec->state_name), .final_save = true};
    atomic_fetch_add(&log->users, 1);
    sf_start_background_task(controller, spec->namespace_name, spec->name, keep_stored, log);
}

void sf_run_log_close(struct sf_run_log *log, sf_reconcile *rc)
{
    sem_post(&log->closed);
    /* So that whoever sees the run end finds its log whole. */
    if (log->name && !sf_cancelled(rc))
        await(&log->written, sf_min(CLOSING_MS, sf_grace_ms(rc) / 2));
    let_go(log);
}

/* ---- Reading and deleting ---- */

static const char *text_at(struct sf_arena *arena, const sf_object *secret, const char *key)
{
    struct sf_buf text = {0};
    sf_secret_read(secret, key, &text);
    return sf_arena_keep(arena, sf_buf_take(&text), free);
}

sf_status sf_run_log_read(const struct sf_secrets *secrets, const char *run_id,
                          struct sf_arena *arena, struct sf_stored_log *stored,
                          struct sf_error *err)
{
    const sf_object *secret;
    sf_status status =
        sf_secret_get(secrets, secret_name(arena, secrets->workspace, run_id), &secret, err);
    *stored = (struct sf_stored_log){secret != NULL, text_at(arena, secret, "log"),
                                     strtoull(text_at(arena, secret, "dropped"), NULL, 10),
                                     text_at(arena, secret, "plan")};
    if (secret)
        sf_release(secrets->rc, secret);
    return status;
}

void sf_run_log_delete(const struct sf_secrets *secrets, const char *run_id)
{
    struct sf_arena arena = {0};
    sf_request request = {.size = sizeof request,
                          .verb = SF_DELETE,
                          .api_version = "v1",
                          .resource = "secrets",
                          .namespace_name = secrets->namespace_name,
                          .name = secret_name(&arena, secrets->workspace, run_id)};
    sf_call(secrets->rc, &request, NULL);
    sf_arena_clear(&arena);
}
