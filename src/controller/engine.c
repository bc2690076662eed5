#include "controller/engine.h"

#include "base/log.h"
#include "controller/background.h"
#include "controller/crew.h"
#include "controller/source.h"

enum {
    /* A replica that wins its Lease within this time lists once, after the win. Listing first would
     * cost a second read to confirm the caches. */
    FIRST_WIN_WAIT_MS = 300,
    /* A CRD that is installed together with its controller may be some way behind it. */
    INSTALL_PATIENCE_MS = 30 * 1000,
    ASK_AGAIN_MS = 500,
};

/* The search for one watch's resource. */
struct search {
    struct sf_engine *engine;
    struct sf_watch *watch;
    struct sf_kube_call *call;
    struct sf_timer again;
    bool has_waited;
    struct search *next;
};

struct sf_engine {
    struct sf_engine_options options;
    struct sf_context context;
    struct search *searches;
    size_t undiscovered;
    int64_t give_up_ms;

    struct sf_dispatcher *dispatcher;
    struct sf_background *background;
    struct sf_crew **crews;
    size_t crew_count;
    struct sf_timer sources_timer;
};

static void add_crew(struct sf_engine *engine, const sf_controller *const *controllers,
                     size_t count, const sf_controller *singleton)
{
    struct sf_crew *crew = sf_crew_new(&engine->context, engine->dispatcher, controllers, count);
    SF_PUSH(engine->crews, engine->crew_count, crew);
    for (size_t i = 0; i < count; i++) {
        const sf_controller_options *options = &controllers[i]->options;
        SF_INFO("controller configured", "controller", options->name, "resource", options->resource,
                "workers", sf_decimal(options->concurrency).text, "per_tenant",
                options->max_per_tenant ? sf_decimal(options->max_per_tenant).text : NULL,
                "debounce",
                options->debounce_ms ? sf_duration_text(options->debounce_ms).text : NULL);
    }
    struct sf_work work = sf_crew_work(crew);
    engine->options.built(engine->options.user, singleton, &work);
}

static void on_task_ended(void *user)
{
    const struct sf_engine *engine = user;
    for (size_t i = 0; i < engine->crew_count; i++)
        sf_crew_report_progress(engine->crews[i]);
    engine->options.task_ended(engine->options.user);
}

static void build(struct sf_engine *engine)
{
    sf_manager *manager = engine->options.manager;
    sf_timer_after(&engine->sources_timer, FIRST_WIN_WAIT_MS);
    const sf_controller **sharded = NULL;
    size_t count = 0;
    for (size_t i = 0; i < manager->controller_count; i++) {
        if (!manager->controllers[i]->options.singleton)
            SF_PUSH(sharded, count, manager->controllers[i]);
    }
    add_crew(engine, sharded, count, NULL);
    free((void *)sharded);
    for (size_t i = 0; i < manager->controller_count && !engine->options.skip_singletons; i++) {
        const sf_controller *controller = manager->controllers[i];
        if (controller->options.singleton)
            add_crew(engine, &controller, 1, controller);
    }
}

static void on_discovered(void *user, const struct sf_resource *resource,
                          const struct sf_error *err)
{
    struct search *search = user;
    struct sf_engine *engine = search->engine;
    const char *controller = search->watch->controller->options.name;
    search->call = NULL;
    search->watch->resource = resource;
    if (resource) {
        if (--engine->undiscovered > 0)
            return;
        engine->background =
            sf_background_new(engine->options.manager, &engine->context, on_task_ended, engine);
        build(engine);
    } else if (err->code == SF_ENOTINSTALLED && sf_now_ms() < engine->give_up_ms) {
        if (!search->has_waited)
            SF_WARN("waiting for a resource", "controller", controller, "error", err->message);
        search->has_waited = true;
        sf_timer_after(&search->again, ASK_AGAIN_MS);
    } else {
        struct sf_error failure = *err;
        sf_wrap(&failure, "controller \"%s\"", controller);
        engine->options.failed(engine->options.user, &failure);
    }
}

