#include "controller/crew.h"

#include "controller/follow.h"
#include "controller/load_digest.h"
#include "controller/source.h"
#include "controller/trigger.h"

struct member {
    const struct sf_resource *main;
    struct sf_runner *runner;
    struct sf_triggers *triggers;
};

/* A cache that the crew uses, once for each way in which it does. */
struct use {
    struct sf_crew *crew;
    struct sf_source *source;
    const struct sf_resource *resource;
    enum sf_watch_relation relation;
    const struct sf_resource *owner; /* with SF_RELATION_OWNS */
};

struct sf_crew {
    struct sf_context context;
    struct sf_dispatcher *dispatcher;
    struct member *members;
    size_t member_count;
    struct use *uses;
    size_t use_count;
};

static void oversee(void *user, const struct sf_overseer *overseer)
{
    struct sf_crew *crew = user;
    crew->context.overseer = *overseer;
}

static void give_order(void *user, enum sf_work_order order)
{
    const struct sf_crew *crew = user;
    for (size_t i = 0; i < crew->member_count; i++)
        sf_runner_order(crew->members[i].runner, order);
}

static void recheck(void *user, const struct sf_resource *main, const char *key)
{
    const struct sf_crew *crew = user;
    for (size_t i = 0; i < crew->member_count; i++) {
        if (crew->members[i].main == main)
            sf_runner_recheck(crew->members[i].runner, key);
    }
}

static enum sf_work_state state(void *user)
{
    const struct sf_crew *crew = user;
    enum sf_work_state most = SF_WORK_IDLE;
    for (size_t i = 0; i < crew->member_count; i++) {
        enum sf_work_state each = sf_runner_state(crew->members[i].runner);
        most = each > most ? each : most;
    }
    return most;
}

static bool is_busy(void *user, const struct sf_resource *main, const char *key)
{
    const struct sf_crew *crew = user;
    for (size_t i = 0; i < crew->member_count; i++) {
        if (crew->members[i].main == main && sf_runner_is_busy(crew->members[i].runner, key))
            return true;
    }
    return false;
}

static void survey(void *user, sf_activity_visitor *visit, void *visitor)
{
    const struct sf_crew *crew = user;
    for (size_t i = 0; i < crew->member_count; i++)
        sf_runner_survey(crew->members[i].runner, visit, visitor);
}

static void warn(void *user, const struct sf_resource *main, const char *key, const char *reason,
                 const char *message)
{
    const struct sf_crew *crew = user;
    size_t i = 0;
    while (crew->members[i].main != main)
        i++;
    sf_runner_warn(crew->members[i].runner, key, reason, message);
}

/* Load */

struct measuring {
    const struct sf_crew *crew;
    const struct sf_load_request *request;
};

static bool is_fixed(void *user, size_t member, const char *key)
{
    const struct measuring *measuring = user;
    const sf_object *object =
        sf_controller_get(sf_runner_controller(measuring->crew->members[member].runner), key);
    bool fixed = !object || measuring->request->is_fixed(measuring->request->user, object);
    sf_object_unref(object);
    return fixed;
}

static struct sf_load_figures measure(void *user, const struct sf_load_request *request,
                                      struct sf_arena *arena)
{
    const struct sf_crew *crew = user;
    sf_dispatch_now(crew->dispatcher);
    struct sf_metered_controller *controllers =
        sf_arena_alloc(arena, crew->member_count + 1, sizeof *controllers);
    for (size_t i = 0; i < crew->member_count; i++) {
        const struct member *member = &crew->members[i];
        controllers[i] = (struct sf_metered_controller){
            sf_runner_controller(member->runner)->options.name,
            sf_resource_name(arena, member->main->group, member->main->plural),
            sf_runner_meter(member->runner)};
    }
    struct sf_digest_options options = {controllers, crew->member_count, request->for_moves,
                                        is_fixed, &(struct measuring){crew, request}};
    return sf_load_digest(&options, arena, sf_now_us());
}

/* Caches */

static const struct sf_resource *resource(void *user, const struct sf_resource *main, size_t index)
{
    const struct sf_crew *crew = user;
    for (const struct use *use = crew->uses; use < crew->uses + crew->use_count; use++) {
        if (use->relation != SF_RELATION_WATCHES && use->owner == main && index-- == 0)
            return use->resource;
    }
    return NULL;
}

