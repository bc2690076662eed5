#include "controller/source.h"

#include "base/log.h"
#include "base/text.h"
#include "controller/term.h"
#include "controller/trigger.h"

/* The first watch follows the first list at once, so a refusal this soon is part of start-up. */
enum {
    START_UP_MS = 2000
};

struct sf_confirmation {
    sf_manager *manager;
    size_t waiting;
    struct sf_timer opening; /* counts as one more to wait for, so that none also calls back */
    sf_callback confirmed;
    void *user;
    struct sf_confirmation *prev, *next;
};

static const char *selector_of(const struct sf_watch *input)
{
    if (input->relation == SF_RELATION_WATCHES)
        return sf_selector_text(input->selector);
    const sf_controller *controller = input->controller;
    return controller->options.singleton ? ""
                                         : sf_selector_text(controller->manager->setup.selector);
}

void sf_source_attach(struct sf_watch *input)
{
    sf_manager *manager = input->controller->manager;
    const char *selector = selector_of(input);
    struct sf_source *source = manager->sources;
    while (source && !(source->resource == input->resource && sf_same(source->selector, selector)))
        source = source->next;
    if (!source) {
        source = SF_NEW(struct sf_source);
        *source = (struct sf_source){.manager = manager,
                                     .resource = input->resource,
                                     .selector = selector,
                                     .synced_at_ms = SF_NEVER};
        LL_APPEND(manager->sources, source);
    }
    source->main |= input->relation == SF_RELATION_FOR && !input->controller->options.singleton;
    source->owned |= input->relation == SF_RELATION_OWNS;
    SF_PUSH(source->inputs, source->input_count, input);
    input->source = source;
    input->references.namespaced = input->resource->namespaced;
}

static void on_changed(void *user, const struct sf_change *change)
{
    struct sf_source *source = user;
    const struct sf_partition *partition = &source->manager->setup.partition;
    if (source->main && partition->changed)
        partition->changed(partition->user, source->resource, change);
    for (size_t i = 0; i < source->input_count; i++)
        sf_trigger(source->inputs[i], change);
}

static void on_synced(void *user)
{
    struct sf_source *source = user;
    if (source->synced_at_ms != SF_NEVER)
        return;
    source->synced_at_ms = sf_now_ms();
    SF_INFO("cache synced", "resource", source->resource->plural, "selector",
            *source->selector ? source->selector : NULL, "objects",
            sf_decimal((int64_t)sf_informer_count(source->informer)).text);
    if (sf_sources_have_synced(source->manager)) {
        for (struct sf_term *term = source->manager->terms; term; term = term->next)
            sf_term_caches_synced(term);
    }
}

static void on_failed(void *user, const struct sf_error *err)
{
    struct sf_source *source = user;
    bool refused = err->code == SF_EFORBIDDEN || err->code == SF_EUNAUTHORIZED;
    if (refused && sf_now_ms() < source->synced_at_ms + START_UP_MS)
        sf_manager_stop(source->manager, err);
    else
        SF_WARN("watch interrupted; trying again", "resource", source->resource->plural, "error",
                err->message);
}

bool sf_sources_start(sf_manager *manager)
{
    if (!manager->sources || manager->sources->informer)
        return false;
    for (struct sf_source *source = manager->sources; source; source = source->next) {
        struct sf_strings namespaces = manager->setup.namespaces;
        struct sf_informer_options options = {
            .resource = source->resource,
            .namespaces = namespaces.items,
            .namespace_count = source->resource->namespaced ? namespaces.count : 0,
            .label_selector = source->selector,
            .index_by_owner = source->owned,
            .changed = on_changed,
            .synced = on_synced,
            .failed = on_failed,
            .user = source,
        };
        source->informer = sf_informer_start(manager->setup.kube, &options);
    }
    return true;
}

bool sf_sources_have_synced(const sf_manager *manager)
{
    const struct sf_source *source = manager->sources;
    while (source && source->synced_at_ms != SF_NEVER)
        source = source->next;
    return !source;
}

void sf_sources_offer(sf_manager *manager, const struct sf_resource *resource,
                      const sf_object *object)
{
    for (struct sf_source *source = manager->sources; source; source = source->next) {
        if (source->resource == resource)
            sf_informer_offer(source->informer, object);
    }
}

static void free_confirmation(struct sf_confirmation *confirmation)
{
    DL_DELETE(confirmation->manager->confirmations, confirmation);
    sf_timer_stop(&confirmation->opening);
    free(confirmation);
}

void sf_sources_free(sf_manager *manager)
{
    while (manager->sources) {
        struct sf_source *source = manager->sources;
        manager->sources = source->next;
        sf_informer_free(source->informer);
        free(source->inputs);
        free(source);
    }
    struct sf_confirmation *confirmation, *after;
    DL_FOREACH_SAFE (manager->confirmations, confirmation, after)
        free_confirmation(confirmation);
}

static void on_one_confirmed(void *user)
{
    struct sf_confirmation *confirmation = user;
    if (--confirmation->waiting > 0)
        return;
    if (confirmation->confirmed)
        confirmation->confirmed(confirmation->user);
    free_confirmation(confirmation);
}

struct sf_confirmation *sf_confirmation_new(sf_manager *manager, sf_callback confirmed, void *user)
{
    struct sf_confirmation *confirmation = SF_NEW(struct sf_confirmation);
    *confirmation = (struct sf_confirmation){
        .manager = manager, .waiting = 1, .confirmed = confirmed, .user = user};
    sf_timer_init(&confirmation->opening, manager->loop, on_one_confirmed, confirmation);
    sf_timer_after(&confirmation->opening, 0);
    DL_APPEND(manager->confirmations, confirmation);
    return confirmation;
}

void sf_confirmation_add(struct sf_confirmation *confirmation, struct sf_source *source)
{
    confirmation->waiting++;
    sf_informer_confirm(source->informer, on_one_confirmed, confirmation);
}

void sf_confirmation_cancel(struct sf_confirmation *confirmation)
{
    if (confirmation)
        confirmation->confirmed = NULL;
}
