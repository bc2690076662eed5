#include "controller/call.h"

#include "base/alloc.h"
#include "base/text.h"
#include "controller/run.h"
#include "controller/sized.h"
#include "controller/source.h"
#include "kube/object.h"

enum {
    MAX_VERSION_RACES = 5,
    FINAL_SAVE_MAX_MS = 5 * 60 * 1000, /* while the Lease is renewed, the grace never ends */
    FINAL_SAVE_MIN_TRY_MS = 500,
    FINAL_SAVE_MAX_TRY_MS = 30 * 1000,
};

struct call {
    struct sf_worker_request asked;
    struct sf_kube_call *handle;

    struct sf_discovery discovery;
    const struct sf_resource *discovered;

    struct sf_kube_request request;
    bool list;
    const sf_object *reply;
    const sf_object **items;
    size_t item_count;
};

static struct call *call_of(struct sf_worker_request *asked)
{
    return SF_CONTAINER_OF(asked, struct call, asked);
}

static void note_doubt(const sf_reconcile *rc)
{
    const struct sf_overseer *overseer = &sf_run_context(rc)->overseer;
    overseer->in_doubt(overseer->user, sf_controller_resource(sf_run_controller(rc)),
                       sf_object_key(sf_run_object(rc)));
}

static void abort_call(struct sf_worker_request *asked)
{
    const struct call *call = call_of(asked);
    if (sf_kube_call_maybe_applied(call->handle) && !call->request.dry_run)
        note_doubt(asked->rc);
    sf_kube_cancel(call->handle);
}

static void on_discovered(void *user, const struct sf_resource *resource,
                          const struct sf_error *err)
{
    struct call *call = user;
    call->discovered = resource;
    sf_worker_request_finish(&call->asked, resource ? SF_OK : err->code,
                             resource ? NULL : err->message);
}

static void start_discovery(struct sf_worker_request *asked)
{
    struct call *call = call_of(asked);
    const struct sf_context *context = sf_run_context(asked->rc);
    if (context->stand_in)
        context->stand_in->discover(context->stand_in->user, &call->discovery);
    else
        call->handle = sf_kube_discover(context->kube, &call->discovery);
}

/* Returns NULL, with the reason in rc->error, if the resource cannot be found. */
static const struct sf_resource *find_resource(sf_reconcile *rc, const char *api_version,
                                               const char *plural, bool final_save)
{
    if (sf_is_empty(api_version) || sf_is_empty(plural)) {
        sf_fail(sf_run_error(rc), SF_EINVAL, "a request needs an api_version and a resource");
        return NULL;
    }
    const struct sf_watch *input = sf_controller_input(sf_run_controller(rc), api_version, plural);
    if (input)
        return input->resource;
    struct call call = {
        .asked = {.start = start_discovery, .abort = final_save ? NULL : abort_call},
        .discovery = {.api_version = api_version, .plural = plural, .done = on_discovered},
    };
    call.discovery.user = &call;
    sf_worker_request_run(rc, &call.asked);
    return call.discovered;
}

const struct sf_resource *sf_run_resource(sf_reconcile *rc, const char *api_version,
                                          const char *plural)
{
    return find_resource(rc, api_version, plural, false);
}

sf_status sf_describe(sf_reconcile *rc, const char *api_version, const char *resource,
                      const char **kind, bool *namespaced)
{
    const struct sf_resource *found = find_resource(rc, api_version, resource, false);
    if (!found)
        return sf_run_error(rc)->code;
    if (kind)
        *kind = found->kind;
    if (namespaced)
        *namespaced = found->namespaced;
    return SF_OK;
}

static bool may_write(void *user)
{
    const struct call *call = user;
    return sf_in_term(sf_run_context(call->asked.rc));
}

static void on_throttled(void *user, bool waiting)
{
    const struct call *call = user;
    sf_stopwatch_run(sf_run_budget_wait(call->asked.rc), waiting, sf_now_us());
}

static void on_item(void *user, const sf_object *item)
{
    struct call *call = user;
    SF_PUSH(call->items, call->item_count, sf_run_keep(call->asked.rc, sf_object_ref(item)));
}

/* A delete's reply is a Status or the object's last state, and a subresource's may be of another
 * kind, such as Scale. Neither belongs in a cache. */
static bool is_new_version(const struct call *call)
{
    const struct sf_kube_request *request = &call->request;
    return call->reply && request->verb != SF_GET && !request->dry_run &&
           (request->verb != SF_DELETE || sf_is_deleting(call->reply)) &&
           sf_string_is(sf_get(call->reply, "/kind"), request->resource->kind);
}

