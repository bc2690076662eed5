#include "controller/detached.h"

#include "controller/background.h"
#include "controller/run.h"
#include "controller/status.h"
#include "kube/object.h"

#include <stdlib.h>

struct detached {
    const struct sf_detached_options *options;
    struct sf_context context;
    struct sf_background *background;
    sf_reconcile *rc;
    sf_result result;
    bool has_returned;
};

static sf_status hand_over(void *user, sf_reconcile *rc)
{
    const struct sf_detached_options *options = ((struct detached *)user)->options;
    struct sf_draft *draft = sf_run_draft(rc);
    struct sf_arena arena = {0};
    sf_value events = draft->note_count ? sf_run_list_events(rc, &arena) : (sf_value){0};
    free(draft->notes);
    draft->notes = NULL;
    draft->note_count = 0;
    options->flushed(options->user, sf_doc_value(sf_edit_status(rc)),
                     draft->annotations ? sf_doc_value(draft->annotations) : (sf_value){0}, events);
    sf_arena_clear(&arena);
    return SF_OK;
}

static void stop_if_idle(void *user)
{
    const struct detached *detached = user;
    if (detached->has_returned && !sf_background_is_busy(detached->background, NULL, NULL))
        sf_loop_stop(detached->context.loop);
}

static void on_returned(void *user)
{
    struct detached *detached = user;
    detached->has_returned = true;
    stop_if_idle(detached);
}

static void on_termination(void *user)
{
    const struct detached *detached = user;
    if (detached->options->may_cancel(detached->options->user))
        sf_run_cancel(detached->rc, SF_CANCEL_SHUTDOWN);
}

static void *work(void *user)
{
    struct detached *detached = user;
    const sf_controller_options *controller = &detached->options->controller->options;
    detached->result =
        controller->reconcile(detached->rc, sf_run_object(detached->rc), controller->user);
    sf_loop_post(detached->context.loop, on_returned, detached);
    return NULL;
}

static sf_reconcile *new_reconcile(const struct detached *detached)
{
    const struct sf_detached_options *options = detached->options;
    sf_doc *stub = sf_doc_new();
    sf_set_string(stub, "/metadata/name", options->name);
    sf_set_string(stub, "/metadata/namespace", options->namespace_name);
    const sf_object *object = sf_object_new(sf_doc_value(stub), "", "");
    sf_doc_free(stub);
    return sf_reconcile_new(&(struct sf_run_options){.controller = options->controller,
                                                     .context = &detached->context,
                                                     .object = object,
                                                     .tenant = options->namespace_name,
                                                     .flush = hand_over,
                                                     .user = (void *)detached});
}

sf_status sf_detached_run(const struct sf_detached_options *options, struct sf_error *err)
{
    struct sf_loop *loop = sf_kube_loop(options->kube);
    struct sf_selector *everything;
    sf_selector_parse("", &everything, NULL);
    struct detached detached = {options,
                                {loop, options->kube, everything, .overseer = sf_no_overseer}};
    detached.background =
        sf_background_new(options->controller->manager, &detached.context, stop_if_idle, &detached);
    detached.rc = new_reconcile(&detached);
    sf_loop_on_termination(loop, on_termination, &detached);
    pthread_t worker = sf_thread_start("worker", work, &detached);
    sf_loop_run(loop);
    pthread_join(worker, NULL);

    bool failed =
        detached.result.verdict == SF_RESULT_RETRY || detached.result.verdict == SF_RESULT_TERMINAL;
    *err = failed ? *sf_run_error(detached.rc) : (struct sf_error){0};
    sf_reconcile_free(detached.rc);
    sf_background_free(detached.background);
    options->controller->manager->background = NULL;
    sf_selector_free(everything);
    return err->code;
}

const sf_object *sf_detached_set_object(sf_reconcile *rc, sf_value json)
{
    const sf_object *object = sf_run_keep(rc, sf_object_new(json, NULL, NULL));
    if (object)
        sf_run_replace_object(rc, object);
    return object;
}