static void discover(void *user)
{
    struct search *search = user;
    struct sf_discovery discovery = {
        .api_version = search->watch->options.api_version,
        .plural = search->watch->options.resource,
        .done = on_discovered,
        .user = search,
    };
    search->call = sf_kube_discover(search->engine->options.kube, &discovery);
}

static void search_for(struct sf_engine *engine, struct sf_watch *watch)
{
    struct search *search = SF_NEW(struct search);
    *search = (struct search){engine, watch};
    sf_timer_init(&search->again, engine->context.loop, discover, search);
    LL_PREPEND(engine->searches, search);
    engine->undiscovered++;
    discover(search);
}

static void start_sources(void *engine)
{
    sf_sources_start(((struct sf_engine *)engine)->context.sources);
}

/* What the crews share. `refused` is as in struct sf_sources_options. */
static void lay_ground(struct sf_engine *engine,
                       void (*refused)(void *user, const struct sf_error *err))
{
    const struct sf_engine_options *options = &engine->options;
    struct sf_loop *loop = sf_kube_loop(options->kube);
    struct sf_sources *sources = sf_sources_new(&(struct sf_sources_options){
        options->kube, options->selector, options->namespaces, refused, options->user});
    engine->context = (struct sf_context){loop, options->kube, options->selector, sources,
                                          .namespaces = options->namespaces};
    engine->dispatcher = sf_dispatcher_new(loop, options->manager->tuning.max_reconcile_rate);
}

static void tear_down(struct sf_engine *engine)
{
    sf_sources_free(engine->context.sources);
    for (size_t i = 0; i < engine->crew_count; i++)
        sf_crew_free(engine->crews[i]);
    sf_dispatcher_free(engine->dispatcher);
    free((void *)engine->crews);
    engine->crews = NULL;
    engine->crew_count = 0;
}

struct sf_engine *sf_engine_start(const struct sf_engine_options *options)
{
    const sf_manager *manager = options->manager;
    struct sf_engine *engine = SF_NEW(struct sf_engine);
    engine->options = *options;
    engine->give_up_ms = sf_now_ms() + INSTALL_PATIENCE_MS;
    lay_ground(engine, options->failed);
    sf_timer_init(&engine->sources_timer, engine->context.loop, start_sources, engine);
    for (size_t i = 0; i < manager->controller_count; i++) {
        for (size_t j = 0; j < manager->controllers[i]->input_count; j++)
            search_for(engine, manager->controllers[i]->inputs[j]);
    }
    return engine;
}

void sf_engine_rebuild(struct sf_engine *engine, const struct sf_selector *selector,
                       bool skip_singletons)
{
    tear_down(engine);
    engine->options.selector = selector;
    engine->options.skip_singletons = skip_singletons;
    lay_ground(engine, NULL); /* start-up is over, so a refusal is a fault that may pass */
    sf_background_set_sources(engine->background, engine->context.sources);
    build(engine);
}

void sf_engine_stop(struct sf_engine *engine)
{
    sf_timer_stop(&engine->sources_timer);
    if (engine->background)
        sf_background_stop(engine->background);
    for (struct search *search = engine->searches; search; search = search->next) {
        sf_timer_stop(&search->again);
        sf_kube_cancel(search->call);
        search->call = NULL;
    }
}

void sf_engine_free(struct sf_engine *engine)
{
    if (!engine)
        return;
    sf_engine_stop(engine);
    struct search *search, *next;
    LL_FOREACH_SAFE (engine->searches, search, next)
        free(search);
    tear_down(engine);
    sf_background_free(engine->background);
    free(engine);
}

const char *sf_engine_why_unready(const struct sf_engine *engine)
{
    if (engine->undiscovered)
        return "starting";
    return sf_sources_have_synced(engine->context.sources) ? NULL : "caches have not synced";
}
