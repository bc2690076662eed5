/* Runs the real reconciler machinery, with a sandbox standing in for the client and the caches. */
#include "base/alloc.h"
#include "base/text.h"
#include "base/yaml.h"
#include "controller/finalizer.h"
#include "controller/run.h"
#include "controller/status.h"
#include "kube/object.h"
#include "testing/sandbox.h"

#include <string.h>

struct fault {
    sf_verb verb;
    const char *resource;
    sf_status status; /* SF_OK once it has struck */
};

struct sf_test {
    sf_manager *manager;
    struct sf_sandbox *sandbox;
    struct sf_selector *everything;
    struct sf_stand_in stand_in;
    struct sf_context context;
    struct fault *faults;
    size_t fault_count;
    struct sf_error mistake; /* in the program, which every reconcile reports */
    struct sf_error bad_put; /* which the next one reports */

    struct sf_error error;
    int64_t delay_ms;
    sf_value events;
    sf_value changes;
    struct sf_arena arena;
};

/* ---- Standing in. ---- */

static void discover(void *user, const struct sf_discovery *question)
{
    const sf_test *test = user;
    struct sf_error err = {0};
    question->done(
        question->user,
        sf_sandbox_discover(test->sandbox, question->api_version, question->plural, &err), &err);
}

static sf_status strike(const sf_test *test, const struct sf_kube_request *request,
                        struct sf_error *err)
{
    for (size_t i = 0; i < test->fault_count; i++) {
        struct fault *fault = &test->faults[i];
        if (fault->status && fault->verb == request->verb &&
            sf_same(fault->resource, request->resource->plural)) {
            sf_fail(err, fault->status, "the test made a call on %s fail", fault->resource);
            fault->status = SF_OK;
            break;
        }
    }
    return err->code;
}

static void list(const sf_test *test, const struct sf_kube_request *request,
                 void (*each)(void *user, const sf_object *item), struct sf_error *err)
{
    struct sf_selector *selector = NULL;
    sf_objects all = {0};
    if (!sf_is_empty(request->field_selector))
        sf_fail(err, SF_EINVAL, "a field selector needs a cluster");
    else if (sf_selector_parse(request->label_selector, &selector, err) == SF_OK)
        sf_sandbox_list(test->sandbox, request->resource, request->namespace_name, &all, err);
    for (size_t i = 0; i < all.count; i++) {
        if (sf_selector_matches(selector, sf_object_labels(all.items[i])))
            each(request->user, all.items[i]);
    }
    sf_selector_free(selector);
}

static void answer(void *user, const struct sf_kube_request *request,
                   void (*each)(void *user, const sf_object *item))
{
    const sf_test *test = user;
    struct sf_error err = {0};
    struct sf_kube_reply reply = {.message = err.message};
    if (each)
        list(test, request, each, &err);
    else if (strike(test, request, &err) == SF_OK)
        sf_sandbox_send(test->sandbox, request, &reply.body, &err);
    reply.status = err.code;
    request->done(request->user, &reply);
}

/* Writes what the run has set so far, as the writer would. */
static sf_status flush(void *user, sf_reconcile *rc)
{
    const sf_test *test = user;
    const struct sf_edits *edits = &sf_run_draft(rc)->edits;
    const sf_object *object = sf_run_object(rc);
    struct sf_kube_request request = {SF_GET, sf_controller_resource(sf_run_controller(rc)),
                                      sf_namespace(object), sf_name(object)};
    struct sf_error err = {0};
    struct sf_buf patch = {0};
    sf_value body;
    if (sf_edits_are_empty(edits) || sf_sandbox_send(test->sandbox, &request, &body, &err) != SF_OK)
        return SF_OK;
    object = sf_run_keep(rc, sf_object_new(body, NULL, NULL));
    if (edits->annotations.json) {
        sf_edits_annotations_patch(edits, object, &patch);
        request.verb = SF_MERGE_PATCH;
        request.body = sf_buf_value(&patch);
        sf_sandbox_send(test->sandbox, &request, &body, &err);
        sf_buf_free(&patch);
    }
    if (!err.code && sf_edits_touch_status(edits) && sf_edits_status_patch(edits, object, &patch)) {
        request.verb = SF_JSON_PATCH;
        request.subresource = request.resource->has_status ? "status" : NULL;
        request.body = sf_buf_value(&patch);
        sf_sandbox_send(test->sandbox, &request, &body, &err);
    }
    sf_buf_free(&patch);
    sf_run_draft(rc)->written = sf_run_keep(rc, sf_edits_preview(edits, sf_run_draft(rc)->written));
    return err.code ? sf_fail(sf_run_error(rc), err.code, "%s", err.message) : SF_OK;
}

