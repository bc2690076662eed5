/* One reconcile: see to the finalizer, ask the hook, then act on its reply. */
#include "hook/hook.h"

#include "base/clock.h"
#include "hook/caller.h"
#include "hook/children.h"

#include <shardfleet/cache.h>
#include <shardfleet/client.h>
#include <stdatomic.h>

enum {
    PLACE_WAIT_MS = 5
};

struct sf_hook_controller {
    const struct sf_hook_spec *spec;
    struct sf_hook_caller *sync;
    struct sf_hook_caller *finalize;
    struct sf_hook_caller *customize;
    atomic_int calls; /* under way */
};

struct run {
    sf_reconcile *rc;
    atomic_int *calls;
    const struct sf_hook_spec *spec;
    const sf_object *parent;
    bool finalizing;
    int64_t started_ms;
    struct sf_arena arena;
    struct sf_hook_request request;
    struct sf_related related;
    struct sf_hook_output customized; /* the customize hook's */
    struct sf_hook_output output;
    struct sf_hook_reply *reply;
    struct sf_error err;
};

static sf_status api_status(struct run *run, sf_status status)
{
    return status == SF_OK ? SF_OK : sf_fail(&run->err, status, "%s", sf_last_error(run->rc));
}

static sf_status set_finalizer(struct run *run, bool present)
{
    const sf_controller_options *options = &run->spec->options;
    if (sf_has_finalizer(run->parent, options->finalizer) == present)
        return SF_OK;
    return api_status(run, (present ? sf_add_finalizer : sf_remove_finalizer)(
                               run->rc, options->api_version, options->resource, run->parent,
                               options->finalizer));
}

/* Takes the request out of the buffer. */
static sf_status call(struct run *run, struct sf_hook_caller *caller, struct sf_buf *json,
                      struct sf_hook_output *output)
{
    /* A run that has lent its worker's place may get here while the borrower is at work. */
    bool has_place = true;
    while (has_place && atomic_fetch_add(run->calls, 1) >= sf_concurrency(run->rc)) {
        atomic_fetch_sub(run->calls, 1);
        has_place = sf_sleep_ms(run->rc, PLACE_WAIT_MS);
    }
    sf_status status = has_place ? sf_hook_call(caller, run->rc, json, output, &run->err)
                                 : sf_fail(&run->err, SF_ECANCELLED, "cancelled before the call");
    atomic_fetch_sub(run->calls, has_place);
    sf_buf_free(json);
    return status;
}

static sf_status find_related(struct run *run, struct sf_hook_caller *caller)
{
    const struct sf_hook_spec *spec = run->spec;
    struct sf_related_rules rules = {0};
    if (sf_hook_exists(&spec->customize)) {
        struct sf_buf json = {0};
        sf_buf_add_customize_request(&json, spec, run->parent);
        if (call(run, caller, &json, &run->customized) != SF_OK)
            return sf_wrap(&run->err, "customize hook");
        if (sf_customize_reply_parse(&spec->customize, sf_namespace(run->parent),
                                     &run->customized.body, &run->arena, &rules,
                                     &run->err) != SF_OK)
            return sf_wrap(&run->err, "customize hook: bad reply");
    }
    return sf_related_find(run->rc, &spec->watches, &rules, run->parent, &run->related, &run->err);
}

static sf_status ask(struct run *run, const struct sf_hook_controller *controller)
{
    struct sf_error *err = &run->err;
    const char *hook = run->finalizing ? "finalize" : "sync";
    sf_status status = find_related(run, controller->customize);
    if (status == SF_OK)
        status = sf_hook_request_gather(run->rc, run->spec, run->parent, &run->arena, &run->request,
                                        err);
    if (status != SF_OK)
        return status;
    struct sf_buf json = {0};
    run->request.question.finalizing = run->finalizing;
    sf_buf_add_hook_request(&json, &run->request, run->parent, &run->related);
    if (call(run, run->finalizing ? controller->finalize : controller->sync, &json, &run->output) !=
        SF_OK)
        return sf_wrap(err, "%s hook", hook);
    if (sf_hook_reply_parse(&run->request.question, run->output.body.data, run->output.body.size,
                            &run->arena, &run->reply, err) != SF_OK)
        return sf_wrap(err, "%s hook: bad reply", hook);
    run->reply->finalized &= run->finalizing;
    return SF_OK;
}

