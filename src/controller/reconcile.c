/* A reconciler's verdicts, cancellation and small helpers. All of it runs on the worker. */
#include "base/log.h"
#include "controller/run.h"
#include "controller/source.h"
#include "controller/term.h"
#include "kube/object.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LONGEST_DELAY_MS (INT64_C(1) << 42) /* over a century, and still safe in microseconds */

sf_result sf_done(void)
{
    return (sf_result){SF_RESULT_DONE, 0};
}

sf_result sf_requeue_after_ms(int64_t delay_ms)
{
    return (sf_result){SF_RESULT_REQUEUE_AFTER, sf_max(0, sf_min(delay_ms, LONGEST_DELAY_MS))};
}

sf_result sf_requeue(void)
{
    return (sf_result){SF_RESULT_REQUEUE, 0};
}

sf_result sf_retry(sf_reconcile *rc)
{
    if (rc->error.code == SF_OK)
        sf_fail(&rc->error, SF_EINVAL, "the reconciler gave no reason");
    return (sf_result){SF_RESULT_RETRY, 0};
}

static const char *keep_message(sf_reconcile *rc, const char *format, va_list args)
{
    return sf_arena_keep(&rc->arena, sf_vformat(format, args), free);
}

sf_result sf_retry_because(sf_reconcile *rc, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    sf_fail(&rc->error, SF_EINVAL, "%s", keep_message(rc, format, args));
    va_end(args);
    return sf_retry(rc);
}

sf_result sf_terminal(sf_reconcile *rc, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    sf_fail(&rc->error, SF_EINVAL, "%s", keep_message(rc, format, args));
    va_end(args);
    sf_event(rc, SF_EVENT_WARNING, "ReconcileFailed", "%s", rc->error.message);
    return (sf_result){SF_RESULT_TERMINAL, 0};
}

const char *sf_last_error(const sf_reconcile *rc)
{
    return rc->error.message;
}

bool sf_cancelled(const sf_reconcile *rc)
{
    /* The clock is asked too: a process that was frozen may get here before its loop has run. */
    const struct sf_elector *elector = rc->controller->term->elector;
    return atomic_load(&rc->cancel) != SF_CANCEL_NONE || (elector && !sf_elector_in_term(elector));
}

int sf_cancel_fd(sf_reconcile *rc)
{
    int fd = atomic_load(&rc->cancel_fd);
    if (fd >= 0)
        return fd;
    int made = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (made < 0) {
        SF_ERROR("cannot make work cancellable; raise the limit on open files", "error",
                 strerror(errno));
        abort();
    }
    if (!atomic_compare_exchange_strong(&rc->cancel_fd, &fd, made)) {
        close(made);
        return fd;
    }
    if (sf_cancelled(rc))
        eventfd_write(made, 1);
    return made;
}

int64_t sf_grace_ms(const sf_reconcile *rc)
{
    return sf_max(0, sf_term_safe_until_ms(rc->controller->term) - sf_now_ms());
}

bool sf_sleep_ms(sf_reconcile *rc, int64_t duration_ms)
{
    int64_t end_us = sf_now_us() + sf_min(duration_ms, LONGEST_DELAY_MS) * 1000;
    for (int64_t left_us; (left_us = end_us - sf_now_us()) > 0 && !sf_cancelled(rc);) {
        struct pollfd cancelled = {.fd = sf_cancel_fd(rc), .events = POLLIN};
        ppoll(&cancelled, 1, &(struct timespec){left_us / 1000000, left_us % 1000000 * 1000}, NULL);
    }
    return !sf_cancelled(rc);
}

const char *sf_text(sf_reconcile *rc, sf_value value)
{
    return sf_json_string(&rc->arena, value);
}

sf_doc *sf_scratch(sf_reconcile *rc)
{
    return sf_json_doc(&rc->arena);
}

const char *sf_shard(const sf_reconcile *rc)
{
    return sf_manager_shard_name(rc->controller->manager->setup.selector);
}

void sf_log(sf_reconcile *rc, sf_log_level level, const char *format, ...)
{
    if (!sf_log_enabled(level))
        return;
    va_list args;
    va_start(args, format);
    char *message = sf_vformat(format, args);
    va_end(args);
    SF_LOG(level, message, "controller", rc->controller->options.name, "object",
           sf_object_key(rc->object));
    free(message);
}

void sf_event(sf_reconcile *rc, sf_event_type type, const char *reason, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    struct sf_note note = {type, sf_arena_strdup(&rc->arena, reason ? reason : ""),
                           keep_message(rc, format, args)};
    va_end(args);
    SF_PUSH(rc->notes, rc->note_count, note);
}

const sf_object *sf_cached(sf_reconcile *rc, const char *api_version, const char *resource,
                           const char *namespace_name, const char *name)
{
    const sf_controller *controller = rc->controller;
    const struct sf_watch *first = sf_controller_input(controller, api_version, resource);
    if (!namespace_name)
        namespace_name = sf_namespace(rc->object);
    char key[SF_KEY_CAPACITY];
    if (!first || !name ||
        !sf_make_key(key, first->resource->namespaced ? namespace_name : "", name))
        return NULL;
    /* One resource can be both owned and watched, in two caches with different selectors. */
    const sf_object *object = NULL;
    for (size_t i = 0; !object && i < controller->input_count; i++) {
        if (controller->inputs[i]->resource == first->resource)
            object = sf_informer_get(controller->inputs[i]->source->informer, key);
    }
    return sf_run_keep(rc, object);
}
