#include "controller/trigger.h"

#include "base/json.h"
#include "controller/term.h"
#include "controller/writer.h"
#include "kube/object.h"

struct sf_mapping {
    sf_controller *controller;
};

static void enqueue_key(void *controller, const char *key)
{
    const sf_object *object = sf_controller_get(controller, key);
    if (object)
        sf_controller_enqueue(controller, object, SF_CAUSE_CHANGE, 0);
    sf_object_unref(object);
}

void sf_enqueue(sf_mapping *mapping, const char *namespace_name, const char *name)
{
    bool namespaced = sf_controller_resource(mapping->controller)->namespaced;
    char key[SF_KEY_CAPACITY];
    if (name && sf_make_key(key, namespaced && namespace_name ? namespace_name : "", name))
        enqueue_key(mapping->controller, key);
}

static void enqueue_owner(sf_controller *controller, const sf_object *child)
{
    sf_value reference = sf_controller_owner(child);
    bool namespaced = sf_controller_resource(controller)->namespaced;
    char name[SF_KEY_CAPACITY];
    char key[SF_KEY_CAPACITY];
    if (!sf_json_copy_string(sf_member(reference, "name"), name, sizeof name) ||
        !sf_make_key(key, namespaced ? sf_namespace(child) : "", name))
        return;
    /* By kind, not uid: an owner that was recreated waits for its namesake's children to go. */
    if (sf_string_is(sf_member(reference, "kind"), sf_controller_resource(controller)->kind))
        enqueue_key(controller, key);
}

static void enqueue_concerned(const struct sf_watch *input, const sf_object *object)
{
    sf_controller *controller = input->controller;
    if (input->relation == SF_RELATION_OWNS)
        enqueue_owner(controller, object);
    else if (input->options.map)
        input->options.map(&(sf_mapping){controller}, object, controller->options.user);
    else
        sf_references_each(&input->references, sf_object_key(object), enqueue_key, controller);
}

static bool passes(const struct sf_watch *input, const sf_object *before, const sf_object *after)
{
    sf_predicate predicate = input->options.predicate;
    return !before || !after || !predicate ||
           predicate(before, after, input->controller->options.user);
}

/* True if the controller's own write in flight accounts for the whole update. */
static bool is_own_write(const struct sf_item *item, const struct sf_change *change)
{
    const sf_object *expected = item ? sf_writer_preview_in_flight(item, change->before) : NULL;
    bool own = expected && !passes(item->controller->inputs[0], expected, change->after);
    sf_object_unref(expected);
    return own;
}

/* What no predicate may hide, since a finalizer depends on it. */
static bool concerns_finalizer(const sf_controller *controller, const struct sf_change *change)
{
    if (sf_is_deleting(change->after))
        return !sf_is_deleting(change->before);
    const sf_controller_options *options = &controller->options;
    return (options->finalize || options->reconcile_deleting) &&
           sf_has_finalizer(change->before, options->finalizer) &&
           !sf_has_finalizer(change->after, options->finalizer);
}

static void on_own_object(const struct sf_watch *input, const struct sf_change *change)
{
    sf_controller *controller = input->controller;
    const sf_object *object = change->after ? change->after : change->before;
    struct sf_item *item = sf_item_find(controller, sf_object_key(object));
    if (!change->after) {
        if (item)
            sf_item_abandon(item);
        return;
    }
    bool gate_moved = (item && item->gated) || !sf_controller_gate_is_open(controller, object);
    if (!change->before || gate_moved || concerns_finalizer(controller, change) ||
        (passes(input, change->before, object) && !is_own_write(item, change)))
        sf_controller_enqueue(controller, object, SF_CAUSE_CHANGE, 0);
}

static void index_references(sf_controller *controller, const struct sf_change *change)
{
    for (size_t i = 0; i < controller->input_count; i++) {
        struct sf_references *references = &controller->inputs[i]->references;
        if (references->path)
            sf_references_update(references, change->before, change->after);
    }
}

void sf_trigger(struct sf_watch *input, const struct sf_change *change)
{
    if (input->relation == SF_RELATION_FOR)
        index_references(input->controller, change);

    /* A new leader enqueues everything, so until then there is nothing to note. */
    enum sf_role role = input->controller->term->role;
    if (role == SF_ROLE_STANDBY || role == SF_ROLE_CONFIRMING)
        return;

    if (input->relation == SF_RELATION_FOR) {
        on_own_object(input, change);
    } else if (passes(input, change->before, change->after)) {
        if (change->before)
            enqueue_concerned(input, change->before);
        if (change->after)
            enqueue_concerned(input, change->after);
    }
}
