/* A reconciler's verdicts and small helpers. All of it runs on the worker. */
#include "base/alloc.h"
#include "base/log.h"
#include "controller/run.h"
#include "kube/object.h"

#include <poll.h>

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
    if (sf_run_error(rc)->code == SF_OK)
        sf_fail(sf_run_error(rc), SF_EINVAL, "the reconciler gave no reason");
    return (sf_result){SF_RESULT_RETRY, 0};
}

static const char *keep_message(sf_reconcile *rc, const char *format, va_list args)
{
    return sf_arena_keep(sf_run_arena(rc), sf_vformat(format, args), free);
}

sf_result sf_retry_because(sf_reconcile *rc, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    sf_fail(sf_run_error(rc), SF_EINVAL, "%s", keep_message(rc, format, args));
    va_end(args);
    return sf_retry(rc);
}

sf_result sf_postpone(sf_reconcile *rc, int64_t delay_ms, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    sf_fail(sf_run_error(rc), SF_ETHROTTLED, "%s", keep_message(rc, format, args));
    va_end(args);
    return (sf_result){SF_RESULT_POSTPONED, sf_requeue_after_ms(delay_ms).delay_ms};
}

sf_result sf_terminal(sf_reconcile *rc, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    sf_fail(sf_run_error(rc), SF_EINVAL, "%s", keep_message(rc, format, args));
    va_end(args);
    sf_event(rc, SF_EVENT_WARNING, "ReconcileFailed", "%s", sf_run_error(rc)->message);
    return (sf_result){SF_RESULT_TERMINAL, 0};
}

int64_t sf_grace_ms(const sf_reconcile *rc)
{
    const struct sf_overseer *overseer = &sf_run_context(rc)->overseer;
    return sf_max(0, overseer->safe_until_ms(overseer->user) - sf_now_ms());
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
    return sf_json_string(sf_run_arena(rc), value);
}

const char *sf_bytes(sf_reconcile *rc, sf_value base64, size_t *size)
{
    return sf_arena_keep(sf_run_arena(rc), sf_from_base64(base64, size), free);
}

sf_doc *sf_scratch(sf_reconcile *rc)
{
    return sf_json_doc(sf_run_arena(rc));
}

const char *sf_shard(const sf_reconcile *rc)
{
    return sf_manager_shard_name(sf_run_context(rc)->selector);
}

const char *sf_tenant(const sf_reconcile *rc)
{
    return sf_run_tenant(rc) ? sf_run_tenant(rc) : "";
}

int sf_concurrency(const sf_reconcile *rc)
{
    return sf_run_controller(rc)->options.concurrency;
}

int sf_max_per_tenant(const sf_reconcile *rc)
{
    return sf_run_controller(rc)->options.max_per_tenant;
}

const char *sf_shard_namespace(const sf_reconcile *rc, size_t index)
{
    const struct sf_strings *namespaces = &sf_run_context(rc)->namespaces;
    return index < namespaces->count ? namespaces->items[index] : NULL;
}

const char *sf_own_namespace(const sf_reconcile *rc)
{
    const struct sf_kube *kube = sf_run_context(rc)->kube;
    return kube ? sf_kube_namespace(kube) : "default";
}

struct summons {
    struct sf_worker_request asked;
    char key[SF_KEY_CAPACITY];
};

static void summon(struct sf_worker_request *asked)
{
    const struct sf_run_options *options = sf_run_options(asked->rc);
    options->enqueue(options->user, SF_CONTAINER_OF(asked, struct summons, asked)->key);
    sf_worker_request_finish(asked, SF_OK, NULL);
}

void sf_reconcile_soon(sf_reconcile *rc, const char *namespace_name, const char *name)
{
    struct summons summons = {.asked.start = summon};
    if (sf_run_options(rc)->enqueue && name && sf_make_key(summons.key, namespace_name, name))
        sf_worker_request_run(rc, &summons.asked);
}

const char *const *sf_credential_files(const sf_reconcile *rc)
{
    static const char *const none[] = {NULL};
    const struct sf_kube *kube = sf_run_context(rc)->kube;
    return kube ? sf_kube_credential_files(kube) : none;
}

void sf_log(sf_reconcile *rc, sf_log_level level, const char *format, ...)
{
    if (!sf_log_enabled(level))
        return;
    va_list args;
    va_start(args, format);
    char *message = sf_vformat(format, args);
    va_end(args);
    SF_LOG(level, message, "controller", sf_run_controller(rc)->options.name, "object",
           sf_object_key(sf_run_object(rc)), "dry_run",
           sf_run_context(rc)->stand_in ? "true" : NULL);
    free(message);
}

void sf_event(sf_reconcile *rc, sf_event_type type, const char *reason, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    struct sf_note note = {type, sf_arena_strdup(sf_run_arena(rc), reason ? reason : ""),
                           keep_message(rc, format, args)};
    va_end(args);
    struct sf_draft *draft = sf_run_draft(rc);
    SF_PUSH(draft->notes, draft->note_count, note);
}