static void on_reply(void *user, const struct sf_kube_reply *reply)
{
    struct call *call = user;
    sf_reconcile *rc = call->asked.rc;
    const struct sf_resource *resource = call->request.resource;
    call->handle = NULL;
    call->asked.abort = NULL; /* offering the reply can cancel this very run */
    if (sf_may_land_later(reply) && !call->request.dry_run)
        note_doubt(rc);
    if (sf_run_draft(rc)->verbatim) {
        struct sf_buf body = {0};
        sf_buf_add_value(&body, reply->body);
        *sf_run_draft(rc)->verbatim = sf_run_keep_json(rc, &body);
    }
    if (reply->status == SF_OK && !call->list) {
        call->reply =
            sf_run_keep(rc, sf_object_new(reply->body, resource->api_version, resource->kind));
        if (is_new_version(call) && sf_run_context(rc)->sources)
            sf_sources_offer(sf_run_context(rc)->sources, resource, call->reply);
    }
    sf_worker_request_finish(&call->asked, reply->status, reply->message);
}

static void start_request(struct sf_worker_request *asked)
{
    struct call *call = call_of(asked);
    const struct sf_context *context = sf_run_context(asked->rc);
    if (context->stand_in)
        context->stand_in->send(context->stand_in->user, &call->request,
                                call->list ? on_item : NULL);
    else
        call->handle = call->list ? sf_kube_list(context->kube, &call->request, on_item)
                                  : sf_kube_send(context->kube, &call->request);
}

/* Fills `body` with the request's, and with the preconditions where the server looks for them. */
static sf_value add_preconditions(sf_doc *body, const sf_request *request, const char *version)
{
    const char *uid = sf_uid(request->target);
    if (request->verb == SF_JSON_PATCH) {
        sf_set_value(body, "", SF_JSON("[{\"op\":\"test\",\"path\":\"/metadata/uid\"}]"));
        sf_set_string(body, "/0/value", uid);
        if (version) {
            sf_set_value(body, "/-",
                         SF_JSON("{\"op\":\"test\",\"path\":\"/metadata/resourceVersion\"}"));
            sf_set_string(body, "/1/value", version);
        }
        SF_EACH (operation, request->body)
            sf_set_value(body, "/-", operation.value);
        return sf_doc_value(body);
    }
    bool deleting = request->verb == SF_DELETE;
    if (sf_is_object(request->body))
        sf_set_value(body, "", request->body);
    else if (deleting)
        sf_set_string(body, "/propagationPolicy", "Background");
    sf_set_entry(body, deleting ? "/preconditions" : "/metadata", "uid", uid);
    if (version)
        sf_set_entry(body, deleting ? "/preconditions" : "/metadata", "resourceVersion", version);
    return sf_doc_value(body);
}

static struct call prepare(sf_reconcile *rc, const sf_request *request,
                           const struct sf_resource *resource)
{
    const sf_object *target = request->target;
    const char *namespace_name = target ? sf_namespace(target) : request->namespace_name;
    bool named = request->verb != SF_CREATE || request->subresource;
    return (struct call){
        .asked = {.sends = request->verb == SF_GET ? SF_SENDS_READ : SF_SENDS_WRITE,
                  .start = start_request,
                  .abort = request->final_save ? NULL : abort_call},
        .request =
            {
                .verb = request->verb,
                .resource = resource,
                .namespace_name = namespace_name ? namespace_name : sf_namespace(sf_run_object(rc)),
                .name = !named   ? NULL
                        : target ? sf_name(target)
                                 : request->name,
                .subresource = request->subresource,
                .body = request->body,
                .dry_run = request->dry_run,
                .field_manager = sf_run_controller(rc)->field_manager,
                .lane = request->final_save ? SF_LANE_EXEMPT : SF_LANE_URGENT,
                .tenant = sf_run_tenant(rc),
                .no_retry = request->final_save,
                .may_send = request->verb == SF_GET || request->final_save ? NULL : may_write,
                .throttled = on_throttled,
                .done = on_reply,
            },
    };
}

static sf_status send_once(sf_reconcile *rc, const sf_request *request,
                           const struct sf_resource *resource, const char *version,
                           const sf_object **reply)
{
    struct call call = prepare(rc, request, resource);
    call.request.user = &call;
    sf_doc *body = NULL;
    if (request->target && request->verb != SF_GET && request->verb != SF_CREATE) {
        body = sf_doc_new();
        call.request.body = add_preconditions(body, request, version);
    }
    if (request->final_save)
        call.request.timeout_ms =
            sf_max(FINAL_SAVE_MIN_TRY_MS, sf_min(sf_grace_ms(rc), FINAL_SAVE_MAX_TRY_MS));
    sf_status status = sf_worker_request_run(rc, &call.asked);
    sf_doc_free(body);
    *reply = call.reply;
    return status;
}

static sf_status send_final_save(sf_reconcile *rc, const sf_request *request,
                                 const struct sf_resource *resource, const char *version,
                                 const sf_object **reply)
{
    int64_t give_up_ms = sf_now_ms() + FINAL_SAVE_MAX_MS;
    for (unsigned tries = 0;; tries++) {
        sf_status status = send_once(rc, request, resource, version, reply);
        int64_t pause_ms = sf_backoff_ms(50, 800, tries);
        if (!sf_is_transient(status) || sf_grace_ms(rc) <= pause_ms || sf_now_ms() > give_up_ms)
            return status;
        nanosleep(&(struct timespec){.tv_nsec = pause_ms * 1000000}, NULL);
    }
}

