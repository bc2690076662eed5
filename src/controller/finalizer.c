#include "controller/finalizer.h"

#include "base/text.h"
#include "controller/run.h"
#include "controller/status.h"
#include "kube/object.h"

enum {
    MAX_RACES = 8
};

struct edit {
    const char *api_version;
    const char *resource;
    const char *finalizer;
    bool add;
};

static sf_value patch_for(sf_reconcile *rc, const struct edit *edit, const sf_object *object)
{
    sf_doc *patch = sf_scratch(rc);
    sf_set_value(patch, "/metadata/finalizers", SF_JSON("[]"));
    SF_EACH (finalizer, sf_member(sf_object_metadata(object), "finalizers")) {
        if (!sf_string_is(finalizer.value, edit->finalizer))
            sf_set_value(patch, "/metadata/finalizers/-", finalizer.value);
    }
    if (edit->add)
        sf_set_string(patch, "/metadata/finalizers/-", edit->finalizer);
    return sf_doc_value(patch);
}

/* The list is replaced whole, so the write holds only if nobody has touched the object since we
 * read it. On success `*object` is its newest version. */
static sf_status edit_finalizers(sf_reconcile *rc, const struct edit *edit,
                                 const sf_object **object)
{
    const char *uid = sf_uid(*object);
    for (int races = 0; sf_has_finalizer(*object, edit->finalizer) != edit->add; races++) {
        sf_request request = {.size = sizeof request,
                              .verb = SF_MERGE_PATCH,
                              .api_version = edit->api_version,
                              .resource = edit->resource,
                              .target = *object,
                              .if_unchanged = true,
                              .body = patch_for(rc, edit, *object)};
        const sf_object *newer;
        sf_status status = sf_call(rc, &request, &newer);
        if (status == SF_OK) {
            *object = newer ? newer : *object;
            return SF_OK;
        }
        if (status == SF_ECONFLICT && races < MAX_RACES) {
            request.verb = SF_GET;
            request.body = (sf_value){0};
            status = sf_call(rc, &request, &newer);
        }
        if (status == SF_OK && !(newer && sf_same(sf_uid(newer), uid)))
            status =
                sf_fail(sf_run_error(rc), SF_ENOTFOUND, "%s was deleted", sf_object_key(*object));
        if (status != SF_OK)
            return status == SF_ENOTFOUND && !edit->add ? SF_OK : status;
        *object = newer;
    }
    return SF_OK;
}

sf_status sf_add_finalizer(sf_reconcile *rc, const char *api_version, const char *resource,
                           const sf_object *object, const char *finalizer)
{
    return edit_finalizers(rc, &(struct edit){api_version, resource, finalizer, true}, &object);
}

sf_status sf_remove_finalizer(sf_reconcile *rc, const char *api_version, const char *resource,
                              const sf_object *object, const char *finalizer)
{
    return edit_finalizers(rc, &(struct edit){api_version, resource, finalizer, false}, &object);
}

static sf_result finalize(sf_reconcile *rc)
{
    const sf_controller_options *options = &sf_run_controller(rc)->options;
    if (!sf_has_finalizer(sf_run_object(rc), options->finalizer))
        return sf_done();
    sf_run_restore_status(rc);
    /* Without a finalize function, the finalizer is left from a release that had one. */
    sf_result result =
        options->finalize ? options->finalize(rc, sf_run_object(rc), options->user) : sf_done();
    if (result.verdict != SF_RESULT_DONE)
        return result;
    sf_status status = sf_remove_finalizer(rc, options->api_version, options->resource,
                                           sf_run_object(rc), options->finalizer);
    return status == SF_OK ? result : sf_retry(rc);
}

sf_result sf_run_reconciler(sf_reconcile *rc)
{
    const sf_controller_options *options = &sf_run_controller(rc)->options;
    if (sf_cancelled(rc))
        return sf_requeue();
    if (!sf_controller_wants(sf_run_controller(rc), sf_run_object(rc)))
        return sf_done();
    if (sf_is_deleting(sf_run_object(rc)) && !options->reconcile_deleting)
        return finalize(rc);
    if (options->finalize && !sf_has_finalizer(sf_run_object(rc), options->finalizer)) {
        const struct edit edit = {options->api_version, options->resource, options->finalizer,
                                  true};
        const sf_object *held = sf_run_object(rc);
        if (edit_finalizers(rc, &edit, &held) != SF_OK)
            return sf_retry(rc);
        /* Somebody else got in between, perhaps with a handoff, so the gate is asked again. */
        if (sf_spec_or_metadata_changed(sf_run_object(rc), held, NULL))
            return sf_requeue_after_ms(0);
        sf_run_replace_object(rc, held);
    }
    sf_run_restore_status(rc);
    return options->reconcile(rc, sf_run_object(rc), options->user);
}
