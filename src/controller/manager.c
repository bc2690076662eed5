/* Declaring controllers, and settling their tuning. A mistake is kept until sf_manager_tune(), so
 * that a program's main() has no errors to check. */
#include "controller/manager.h"

#include "base/alloc.h"
#include "base/descriptors.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "controller/index.h"
#include "controller/sized.h"
#include "kube/object.h"

#include <shardfleet/cache.h>
#include <string.h>

enum {
    DESCRIPTORS_PER_WORKER = 16, /* for the clients of three hooks, or for a subprocess */
    DEBOUNCE_MAX_FACTOR = 10,
    FIRST_RETRY_MS = 5
};

void sf_manager_note_mistake(sf_manager *manager, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = sf_vformat(format, args);
    va_end(args);
    if (manager->failure.code == SF_OK)
        sf_fail(&manager->failure, SF_EINVAL, "%s", message);
    free(message);
}

sf_manager *sf_manager_new(const char *name)
{
    sf_manager *manager = SF_NEW(sf_manager);
    manager->name = sf_arena_strdup(&manager->arena, name ? name : "");
    if (!sf_is_dns_label(manager->name))
        sf_manager_note_mistake(manager,
                                "the manager's name \"%s\" must be a DNS label, such as \"my-app\"",
                                manager->name);
    return manager;
}

void sf_manager_set(sf_manager *manager, const char *flag, const char *value)
{
    if (!flag || !value) {
        sf_manager_note_mistake(manager, "sf_manager_set needs a flag and a value");
        return;
    }
    struct sf_preset preset = {sf_arena_strdup(&manager->arena, flag + strspn(flag, "-")),
                               sf_arena_strdup(&manager->arena, value)};
    SF_PUSH(manager->presets, manager->preset_count, preset);
}

static struct sf_watch *add_input(sf_controller *controller, enum sf_watch_relation relation,
                                  sf_watch_options options)
{
    struct sf_arena *arena = &controller->manager->arena;
    if (sf_is_empty(options.api_version) || sf_is_empty(options.resource))
        sf_manager_note_mistake(
            controller->manager,
            "controller \"%s\": name each resource by apiVersion and plural, such as "
            "\"apps/v1\" and \"deployments\"",
            controller->options.name);
    options.api_version = sf_arena_strdup(arena, options.api_version);
    options.resource = sf_arena_strdup(arena, options.resource);
    options.referenced_by = sf_arena_strdup(arena, options.referenced_by);

    struct sf_watch *input = sf_arena_alloc(arena, 1, sizeof *input);
    *input = (struct sf_watch){.controller = controller, .relation = relation, .options = options};
    SF_PUSH(controller->inputs, controller->input_count, input);
    return input;
}

static sf_controller *find_controller(const sf_manager *manager, const char *name, size_t length)
{
    for (size_t i = 0; i < manager->controller_count; i++) {
        const char *candidate = manager->controllers[i]->options.name;
        if (strlen(candidate) == length && strncmp(candidate, name, length) == 0)
            return manager->controllers[i];
    }
    return NULL;
}

static const char *find_fault(const sf_manager *manager, const sf_controller_options *options)
{
    if (!sf_is_dns_label(options->name))
        return "its name must be a DNS label, such as \"site\"";
    if (find_controller(manager, options->name, strlen(options->name)))
        return "another controller has that name; give each its own";
    if (!options->reconcile)
        return "it has no reconcile function";
    if (options->finalize && options->reconcile_deleting)
        return "set finalize or reconcile_deleting, not both";
    if (options->finalizer && !sf_is_label_key(options->finalizer))
        return "its finalizer must be a qualified name, such as \"example.com/cleanup\"";
    if (options->concurrency < 0 || options->concurrency > SF_MAX_CONCURRENCY)
        return "concurrency must be 1 to 256, or 0 to inherit";
    if (options->max_per_tenant < 0 || options->max_per_tenant > SF_MAX_CONCURRENCY)
        return "max_per_tenant must be 1 to 256, or 0 to inherit";
    if (sf_min(sf_min(options->debounce_ms, options->debounce_max_ms),
               sf_min(options->resync_period_ms, options->timeout_ms)) < 0 ||
        options->first_retry_ms < 0)
        return "a duration is negative; give 0 for the default";
    return NULL;
}