/* A subresource ignores the uid in these patches, so they are tied to a resourceVersion instead,
 * which is read again for as long as the uid stays the same. */
static sf_status send_by_version(sf_reconcile *rc, const sf_request *request,
                                 const struct sf_resource *resource, const sf_object **reply)
{
    const sf_request read = {.verb = SF_GET, .target = request->target};
    const sf_object *current = request->target;
    for (int races = 0;; races++) {
        sf_status status = send_once(rc, request, resource, sf_resource_version(current), reply);
        if (status != SF_ECONFLICT || races == MAX_VERSION_RACES)
            return status;
        status = send_once(rc, &read, resource, NULL, &current);
        if (status != SF_OK)
            return status;
        if (!current || !sf_same(sf_uid(current), sf_uid(request->target)))
            return sf_fail(sf_run_error(rc), SF_ECONFLICT, "%s %s was deleted and made again",
                           resource->kind, sf_object_key(request->target));
    }
}

static const char *find_fault(const sf_request *request)
{
    bool has_body = request->verb != SF_GET && request->verb != SF_DELETE;
    if (request->verb > SF_DELETE)
        return "its verb is unknown";
    if (request->verb != SF_CREATE && !request->target && sf_is_empty(request->name))
        return "it needs a target or a name";
    if (request->verb == SF_JSON_PATCH ? !sf_is_array(request->body)
                                       : has_body && !sf_is_object(request->body))
        return "its body must be a JSON object, or an array for a JSON Patch";
    if (request->if_unchanged && !request->target)
        return "if_unchanged needs a target";
    if (request->final_save && !request->if_unchanged && request->verb != SF_CREATE &&
        request->verb != SF_GET)
        return "a final save must be a create or set if_unchanged";
    return NULL;
}

static const struct sf_resource *accept_request(sf_reconcile *rc, const sf_request *request,
                                                const char *fault)
{
    if (!fault && sf_run_is_in_background(rc) && !request->final_save)
        fault = "a background task can make only final saves";
    if (!fault)
        return find_resource(rc, request->api_version, request->resource, request->final_save);
    sf_fail(sf_run_error(rc), SF_EINVAL, "bad request: %s", fault);
    return NULL;
}

sf_status sf_call(sf_reconcile *rc, const sf_request *request, const sf_object **reply)
{
    const sf_object *unwanted;
    if (!reply)
        reply = &unwanted;
    *reply = NULL;
    sf_request whole;
    if (SF_COPY_SIZED(sf_request, &whole, request, sf_run_error(rc)) != SF_OK)
        return SF_EINVAL;
    request = &whole;
    const struct sf_resource *resource = accept_request(rc, request, find_fault(request));
    if (!resource)
        return sf_run_error(rc)->code;

    const char *version = request->if_unchanged ? sf_resource_version(request->target) : NULL;
    bool merges = request->verb == SF_MERGE_PATCH || request->verb == SF_STRATEGIC_PATCH ||
                  request->verb == SF_APPLY;
    if (request->final_save && !sf_run_is_in_background(rc))
        return send_final_save(rc, request, resource, version, reply);
    if (merges && request->subresource && request->target && !version)
        return send_by_version(rc, request, resource, reply);
    return send_once(rc, request, resource, version, reply);
}

sf_status sf_call_verbatim(sf_reconcile *rc, const sf_request *request, const sf_object **reply,
                           sf_value *body)
{
    *body = (sf_value){0};
    sf_run_draft(rc)->verbatim = body;
    sf_status status = sf_call(rc, request, reply);
    sf_run_draft(rc)->verbatim = NULL;
    return status;
}

sf_status sf_list(sf_reconcile *rc, const sf_request *request, sf_objects *found)
{
    *found = (sf_objects){0};
    sf_request whole;
    if (SF_COPY_SIZED(sf_request, &whole, request, sf_run_error(rc)) != SF_OK)
        return SF_EINVAL;
    request = &whole;
    const struct sf_resource *resource = accept_request(rc, request, NULL);
    if (!resource)
        return sf_run_error(rc)->code;

    const sf_request read = {.verb = SF_GET,
                             .namespace_name = request->namespace_name,
                             .final_save = request->final_save};
    struct call call = prepare(rc, &read, resource);
    call.list = true;
    call.request.label_selector = request->label_selector;
    call.request.field_selector = request->field_selector;
    call.request.user = &call;
    sf_status status = sf_worker_request_run(rc, &call.asked);
    sf_arena_keep(sf_run_arena(rc), (void *)call.items, free);
    if (status == SF_OK)
        *found = (sf_objects){call.items, call.item_count};
    return status;
}
