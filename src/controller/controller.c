#include "controller/controller.h"

#include "base/text.h"
#include "controller/dispatch.h"
#include "controller/metrics.h"
#include "controller/pool.h"
#include "controller/recorder.h"
#include "controller/run.h"
#include "controller/source.h"
#include "controller/term.h"
#include "controller/writer.h"
#include "kube/object.h"

/* Objects and Events of one tenant that may wait to be written before it has to wait itself. */
enum {
    MAX_BACKLOG = 1000
};

void sf_controller_open(sf_controller *controller, struct sf_term *term)
{
    const sf_controller_options *options = &controller->options;
    controller->term = term;
    controller->queue = (struct sf_queue){
        .debounce_us = options->debounce_ms * 1000,
        .debounce_max_us = options->debounce_max_ms * 1000,
        .fairness = {.max_running = (size_t)options->max_per_tenant, .max_backlog = MAX_BACKLOG},
    };
    controller->pool = sf_pool_new(options->name, (size_t)options->concurrency);
    controller->recorder = sf_recorder_new(controller);
    controller->metrics = sf_controller_metrics_new(controller);
}

static void free_item(struct sf_item *item)
{
    free(item->futile_applies.hashes);
    free(item);
}

void sf_controller_close(sf_controller *controller)
{
    if (!controller->term)
        return;
    for (struct sf_item *item = controller->items; item; item = item->hh.next)
        sf_writer_drop(item);
    SF_HASH_FREE_ALL(controller->items, free_item);
    sf_controller_metrics_free(controller->metrics);
    sf_recorder_free(controller->recorder);
    sf_pool_free(controller->pool);
    sf_queue_free(&controller->queue);
}

const struct sf_resource *sf_controller_resource(const sf_controller *controller)
{
    return controller->inputs[0]->resource;
}

const sf_object *sf_controller_get(const sf_controller *controller, const char *key)
{
    return sf_informer_get(controller->inputs[0]->source->informer, key);
}

const struct sf_watch *sf_controller_input(const sf_controller *controller, const char *api_version,
                                           const char *resource)
{
    for (size_t i = 0; i < controller->input_count; i++) {
        const sf_watch_options *options = &controller->inputs[i]->options;
        if (sf_same(options->api_version, api_version) && sf_same(options->resource, resource))
            return controller->inputs[i];
    }
    return NULL;
}

bool sf_controller_gate_is_open(const sf_controller *controller, const sf_object *object)
{
    const struct sf_partition *partition = &controller->manager->setup.partition;
    return controller->options.singleton || !partition->gate ||
           partition->gate(partition->user, sf_controller_resource(controller), object);
}

static const char *tenant_of(const sf_controller *controller, const sf_object *object)
{
    const struct sf_partition *partition = &controller->manager->setup.partition;
    const char *tenant = NULL;
    if (partition->tenant && !controller->options.singleton)
        tenant = partition->tenant(partition->user, sf_controller_resource(controller), object);
    return tenant ? tenant : sf_namespace(object);
}

struct sf_item *sf_item_find(const sf_controller *controller, const char *key)
{
    struct sf_item *item;
    HASH_FIND_STR(controller->items, key, item);
    return item;
}

static struct sf_item *item_for(sf_controller *controller, const char *key)
{
    struct sf_item *item = sf_item_find(controller, key);
    if (!item) {
        item = SF_NEW_NAMED(struct sf_item, key, key);
        item->controller = controller;
        sf_job_init(&item->job);
        HASH_ADD_STR(controller->items, key, item);
    }
    return item;
}

void sf_controller_enqueue(sf_controller *controller, const sf_object *object, enum sf_cause cause,
                           int64_t delay_ms)
{
    if (controller->term->role != SF_ROLE_LEADING)
        return;
    struct sf_item *item = item_for(controller, sf_object_key(object));
    if (!sf_controller_gate_is_open(controller, object)) {
        sf_item_gate(item);
        return;
    }
    if (item->gated) {
        /* It has waited already, so the debounce does not delay a handoff. */
        item->gated = false;
        cause = SF_CAUSE_REQUEUE;
        delay_ms = 0;
    }
    if (item->job.state != SF_JOB_READY)
        sf_controller_metrics_added(controller->metrics);
    sf_queue_add(&controller->queue, &item->job, tenant_of(controller, object), cause,
                 delay_ms * 1000, sf_now_us());
    sf_dispatch_soon(controller->manager->dispatcher);
}

bool sf_controller_has_work(const sf_controller *controller)
{
    return controller->runs || controller->write_count || sf_recorder_is_busy(controller->recorder);
}

void sf_item_gate(struct sf_item *item)
{
    item->gated = true;
    sf_queue_remove(&item->controller->queue, &item->job);
}

/* A steady key costs no memory here, only its object in the cache. */
static void free_if_blank(struct sf_item *item)
{
    if (item->job.state != SF_JOB_IDLE || item->write || item->gated || item->failures ||
        item->write_failures || item->futile_edits[0] || item->futile_applies.count)
        return;
    HASH_DEL(item->controller->items, item);
    free_item(item);
}

void sf_item_abandon(struct sf_item *item)
{
    if (item->run)
        sf_run_cancel(item->run, SF_CANCEL_ABANDONED);
    sf_writer_drop(item);
    sf_queue_remove(&item->controller->queue, &item->job);
    item->gated = false;
    item->failures = item->write_failures = 0;
    item->futile_edits[0] = item->futile_edits[1] = 0;
    free(item->futile_applies.hashes);
    item->futile_applies = (struct sf_futile){0};
    sf_item_settle(item);
}

void sf_item_settle(struct sf_item *item)
{
    sf_controller *controller = item->controller;
    sf_manager *manager = controller->manager;
    const struct sf_resource *resource = sf_controller_resource(controller);
    const struct sf_partition *partition = &manager->setup.partition;

    char key[SF_KEY_CAPACITY];
    sf_make_key(key, "", item->key);
    free_if_blank(item);
    sf_dispatch_soon(manager->dispatcher);
    if (partition->settled && !controller->options.singleton &&
        !sf_manager_is_busy(manager, resource, key))
        partition->settled(partition->user, resource, key);
}