/* ---- The test. ---- */

sf_test *sf_test_on(sf_manager *manager, const struct sf_origin *origin)
{
    sf_test *test = SF_NEW(sf_test);
    test->manager = manager;
    test->sandbox = sf_sandbox_new(origin);
    test->events = test->changes = SF_JSON("[]");
    sf_selector_parse("", &test->everything, NULL);
    test->stand_in = (struct sf_stand_in){discover, answer, flush, test};
    test->context = (struct sf_context){
        .selector = test->everything, .overseer = sf_no_overseer, .stand_in = &test->stand_in};
    for (size_t i = 0; i < manager->flag_count * manager->preset_count; i++) {
        const struct sf_flag_group own[] = {manager->flags[i % manager->flag_count], {0}};
        const struct sf_preset *preset = &manager->presets[i / manager->flag_count];
        if (sf_same(own->flags->name, preset->flag))
            sf_flags_set(own, preset->flag, preset->value, &test->mistake);
    }
    sf_manager_tune(manager, &(struct sf_tuning){0}, &test->mistake);
    return test;
}

sf_test *sf_test_new(sf_manager *manager)
{
    return sf_test_on(manager, NULL);
}

void sf_test_free(sf_test *test)
{
    if (!test)
        return;
    sf_manager_free(test->manager);
    sf_sandbox_free(test->sandbox);
    sf_selector_free(test->everything);
    sf_arena_clear(&test->arena);
    free(test->faults);
    free(test);
}

static sf_status put_document(const sf_test *test, const struct sf_yaml *yaml, sf_value document,
                              struct sf_error *err)
{
    if (!sf_string_is(sf_member(document, "kind"), "List")) {
        bool failed = sf_sandbox_put(test->sandbox, document, err) != SF_OK;
        return failed ? sf_yaml_fail(yaml, document, err, "%s", err->message) : SF_OK;
    }
    SF_EACH (item, sf_member(document, "items")) {
        if (put_document(test, yaml, item.value, err) != SF_OK)
            return SF_EINVAL;
    }
    return SF_OK;
}

sf_status sf_test_put_named(sf_test *test, const char *name, const char *text, size_t size)
{
    struct sf_yaml *yaml;
    sf_status status = sf_yaml_parse(name, text, size, &yaml, &test->error);
    for (size_t i = 0; status == SF_OK && i < sf_yaml_count(yaml); i++)
        status = put_document(test, yaml, sf_yaml_document(yaml, i), &test->error);
    sf_yaml_free(yaml);
    if (status != SF_OK && test->bad_put.code == SF_OK)
        test->bad_put = test->error;
    return status;
}

sf_status sf_test_put(sf_test *test, const char *text)
{
    return sf_test_put_named(test, "sf_test_put", text, strlen(text));
}

static const sf_object *send_by_name(sf_test *test, struct sf_kube_request request,
                                     const char *api_version, const char *resource,
                                     struct sf_error *err)
{
    sf_value body;
    request.resource = sf_sandbox_discover(test->sandbox, api_version, resource, err);
    request.namespace_name = request.namespace_name ? request.namespace_name : "default";
    if (!request.resource || sf_sandbox_send(test->sandbox, &request, &body, err) != SF_OK)
        return NULL;
    return sf_object_keep(&test->arena, sf_object_new(body, NULL, NULL));
}

const sf_object *sf_test_get(sf_test *test, const char *api_version, const char *resource,
                             const char *namespace_name, const char *name)
{
    return send_by_name(test, (struct sf_kube_request){SF_GET, NULL, namespace_name, name},
                        api_version, resource, &(struct sf_error){0});
}

sf_status sf_test_delete(sf_test *test, const char *api_version, const char *resource,
                         const char *namespace_name, const char *name)
{
    struct sf_kube_request request = {SF_DELETE, NULL, namespace_name, name};
    return send_by_name(test, request, api_version, resource, &test->error) ? SF_OK
                                                                            : test->error.code;
}