sf_controller *sf_controller_add(sf_manager *manager, const sf_controller_options *options)
{
    struct sf_arena *arena = &manager->arena;
    sf_controller *controller = sf_arena_alloc(arena, 1, sizeof *controller);
    sf_controller_options *own = &controller->options;
    struct sf_error err;
    if (SF_COPY_SIZED(sf_controller_options, own, options, &err) != SF_OK)
        sf_manager_note_mistake(manager, "%s", err.message);
    own->name = sf_arena_strdup(arena, own->name ? own->name : "");
    const char *fault = find_fault(manager, own);
    if (fault)
        sf_manager_note_mistake(manager, "controller \"%s\": %s", own->name, fault);

    controller->manager = manager;
    own->lends_workers |= !own->concurrency; /* one that names a number may depend on it */
    own->first_retry_ms = own->first_retry_ms ? own->first_retry_ms : FIRST_RETRY_MS;
    controller->field_manager = sf_arena_format(arena, "%s-%s", manager->name, own->name);
    own->finalizer = own->finalizer ? sf_arena_strdup(arena, own->finalizer)
                                    : sf_arena_format(arena, "shardfleet.io/%s", own->name);
    struct sf_watch *input =
        add_input(controller, SF_RELATION_FOR,
                  (sf_watch_options){.api_version = own->api_version,
                                     .resource = own->resource,
                                     .predicate = own->predicate ? own->predicate
                                                                 : sf_spec_or_metadata_changed});
    own->api_version = input->options.api_version;
    own->resource = input->options.resource;
    if (sf_selector_parse(own->label_selector, &input->selector, &err) != SF_OK)
        sf_manager_note_mistake(manager, "controller \"%s\": label_selector: %s", own->name,
                                err.message);
    own->label_selector = NULL;
    SF_PUSH(manager->controllers, manager->controller_count, controller);
    return controller;
}

void sf_controller_owns(sf_controller *controller, const char *api_version, const char *resource)
{
    add_input(controller, SF_RELATION_OWNS,
              (sf_watch_options){.api_version = api_version, .resource = resource});
}

void sf_controller_watches(sf_controller *controller, const sf_watch_options *options)
{
    sf_manager *manager = controller->manager;
    const char *name = controller->options.name;
    sf_watch_options own = {0};
    struct sf_error err;
    if (SF_COPY_SIZED(sf_watch_options, &own, options, &err) != SF_OK)
        sf_manager_note_mistake(manager, "%s", err.message);
    struct sf_watch *input = add_input(controller, SF_RELATION_WATCHES, own);

    if (!own.map == !own.referenced_by)
        sf_manager_note_mistake(
            manager, "controller \"%s\": a watch needs either map or referenced_by", name);
    else if (own.referenced_by && own.referenced_by[0] != '/')
        sf_manager_note_mistake(manager,
                                "controller \"%s\": referenced_by must be a path such as \"%s\"",
                                name, "/spec/secretName");
    else if (sf_selector_parse(own.label_selector, &input->selector, &err) != SF_OK)
        sf_manager_note_mistake(manager, "controller \"%s\": label_selector: %s", name,
                                err.message);
    input->options.label_selector = NULL;
}

void sf_controller_follows(sf_controller *controller, const char *api_version, const char *resource,
                           const char *referenced_by)
{
    if (sf_is_empty(api_version) || sf_is_empty(resource) || !referenced_by ||
        referenced_by[0] != '/') {
        sf_manager_note_mistake(controller->manager,
                                "controller \"%s\": following needs an apiVersion, a plural, and a "
                                "path such as \"/spec/secretName\"",
                                controller->options.name);
        return;
    }
    struct sf_arena *arena = &controller->manager->arena;
    struct sf_reference_path *path = sf_arena_alloc(arena, 1, sizeof *path);
    *path = (struct sf_reference_path){sf_arena_strdup(arena, api_version),
                                       sf_arena_strdup(arena, resource),
                                       sf_arena_strdup(arena, referenced_by), controller->follows};
    controller->follows = path;
}

static void release_index(void *index)
{
    sf_index_free(index);
}

void sf_controller_census(sf_controller *controller, sf_census census)
{
    controller->census = census;
}

void sf_controller_index(sf_controller *controller, const char *api_version, const char *resource,
                         const char *name, const char *path)
{
    struct sf_arena *arena = &controller->manager->arena;
    if (!sf_controller_input(controller, api_version, resource) || sf_is_empty(name) || !path ||
        path[0] != '/') {
        sf_manager_note_mistake(controller->manager,
                                "controller \"%s\": an index needs a resource that has been "
                                "declared, a name, and a path such as \"/spec/nodeName\"",
                                controller->options.name);
        return;
    }
    for (size_t i = 0; i < controller->input_count; i++) {
        struct sf_watch *watch = controller->inputs[i];
        if (!sf_same(watch->options.api_version, api_version) ||
            !sf_same(watch->options.resource, resource))
            continue;
        struct sf_watch_index *index = sf_arena_alloc(arena, 1, sizeof *index);
        *index = (struct sf_watch_index){sf_arena_strdup(arena, name), sf_arena_strdup(arena, path),
                                         .next = watch->indexes};
        index->index = sf_arena_keep(arena, sf_index_new(sf_get, index->path), release_index);
        watch->indexes = index;
    }
}

bool sf_controller_wants(const sf_controller *controller, const sf_object *object)
{
    return sf_selector_matches(controller->inputs[0]->selector, sf_object_labels(object)) ||
           (sf_is_deleting(object) && sf_has_finalizer(object, controller->options.finalizer));
}

static sf_status refuse_unknown_controller(const sf_manager *manager, const char *setting,
                                           struct sf_error *err)
{
    struct sf_buf names = {0};
    for (size_t i = 0; i < manager->controller_count; i++)
        sf_buf_printf(&names, "%s%s", i ? ", " : "", manager->controllers[i]->options.name);
    sf_fail(err, SF_EINVAL, "--concurrency %s: no such controller; the controllers are: %s",
            setting, sf_buf_text(&names));
    sf_buf_free(&names);
    return SF_EINVAL;
}