static struct sf_informer *cache(void *user, const struct sf_resource *wanted)
{
    const struct sf_crew *crew = user;
    for (const struct use *use = crew->uses; use < crew->uses + crew->use_count; use++) {
        if (use->relation != SF_RELATION_WATCHES && use->resource == wanted)
            return sf_source_cache(use->source);
    }
    return NULL;
}

static void confirm(void *user, const struct sf_resource *main, sf_callback confirmed, void *asker)
{
    const struct sf_crew *crew = user;
    struct sf_source **wanted = sf_calloc(crew->use_count, sizeof(struct sf_source *));
    size_t count = 0;
    for (const struct use *use = crew->uses; use < crew->uses + crew->use_count; use++) {
        size_t at = 0;
        while (at < count && wanted[at] != use->source)
            at++;
        if (at == count && (!main || use->owner == main))
            wanted[count++] = use->source;
    }
    sf_sources_confirm(crew->context.sources, wanted, count, confirmed, asker);
    free((void *)wanted);
}

static struct sf_cache_health check_caches(void *user)
{
    const struct sf_crew *crew = user;
    struct sf_cache_health worst = {0};
    for (size_t i = 0; i < crew->use_count; i++)
        worst = sf_cache_health_worse(worst, sf_source_check(crew->uses[i].source));
    for (size_t i = 0; i < crew->member_count; i++)
        worst = sf_cache_health_worse(worst,
                                      sf_follows_check(sf_runner_follows(crew->members[i].runner)));
    return worst;
}

struct sf_work sf_crew_work(struct sf_crew *crew)
{
    return (struct sf_work){
        .oversee = oversee,
        .order = give_order,
        .recheck = recheck,
        .state = state,
        .is_busy = is_busy,
        .survey = survey,
        .measure = measure,
        .resource = resource,
        .cache = cache,
        .confirm = confirm,
        .check_caches = check_caches,
        .warn = warn,
        .user = crew,
    };
}

void sf_crew_report_progress(const struct sf_crew *crew)
{
    crew->context.overseer.progressed(crew->context.overseer.user);
}

/* Life */

static void on_main_changed(void *user, const struct sf_change *change)
{
    const struct use *use = user;
    const struct sf_overseer *overseer = &use->crew->context.overseer;
    overseer->changed(overseer->user, use->resource, change);
}

static void attach(struct sf_crew *crew, struct sf_watch *watch)
{
    watch->source = sf_source_for(crew->context.sources, watch);
    const struct sf_resource *owner =
        watch->relation == SF_RELATION_OWNS ? sf_controller_resource(watch->controller) : NULL;
    for (const struct use *use = crew->uses; use && use < crew->uses + crew->use_count; use++) {
        if (use->source == watch->source && use->relation == watch->relation && use->owner == owner)
            return;
    }
    SF_PUSH(crew->uses, crew->use_count,
            (struct use){crew, watch->source, watch->resource, watch->relation, owner});
}

struct sf_crew *sf_crew_new(const struct sf_context *context, struct sf_dispatcher *dispatcher,
                            const sf_controller *const *controllers, size_t count)
{
    struct sf_crew *crew = SF_NEW(struct sf_crew);
    crew->context = *context;
    crew->dispatcher = dispatcher;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < controllers[i]->input_count; j++)
            attach(crew, controllers[i]->inputs[j]);
    }
    /* The overseer hears of a change before the triggers ask it about that object. */
    for (size_t i = 0; i < crew->use_count; i++) {
        if (crew->uses[i].relation == SF_RELATION_FOR)
            sf_source_listen(crew->uses[i].source, on_main_changed, &crew->uses[i]);
    }
    for (size_t i = 0; i < count; i++) {
        struct sf_runner *runner =
            sf_runner_new(controllers[i], &crew->context, sf_dispatch_soon, dispatcher);
        sf_dispatcher_add(dispatcher, runner);
        SF_PUSH(crew->members, crew->member_count,
                (struct member){sf_controller_resource(controllers[i]), runner,
                                sf_triggers_new(runner)});
    }
    return crew;
}

void sf_crew_free(struct sf_crew *crew)
{
    for (size_t i = 0; i < crew->member_count; i++) {
        sf_triggers_free(crew->members[i].triggers);
        sf_runner_free(crew->members[i].runner);
    }
    free(crew->members);
    free(crew->uses);
    free(crew);
}
