#include "controller/trigger.h"

#include "base/json.h"
#include "controller/index.h"
#include "controller/references.h"
#include "controller/source.h"
#include "kube/object.h"

struct trigger {
    struct sf_triggers *triggers;
    const struct sf_watch *watch;
    struct sf_references references;
};

struct sf_triggers {
    struct sf_runner *runner;
    const sf_controller *controller;
    struct trigger each[]; /* as the controller's inputs */
};

struct sf_mapping {
    struct sf_triggers *triggers;
};

static void enqueue_key(void *user, const char *key)
{
    const struct sf_triggers *triggers = user;
    sf_runner_enqueue(triggers->runner, key, SF_CAUSE_CHANGE, 0);
}

void sf_enqueue(sf_mapping *mapping, const char *namespace_name, const char *name)
{
    bool namespaced = sf_controller_resource(mapping->triggers->controller)->namespaced;
    char key[SF_KEY_CAPACITY];
    if (name && sf_make_key(key, namespaced && namespace_name ? namespace_name : "", name))
        enqueue_key(mapping->triggers, key);
}

static void enqueue_owner(struct sf_triggers *triggers, const sf_object *child)
{
    const struct sf_resource *resource = sf_controller_resource(triggers->controller);
    sf_value reference = sf_controller_owner(child);
    char name[SF_KEY_CAPACITY];
    char key[SF_KEY_CAPACITY];
    if (!sf_json_copy_string(sf_member(reference, "name"), name, sizeof name) ||
        !sf_make_key(key, resource->namespaced ? sf_namespace(child) : "", name))
        return;
    /* By kind, not uid: an owner that was recreated waits for its namesake's children to go. */
    if (sf_string_is(sf_member(reference, "kind"), resource->kind))
        enqueue_key(triggers, key);
}

static void enqueue_concerned(const struct trigger *trigger, const sf_object *object)
{
    struct sf_triggers *triggers = trigger->triggers;
    const struct sf_watch *watch = trigger->watch;
    if (watch->relation == SF_RELATION_OWNS)
        enqueue_owner(triggers, object);
    else if (watch->options.map)
        watch->options.map(&(sf_mapping){triggers}, object, triggers->controller->options.user);
    else
        sf_references_each(&trigger->references, sf_object_key(object), enqueue_key, triggers);
}

static bool passes(const struct sf_watch *watch, const sf_object *before, const sf_object *after)
{
    sf_predicate predicate = watch->options.predicate;
    return !before || !after || !predicate ||
           predicate(before, after, watch->controller->options.user);
}

static void on_other_object(void *user, const struct sf_change *change)
{
    const struct trigger *trigger = user;
    if (!sf_runner_is_listening(trigger->triggers->runner) ||
        !passes(trigger->watch, change->before, change->after))
        return;
    if (change->before)
        enqueue_concerned(trigger, change->before);
    if (change->after)
        enqueue_concerned(trigger, change->after);
}

/* True if the controller's own write in flight accounts for the whole update. */
static bool is_own_write(const struct trigger *trigger, const struct sf_change *change)
{
    const sf_object *expected = sf_runner_expects(trigger->triggers->runner, change->before);
    bool own = expected && !passes(trigger->watch, expected, change->after);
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

static void on_own_object(void *user, const struct sf_change *change)
{
    const struct trigger *trigger = user;
    struct sf_triggers *triggers = trigger->triggers;
    for (size_t i = 0; i < triggers->controller->input_count; i++) {
        struct sf_references *references = &triggers->each[i].references;
        if (references->path)
            sf_references_update(references, change->before, change->after);
    }
    if (!change->after) {
        sf_runner_abandon(triggers->runner, sf_object_key(change->before));
        return;
    }
    if (!sf_runner_is_listening(triggers->runner))
        return;
    if (!change->before)
        sf_runner_enqueue_added(triggers->runner, sf_object_key(change->after));
    else if (!sf_controller_wants(triggers->controller, change->before) ||
             sf_runner_is_gated(triggers->runner, change->after) ||
             concerns_finalizer(triggers->controller, change) ||
             (passes(trigger->watch, change->before, change->after) &&
              !is_own_write(trigger, change)))
        enqueue_key(triggers, sf_object_key(change->after));
}

static void update_index(void *index, const struct sf_change *change)
{
    sf_index_update(index, change);
}

struct sf_triggers *sf_triggers_new(struct sf_runner *runner)
{
    const sf_controller *controller = sf_runner_controller(runner);
    struct sf_triggers *triggers =
        sf_calloc(1, sizeof *triggers + controller->input_count * sizeof(struct trigger));
    triggers->runner = runner;
    triggers->controller = controller;
    for (size_t i = 0; i < controller->input_count; i++) {
        const struct sf_watch *watch = controller->inputs[i];
        triggers->each[i] = (struct trigger){
            triggers, watch, {watch->options.referenced_by, watch->resource->namespaced}};
        for (const struct sf_watch_index *index = watch->indexes; index; index = index->next)
            sf_source_listen(watch->source, update_index, index->index);
        sf_source_listen(watch->source, i ? on_other_object : on_own_object, &triggers->each[i]);
    }
    return triggers;
}

void sf_triggers_free(struct sf_triggers *triggers)
{
    for (size_t i = 0; i < triggers->controller->input_count; i++) {
        sf_references_free(&triggers->each[i].references);
        for (struct sf_watch_index *index = triggers->each[i].watch->indexes; index;
             index = index->next)
            sf_index_clear(index->index);
    }
    free(triggers);
}
