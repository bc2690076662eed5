#include "controller/partition.h"

#include "controller/source.h"
#include "controller/term.h"

/* The next sharded controller that is for `main`, starting from `*index`; NULL past the last. */
static sf_controller *next_for(const sf_manager *manager, const struct sf_resource *main,
                               size_t *index)
{
    while (manager->shard && *index < manager->controller_count) {
        sf_controller *controller = manager->controllers[(*index)++];
        if (controller->term == manager->shard && sf_controller_resource(controller) == main)
            return controller;
    }
    return NULL;
}

static bool is_owned_by(const struct sf_source *source, const struct sf_resource *main)
{
    for (size_t i = 0; i < source->input_count; i++) {
        const struct sf_watch *input = source->inputs[i];
        if (input->relation == SF_RELATION_OWNS && !input->controller->options.singleton &&
            sf_controller_resource(input->controller) == main)
            return true;
    }
    return false;
}

const struct sf_resource *sf_manager_main_resource(const sf_manager *manager, size_t index)
{
    for (const struct sf_source *source = manager->sources; source; source = source->next) {
        if (source->main && index-- == 0)
            return source->resource;
    }
    return NULL;
}

const struct sf_resource *sf_manager_owned_resource(const sf_manager *manager,
                                                    const struct sf_resource *main, size_t index)
{
    for (const struct sf_source *source = manager->sources; source; source = source->next) {
        if (is_owned_by(source, main) && index-- == 0)
            return source->resource;
    }
    return NULL;
}

struct sf_informer *sf_manager_cache(const sf_manager *manager, const struct sf_resource *main)
{
    const sf_controller *controller = next_for(manager, main, &(size_t){0});
    return controller ? controller->inputs[0]->source->informer : NULL;
}

bool sf_manager_in_term(const sf_manager *manager)
{
    return manager->shard && sf_term_is_valid(manager->shard);
}

bool sf_manager_is_busy(const sf_manager *manager, const struct sf_resource *main, const char *key)
{
    const sf_controller *controller;
    for (size_t i = 0; (controller = next_for(manager, main, &i));) {
        const struct sf_item *item = sf_item_find(controller, key);
        if (item && (item->run || item->write))
            return true;
    }
    return false;
}

static void recheck_item(struct sf_item *item)
{
    if (!item || !item->gated)
        return;
    const sf_object *object = sf_controller_get(item->controller, item->key);
    if (object)
        sf_controller_enqueue(item->controller, object, SF_CAUSE_REQUEUE, 0);
    sf_object_unref(object);
}

void sf_manager_recheck(sf_manager *manager, const struct sf_resource *main, const char *key)
{
    /* A gate that has closed needs nothing here: it is asked again before each start. */
    const sf_controller *controller;
    for (size_t i = 0; (controller = next_for(manager, main, &i));) {
        if (key) {
            recheck_item(sf_item_find(controller, key));
            continue;
        }
        for (struct sf_item *item = controller->items; item; item = item->hh.next)
            recheck_item(item);
    }
}

void sf_manager_confirm_children(sf_manager *manager, const struct sf_resource *main,
                                 void (*confirmed)(void *user), void *user)
{
    struct sf_confirmation *confirmation = sf_confirmation_new(manager, confirmed, user);
    for (struct sf_source *source = manager->sources; source; source = source->next) {
        if (is_owned_by(source, main))
            sf_confirmation_add(confirmation, source);
    }
}