static bool changes_map(sf_value current, sf_value changes)
{
    SF_EACH (change, changes) {
        char *key = sf_to_string(change.key, NULL);
        sf_value now = sf_member(current, key);
        free(key);
        if (!sf_equal(now, sf_is_set(change.value) ? change.value : (sf_value){0}))
            return true;
    }
    return false;
}

/* A decorator's labels and annotations are a merge patch already: null removes a key. */
static sf_status decorate(struct run *run)
{
    const struct sf_hook_reply *reply = run->reply;
    bool labels = changes_map(sf_get(run->parent, "/metadata/labels"), reply->labels);
    bool notes = changes_map(sf_get(run->parent, "/metadata/annotations"), reply->annotations);
    if (!labels && !notes)
        return SF_OK;
    sf_doc *patch = sf_scratch(run->rc);
    if (labels)
        sf_set_value(patch, "/metadata/labels", reply->labels);
    if (notes)
        sf_set_value(patch, "/metadata/annotations", reply->annotations);
    return api_status(run, sf_call(run->rc,
                                   &(sf_request){.size = sizeof(sf_request),
                                                 .verb = SF_MERGE_PATCH,
                                                 .api_version = run->spec->options.api_version,
                                                 .resource = run->spec->options.resource,
                                                 .target = run->parent,
                                                 .body = sf_doc_value(patch)},
                                   NULL));
}

static void replace_status(struct run *run)
{
    /* Kinds with no generation, such as ConfigMap, have nowhere to record one. */
    bool observes = !run->spec->decorator && sf_generation(run->parent) > 0;
    if (!observes && !sf_is_set(run->reply->status))
        return;
    sf_doc *status = sf_edit_status(run->rc);
    sf_set_value(status, "", sf_is_set(run->reply->status) ? run->reply->status : SF_JSON("{}"));
    if (observes)
        sf_set_int(status, "/observedGeneration", sf_generation(run->parent));
}

/* While the garbage collector deletes or orphans the children, they are its business alone. */
static bool is_being_collected(const sf_object *parent)
{
    return sf_is_deleting(parent) &&
           (sf_has_finalizer(parent, "orphan") || sf_has_finalizer(parent, "foregroundDeletion"));
}

static sf_status act(struct run *run)
{
    sf_status status = decorate(run);
    if (status == SF_OK && !is_being_collected(run->parent))
        status = sf_hook_sync_children(run->rc, run->parent, &run->request, run->reply, &run->err);
    if (status != SF_OK)
        return status;
    replace_status(run);
    return run->reply->finalized ? set_finalizer(run, false) : SF_OK;
}

static sf_result succeed(const struct run *run)
{
    const struct sf_hook_reply *reply = run->reply;
    if (reply->finalized)
        return sf_done();
    if (reply->resync_after_ms)
        return sf_requeue_after_ms(reply->resync_after_ms);
    /* Metacontroller calls a hook again after writing its status, and some hooks step through
     * phases that way. With backoff, one that writes the time there cannot spin. */
    bool moved_on = run->spec->follows_status && sf_is_set(reply->status) &&
                    !sf_json_contains(sf_get(run->parent, "/status"), reply->status);
    /* Nothing but a child's change would call an unfinished finalize hook again. */
    bool would_stall = run->finalizing && !run->request.question.has_children;
    return moved_on || would_stall ? sf_requeue() : sf_done();
}

