#include "controller/manager.h"

#include "base/json.h"
#include "base/log.h"
#include "controller/dispatch.h"
#include "controller/source.h"
#include "controller/term.h"

#include <inttypes.h>

/* A replica that wins its Lease within this time lists once, after the win. Listing first would
 * cost a second read to confirm the caches. */
enum {
    FIRST_WIN_WAIT_MS = 300
};

static void release_value(void *value)
{
    sf_json_free(value);
    free(value);
}

static sf_value keep_value(sf_manager *manager, sf_value value)
{
    sf_value *kept = sf_arena_keep(&manager->arena, SF_NEW(sf_value), release_value);
    *kept = sf_json_clone(value);
    return *kept;
}

static struct sf_term *add_term(sf_manager *manager, const struct sf_elector_options *lease)
{
    struct sf_term *term = sf_term_start(manager, lease);
    LL_APPEND(manager->terms, term);
    return term;
}

/* A singleton's Lease is the same on every shard, so its name says nothing of the selector. */
static struct sf_term *add_singleton_term(sf_manager *manager, const sf_controller *controller)
{
    const struct sf_resource *resource = sf_controller_resource(controller);
    const char *what = sf_arena_format(&manager->arena, "%s/%s", resource->group, resource->plural);
    struct sf_elector_options lease = {
        .namespace_name = manager->setup.lease.namespace_name,
        .name =
            sf_arena_format(&manager->arena, "%s-singleton-%08" PRIx32, controller->field_manager,
                            (uint32_t)XXH3_64bits(what, strlen(what))),
        .timing = manager->setup.lease.timing,
    };
    return add_term(manager, &lease);
}

static void open_controller(sf_manager *manager, sf_controller *controller)
{
    const sf_controller_options *options = &controller->options;
    if (options->singleton && manager->setup.skip_singletons)
        return;
    sf_controller_open(controller, options->singleton ? add_singleton_term(manager, controller)
                                                      : manager->shard);
    for (size_t i = 0; i < controller->input_count; i++)
        sf_source_attach(controller->inputs[i]);
    SF_INFO("controller configured", "controller", options->name, "resource", options->resource,
            "workers", sf_decimal(options->concurrency).text, "per_tenant",
            options->max_per_tenant ? sf_decimal(options->max_per_tenant).text : NULL, "debounce",
            options->debounce_ms ? sf_duration_text(options->debounce_ms).text : NULL, "lease",
            controller->term->name);
}

static void start_sources(void *manager)
{
    sf_sources_start(manager);
}

static void run(sf_manager *manager)
{
    manager->state = SF_MANAGER_RUNNING;
    manager->dispatcher = sf_dispatcher_new(manager);
    manager->shard = add_term(manager, &manager->setup.lease);
    for (size_t i = 0; i < manager->controller_count; i++)
        open_controller(manager, manager->controllers[i]);
    sf_timer_after(&manager->sources_timer, FIRST_WIN_WAIT_MS);

    const struct sf_partition *partition = &manager->setup.partition;
    if (partition->role_changed)
        partition->role_changed(partition->user, SF_ROLE_STANDBY);
}

static void on_discovered(void *user, const struct sf_resource *resource,
                          const struct sf_error *err)
{
    struct sf_watch *input = user;
    sf_manager *manager = input->controller->manager;
    if (manager->state != SF_MANAGER_DISCOVERING)
        return;
    if (!resource) {
        struct sf_error failure = *err;
        sf_wrap(&failure, "controller \"%s\"", input->controller->options.name);
        sf_manager_stop(manager, &failure);
        return;
    }
    input->resource = resource;
    if (--manager->undiscovered == 0)
        run(manager);
}

void sf_manager_start(sf_manager *manager, const struct sf_manager_setup *setup)
{
    manager->state = SF_MANAGER_DISCOVERING;
    manager->setup = *setup;
    struct sf_elector_options *lease = &manager->setup.lease;
    lease->namespace_name = sf_arena_strdup(&manager->arena, lease->namespace_name);
    lease->name = sf_arena_strdup(&manager->arena, lease->name);
    lease->labels = keep_value(manager, lease->labels);
    lease->annotations = keep_value(manager, lease->annotations);
    manager->loop = sf_kube_loop(setup->kube);
    sf_timer_init(&manager->sources_timer, manager->loop, start_sources, manager);

    for (size_t i = 0; i < manager->controller_count; i++) {
        const sf_controller *controller = manager->controllers[i];
        for (size_t j = 0; j < controller->input_count; j++) {
            struct sf_watch *input = controller->inputs[j];
            manager->undiscovered++;
            sf_kube_discover(setup->kube, &(struct sf_discovery){
                                              .api_version = input->options.api_version,
                                              .plural = input->options.resource,
                                              .done = on_discovered,
                                              .user = input,
                                          });
        }
    }
}

void sf_manager_term_closed(sf_manager *manager)
{
    for (const struct sf_term *term = manager->terms; term; term = term->next) {
        if (term->life != SF_TERM_CLOSED)
            return;
    }
    if (manager->state == SF_MANAGER_STOPPED)
        return;
    manager->state = SF_MANAGER_STOPPED;
    manager->setup.stopped(manager->setup.user, manager->failure.code ? &manager->failure : NULL);
}

void sf_manager_stop(sf_manager *manager, const struct sf_error *why)
{
    if (why && manager->state >= SF_MANAGER_STOPPING)
        return;
    if (why)
        manager->failure = *why;
    if (manager->state < SF_MANAGER_STOPPING)
        manager->state = SF_MANAGER_STOPPING;
    sf_timer_stop(&manager->sources_timer);
    for (struct sf_term *term = manager->terms; term; term = term->next)
        sf_term_close(term);
    sf_manager_term_closed(manager);
}

const char *sf_manager_why_unready(const sf_manager *manager)
{
    if (manager->state > SF_MANAGER_RUNNING)
        return "shutting down";
    if (manager->state < SF_MANAGER_RUNNING)
        return "starting";
    return sf_sources_have_synced(manager) ? NULL : "caches have not synced";
}

const char *sf_manager_shard_name(const struct sf_selector *selector)
{
    const char *value = sf_selector_only_value(selector);
    return value ? value : sf_selector_text(selector);
}

static void free_controller(sf_controller *controller)
{
    sf_controller_close(controller);
    for (size_t i = 0; i < controller->input_count; i++) {
        sf_selector_free(controller->inputs[i]->selector);
        sf_references_free(&controller->inputs[i]->references);
    }
    free(controller->inputs);
}

void sf_manager_free(sf_manager *manager)
{
    const struct sf_partition *partition = &manager->setup.partition;
    if (partition->closing)
        partition->closing(partition->user);
    for (size_t i = 0; i < manager->controller_count; i++)
        free_controller(manager->controllers[i]);
    sf_sources_free(manager);
    while (manager->terms) {
        struct sf_term *term = manager->terms;
        manager->terms = term->next;
        sf_term_free(term);
    }
    sf_dispatcher_free(manager->dispatcher);
    sf_timer_stop(&manager->sources_timer);
    free(manager->controllers);
    free(manager->presets);
    sf_arena_clear(&manager->arena);
    free(manager);
}