const struct sf_resource *sf_test_resource(sf_test *test, const char *api_version,
                                           const char *plural, struct sf_error *err)
{
    return sf_sandbox_discover(test->sandbox, api_version, plural, err);
}

sf_objects sf_test_list(sf_test *test, const char *api_version, const char *resource)
{
    sf_objects all = {0};
    struct sf_error err;
    const struct sf_resource *found =
        sf_sandbox_discover(test->sandbox, api_version, resource, &err);
    if (found)
        sf_sandbox_list(test->sandbox, found, NULL, &all, &err);
    return all;
}

void sf_test_fail_next(sf_test *test, sf_verb verb, const char *resource, sf_status status)
{
    SF_PUSH(test->faults, test->fault_count,
            (struct fault){verb, sf_arena_strdup(&test->arena, resource), status});
}

/* The controller of that name, with its resources discovered. */
static const sf_controller *prepare(sf_test *test, const char *name)
{
    const sf_manager *manager = test->manager;
    for (size_t i = 0; i < manager->controller_count; i++) {
        const sf_controller *controller = manager->controllers[i];
        if (!sf_same(controller->options.name, name))
            continue;
        for (size_t j = 0; j < controller->input_count; j++) {
            struct sf_watch *watch = controller->inputs[j];
            watch->resource = sf_sandbox_discover(test->sandbox, watch->options.api_version,
                                                  watch->options.resource, &test->error);
            if (!watch->resource)
                return NULL;
        }
        return controller;
    }
    sf_fail(&test->error, SF_EINVAL, "there is no controller named %s", name ? name : "NULL");
    return NULL;
}

static sf_outcome conclude(sf_test *test, sf_reconcile *rc, sf_result result)
{
    static const sf_outcome outcomes[] = {[SF_RESULT_DONE] = SF_OUTCOME_DONE,
                                          [SF_RESULT_REQUEUE] = SF_OUTCOME_REQUEUE,
                                          [SF_RESULT_REQUEUE_AFTER] = SF_OUTCOME_REQUEUE_AFTER,
                                          [SF_RESULT_RETRY] = SF_OUTCOME_RETRY,
                                          [SF_RESULT_TERMINAL] = SF_OUTCOME_TERMINAL,
                                          [SF_RESULT_POSTPONED] = SF_OUTCOME_REQUEUE_AFTER};
    const struct sf_draft *draft = sf_run_draft(rc);
    sf_outcome outcome = draft->is_mistaken ? SF_OUTCOME_MISTAKE : outcomes[result.verdict];
    sf_run_collect_edits(rc);
    if (flush(test, rc) != SF_OK && outcome < SF_OUTCOME_RETRY)
        outcome = SF_OUTCOME_RETRY;
    if (outcome >= SF_OUTCOME_RETRY)
        test->error = *sf_run_error(rc);
    test->delay_ms = result.delay_ms;
    test->changes = sf_sandbox_take_changes(test->sandbox);
    test->events = sf_run_list_events(rc, &test->arena);
    return outcome;
}

sf_outcome sf_test_reconcile(sf_test *test, const char *controller, const char *namespace_name,
                             const char *name)
{
    test->error = test->mistake.code ? test->mistake : test->bad_put;
    test->bad_put = (struct sf_error){0};
    test->events = test->changes = SF_JSON("[]");
    sf_sandbox_take_changes(test->sandbox);
    const sf_controller *found = test->error.code ? NULL : prepare(test, controller);
    const sf_object *object =
        !found ? NULL
               : send_by_name(test, (struct sf_kube_request){SF_GET, NULL, namespace_name, name},
                              found->options.api_version, found->options.resource, &test->error);
    if (!object)
        return SF_OUTCOME_MISTAKE;
    sf_reconcile *rc = sf_reconcile_new(&(struct sf_run_options){.controller = found,
                                                                 .context = &test->context,
                                                                 .object = sf_object_ref(object),
                                                                 .tenant = sf_namespace(object)});
    sf_outcome outcome = conclude(test, rc, sf_run_reconciler(rc));
    sf_reconcile_free(rc);
    return outcome;
}

const char *sf_test_error(const sf_test *test)
{
    return test->error.message;
}

int64_t sf_test_delay_ms(const sf_test *test)
{
    return test->delay_ms;
}

sf_value sf_test_events(const sf_test *test)
{
    return test->events;
}

sf_value sf_test_changes(const sf_test *test)
{
    return test->changes;
}
