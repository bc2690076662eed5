#include "controller/item.h"

#include "base/clock.h"
#include "base/log.h"

enum {
    MAX_BACKOFF_MS = 1000 * 1000
};

struct sf_item *sf_item_find(struct sf_item *table, const char *key)
{
    struct sf_item *item;
    HASH_FIND_STR(table, key, item);
    return item;
}

struct sf_item *sf_item_for(struct sf_item **table, const char *key)
{
    struct sf_item *item = sf_item_find(*table, key);
    if (!item) {
        item = SF_NEW_NAMED(struct sf_item, key, key);
        sf_job_init(&item->job);
        HASH_ADD_STR(*table, key, item);
    }
    return item;
}

static void free_item(struct sf_item *item)
{
    free(item->setback);
    free(item->futile_applies.hashes);
    free(item);
}

void sf_item_free_if_blank(struct sf_item **table, struct sf_item *item)
{
    if (item->job.state != SF_JOB_IDLE || item->gated || item->failures ||
        item->futile_applies.count)
        return;
    HASH_DEL(*table, item);
    free_item(item);
}

static void forgive(struct sf_item *item)
{
    item->failures = 0;
    free(item->setback);
    item->setback = NULL;
}

void sf_item_forget(struct sf_item **table, struct sf_item *item, struct sf_queue *queue)
{
    sf_queue_remove(queue, &item->job);
    item->gated = item->is_newcomer = false;
    forgive(item);
    free(item->futile_applies.hashes);
    item->futile_applies = (struct sf_futile){0};
    sf_item_free_if_blank(table, item);
}

void sf_items_free(struct sf_item **table)
{
    SF_HASH_FREE_ALL(*table, free_item);
}

void sf_item_set_back(struct sf_item *item, unsigned failures, int64_t delay_ms, const char *error)
{
    free(item->setback);
    item->setback = SF_NEW_NAMED(struct sf_setback, error, error);
    item->setback->failures = failures;
    item->setback->retry_ms = sf_now_ms() + delay_ms;
}

static int64_t back_off(struct sf_item *item, const char *error)
{
    int64_t delay_ms = sf_backoff_ms(sf_run_controller(item->rc)->options.first_retry_ms,
                                     MAX_BACKOFF_MS, item->failures++);
    sf_item_set_back(item, item->failures, delay_ms, error);
    return delay_ms;
}

static void log_failure(const struct sf_item *item, int64_t retry_ms)
{
    const sf_controller_options *options = &sf_run_controller(item->rc)->options;
    bool timed_out = sf_run_cancellation(item->rc) == SF_CANCEL_TIMEOUT;
    SF_ERROR("reconcile failed", "controller", options->name, "object", item->key, "error",
             sf_last_error(item->rc), "timeout",
             timed_out ? sf_duration_text(options->timeout_ms).text : NULL, "retry_in",
             retry_ms < SF_NEVER ? sf_duration_text(retry_ms).text : "never");
}

int64_t sf_item_weigh_result(struct sf_item *item, sf_result result)
{
    enum sf_result_kind kind = (enum sf_result_kind)result.verdict;
    if (kind == SF_RESULT_REQUEUE)
        return back_off(item, "");
    if (kind == SF_RESULT_RETRY) {
        int64_t delay_ms = back_off(item, sf_last_error(item->rc));
        log_failure(item, delay_ms);
        return delay_ms;
    }
    forgive(item);
    if (kind == SF_RESULT_POSTPONED)
        sf_item_set_back(item, 0, result.delay_ms, sf_last_error(item->rc));
    if (kind == SF_RESULT_TERMINAL)
        log_failure(item, SF_NEVER);
    return kind == SF_RESULT_REQUEUE_AFTER || kind == SF_RESULT_POSTPONED ? result.delay_ms
                                                                          : SF_NEVER;
}