static sf_result fail(struct run *run, sf_status status)
{
    int64_t timeout_ms = run->spec->options.timeout_ms;
    int64_t retry_after_ms = sf_max(run->output.retry_after_ms, run->customized.retry_after_ms);
    if (status == SF_ETHROTTLED && retry_after_ms)
        return sf_postpone(run->rc, retry_after_ms, "%s", run->err.message);
    if (status == SF_ECONFLICT)
        return sf_requeue();
    /* The manager's clock for the timeout started a moment before ours. */
    bool ran_out = timeout_ms && sf_now_ms() - run->started_ms >= timeout_ms * 9 / 10;
    if (status == SF_ECANCELLED && ran_out)
        status = sf_fail(&run->err, SF_ETIMEOUT, "%s: timed out after %s", run->err.message,
                         sf_duration_text(timeout_ms).text);
    if (status != SF_ECANCELLED)
        sf_event(run->rc, SF_EVENT_WARNING, "SyncError", "%s", run->err.message);
    return sf_retry_because(run->rc, "%s", run->err.message);
}

static sf_result run_hook(const struct sf_hook_controller *controller, struct run *run)
{
    const struct sf_hook_spec *spec = run->spec;
    bool finalizes = sf_hook_exists(&spec->finalize);
    run->finalizing = sf_is_deleting(run->parent) ||
                      (spec->selects && !spec->selects(spec->selectors, run->parent));
    bool has_work = run->finalizing
                        ? finalizes && sf_has_finalizer(run->parent, spec->options.finalizer)
                        : sf_hook_exists(&spec->sync);

    /* This also removes a finalizer left from when there was a finalize hook. */
    sf_status status = run->finalizing && finalizes ? SF_OK : set_finalizer(run, finalizes);
    if (status == SF_OK && !has_work)
        return sf_done();
    if (status == SF_OK)
        status = ask(run, controller);
    if (status == SF_OK)
        status = act(run);
    return status == SF_OK ? succeed(run) : fail(run, status);
}

static sf_result reconcile(sf_reconcile *rc, const sf_object *parent, void *user)
{
    struct sf_hook_controller *controller = user;
    struct run run = {.rc = rc,
                      .calls = &controller->calls,
                      .spec = controller->spec,
                      .parent = parent,
                      .started_ms = sf_now_ms()};
    sf_result result = run_hook(controller, &run);
    sf_arena_clear(&run.arena);
    sf_related_free(&run.related);
    sf_buf_free(&run.customized.body);
    sf_buf_free(&run.output.body);
    return result;
}

struct sf_hook_controller *sf_hook_controller_add(sf_manager *manager,
                                                  const struct sf_hook_spec *spec)
{
    struct sf_hook_controller *hooks = SF_NEW(struct sf_hook_controller);
    *hooks = (struct sf_hook_controller){spec, sf_hook_caller_new(&spec->sync),
                                         sf_hook_caller_new(&spec->finalize),
                                         sf_hook_caller_new(&spec->customize)};
    sf_controller_options options = spec->options;
    options.size = sizeof options;
    options.reconcile = reconcile;
    options.user = hooks;
    options.reconcile_deleting = true;
    options.lends_workers = true;
    options.predicate = spec->follows_status ? sf_anything_changed : NULL;
    sf_controller *controller = sf_controller_add(manager, &options);

    for (size_t i = 0; i < spec->owns.count; i++) {
        const struct sf_hook_resource *owned = &spec->owns.items[i];
        sf_controller_owns(controller, owned->api_version, owned->resource);
    }
    for (size_t i = 0; i < spec->watches.count; i++) {
        const struct sf_hook_resource *watched = &spec->watches.items[i];
        sf_controller_follows(controller, watched->api_version, watched->resource,
                              watched->referenced_by);
    }
    return hooks;
}

void sf_hook_controller_free(struct sf_hook_controller *controller)
{
    sf_hook_caller_free(controller->sync);
    sf_hook_caller_free(controller->finalize);
    sf_hook_caller_free(controller->customize);
    free(controller);
}
