#include "cli/console_reconcile.h"

#include "base/duration.h"
#include "controller/run.h"
#include "kube/object.h"

struct bridge {
    struct sf_console *console;
    sf_manager *manager;
    struct sf_selector *everything;
    struct sf_stand_in stand_in;
    struct sf_context context;
    sf_reconcile *rc;
};

static void discover(void *user, const struct sf_discovery *question)
{
    const struct bridge *bridge = user;
    const struct sf_resource *resource;
    struct sf_error err = {0};
    sf_console_discover_version(bridge->console, question->api_version, question->plural, &resource,
                                &err);
    question->done(question->user, resource, &err);
}

/* A list is asked for in one page. */
static void forward(void *user, const struct sf_kube_request *request,
                    void (*each)(void *user, const sf_object *item))
{
    const struct bridge *bridge = user;
    struct sf_arena arena = {0};
    struct sf_error err = {0};
    struct sf_kube_request plain = *request;
    plain.may_send = NULL;
    struct sf_kube_reply reply = {.message = err.message};
    reply.status = sf_console_call_verbatim(bridge->console, &plain, &arena, &reply.body, &err);
    SF_EACH (entry, sf_member(reply.body, "items")) {
        const sf_object *item =
            sf_object_new(entry.value, request->resource->api_version, request->resource->kind);
        if (each && item)
            each(request->user, item);
        sf_object_unref(item);
    }
    request->done(request->user, &reply);
    sf_arena_clear(&arena);
}

static sf_status flush(void *user, sf_reconcile *rc)
{
    (void)user, (void)rc;
    return SF_OK;
}

static void release_bridge(void *thing)
{
    struct bridge *bridge = thing;
    sf_reconcile_free(bridge->rc);
    sf_selector_free(bridge->everything);
    sf_manager_free(bridge->manager);
}

sf_reconcile *sf_console_reconcile(struct sf_console *console, const struct sf_resource *resource,
                                   const sf_object *object, struct sf_arena *arena)
{
    struct bridge *bridge = sf_arena_alloc(arena, 1, sizeof *bridge);
    *bridge = (struct bridge){console, sf_manager_new("shardfleet"),
                              .stand_in = {discover, forward, flush, bridge}};
    sf_selector_parse("", &bridge->everything, NULL);
    bridge->context = (struct sf_context){
        .selector = bridge->everything, .overseer = sf_no_overseer, .stand_in = &bridge->stand_in};
    sf_controller_options options = {sizeof options, "command", resource->api_version,
                                     resource->plural};
    sf_controller *controller = sf_controller_add(bridge->manager, &options);
    controller->inputs[0]->resource = resource;
    bridge->rc = sf_reconcile_new(&(struct sf_run_options){.controller = controller,
                                                           .context = &bridge->context,
                                                           .object = sf_object_ref(object),
                                                           .tenant = sf_namespace(object)});
    sf_arena_keep(arena, bridge, release_bridge);
    return bridge->rc;
}