static sf_status override_concurrency(sf_manager *manager, const char *setting,
                                      struct sf_error *err)
{
    const char *equals = strchr(setting, '=');
    char *end = NULL;
    long workers = equals ? strtol(equals + 1, &end, 10) : -1;
    if (!equals || end == equals + 1 || *end || workers < 0 || workers > SF_MAX_CONCURRENCY)
        return sf_fail(err, SF_EINVAL,
                       "--concurrency %s: give NAME=N, where N is 1 to %d, or 0 to inherit",
                       setting, SF_MAX_CONCURRENCY);
    sf_controller *controller = find_controller(manager, setting, (size_t)(equals - setting));
    if (!controller)
        return refuse_unknown_controller(manager, setting, err);
    if (workers)
        controller->options.concurrency = (int)workers;
    return SF_OK;
}

static int64_t first_set(int64_t own, int64_t inherited)
{
    return own ? own : inherited;
}

/* How many workers each controller can have before descriptors run out, which ends the process. A
 * quarter of them are left for watches, connections and listeners. */
static int affordable_workers(const sf_manager *manager)
{
    size_t for_workers = sf_descriptors_raise_limit() / 4 * 3;
    size_t workers = for_workers / DESCRIPTORS_PER_WORKER / manager->controller_count;
    return (int)sf_max(1, sf_min((int64_t)workers, SF_MAX_CONCURRENCY));
}

static void settle_workers(sf_controller_options *options, const struct sf_tuning *tuning,
                           int affordable)
{
    if (options->serial || options->singleton) {
        if (options->concurrency > 1)
            SF_WARN("a serial or singleton controller keeps one worker, whatever its concurrency",
                    "controller", options->name);
        options->concurrency = 1;
    }
    options->concurrency = (int)first_set(
        options->concurrency, first_set(tuning->max_concurrent_reconciles, SF_DEFAULT_CONCURRENCY));
    if (options->concurrency > affordable) {
        SF_WARN("fewer workers than were asked for; raise the limit on open files", "controller",
                options->name, "workers", sf_decimal(affordable).text);
        options->concurrency = affordable;
    }
    options->max_per_tenant = (int)first_set(options->max_per_tenant, tuning->max_per_tenant);
    if (!options->max_per_tenant && options->spare_worker)
        options->max_per_tenant = options->concurrency - 1;
}

static sf_status settle_debounce(sf_controller_options *options, const struct sf_tuning *tuning,
                                 struct sf_error *err)
{
    options->debounce_ms = first_set(options->debounce_ms, tuning->debounce_ms);
    options->debounce_max_ms =
        first_set(options->debounce_max_ms,
                  first_set(tuning->debounce_max_ms, DEBOUNCE_MAX_FACTOR * options->debounce_ms));
    if (options->debounce_max_ms >= options->debounce_ms)
        return SF_OK;
    return sf_fail(err, SF_EINVAL,
                   "controller \"%s\": its longest debounce (%s) is below its debounce (%s); raise "
                   "--debounce-max or the controller's own",
                   options->name, sf_duration_text(options->debounce_max_ms).text,
                   sf_duration_text(options->debounce_ms).text);
}

sf_status sf_manager_tune(sf_manager *manager, const struct sf_tuning *tuning, struct sf_error *err)
{
    if (!manager->controller_count)
        sf_manager_note_mistake(manager, "there is no controller to run; add one");
    if (manager->failure.code != SF_OK) {
        *err = manager->failure;
        return err->code;
    }
    manager->tuning = *tuning;
    sf_status status = SF_OK;
    for (size_t i = 0; status == SF_OK && i < tuning->concurrency.count; i++)
        status = override_concurrency(manager, tuning->concurrency.items[i], err);
    for (size_t i = 0; status == SF_OK && i < manager->controller_count; i++) {
        settle_workers(&manager->controllers[i]->options, tuning, affordable_workers(manager));
        status = settle_debounce(&manager->controllers[i]->options, tuning, err);
    }
    return status;
}

void sf_manager_free(sf_manager *manager)
{
    for (size_t i = 0; i < manager->controller_count; i++) {
        sf_controller *controller = manager->controllers[i];
        for (size_t j = 0; j < controller->input_count; j++)
            sf_selector_free(controller->inputs[j]->selector);
        free((void *)controller->inputs);
    }
    free((void *)manager->controllers);
    for (size_t i = 0; i < manager->early_task_count; i++)
        sf_object_unref(manager->early_tasks[i].object);
    free(manager->early_tasks);
    free(manager->presets);
    free(manager->flags);
    sf_arena_clear(&manager->arena);
    free(manager);
}

const char *sf_manager_shard_name(const struct sf_selector *selector)
{
    const char *value = sf_selector_only_value(selector);
    return value ? value : sf_selector_text(selector);
}

const struct sf_resource *sf_controller_resource(const sf_controller *controller)
{
    return controller->inputs[0]->resource;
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
