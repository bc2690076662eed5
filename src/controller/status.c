#include "controller/status.h"

#include "base/duration.h"
#include "base/json.h"
#include "base/status_mirror.h"
#include "controller/recorder.h"
#include "controller/run.h"
#include "controller/writer.h"
#include "kube/object.h"

#include <stdio.h>
#include <stdlib.h>

bool sf_status_is_current(const sf_object *object)
{
    sf_value status = sf_object_status(object);
    int64_t observed = 0;
    SF_EACH (condition, sf_member(status, "conditions"))
        observed = sf_max(observed, sf_to_int(sf_member(condition.value, "observedGeneration"), 0));
    observed = sf_to_int(sf_member(status, "observedGeneration"), observed);
    return observed && observed == sf_generation(object);
}

sf_doc *sf_edit_status(sf_reconcile *rc)
{
    struct sf_draft *draft = sf_run_draft(rc);
    if (!draft->status) {
        draft->status = sf_scratch(rc);
        sf_value status = sf_object_status(draft->written);
        if (sf_is_object(status))
            sf_set_value(draft->status, "", status);
    }
    return draft->status;
}

static sf_value find_condition(sf_value status, const char *type, size_t *index)
{
    *index = 0;
    SF_EACH (condition, sf_member(status, "conditions")) {
        if (sf_string_is(sf_member(condition.value, "type"), type))
            return condition.value;
        ++*index;
    }
    return (sf_value){0};
}

void sf_set_condition(sf_reconcile *rc, const char *type, bool truth, const char *reason,
                      const char *message)
{
    const char *word = truth ? "True" : "False";
    sf_doc *condition = sf_scratch(rc);
    sf_set_string(condition, "/type", type);
    sf_set_string(condition, "/status", word);
    sf_set_string(condition, "/reason", reason ? reason : "");
    sf_set_string(condition, "/message", message ? message : "");
    if (sf_generation(sf_run_object(rc)))
        sf_set_int(condition, "/observedGeneration", sf_generation(sf_run_object(rc)));

    /* Judged against what was written, so that going there and back in one run is no change. */
    size_t index;
    sf_value written = find_condition(sf_object_status(sf_run_draft(rc)->written), type, &index);
    sf_value since = sf_member(written, "lastTransitionTime");
    if (sf_string_is(sf_member(written, "status"), word) && sf_is_string(since))
        sf_set_value(condition, "/lastTransitionTime", since);
    else
        sf_set_string(condition, "/lastTransitionTime", sf_timestamp(sf_wall_us()).text);

    sf_doc *status = sf_edit_status(rc);
    if (!sf_is_array(sf_member(sf_doc_value(status), "conditions")))
        sf_set_value(status, "/conditions", SF_JSON("[]"));
    char path[48] = "/conditions/-";
    if (find_condition(sf_doc_value(status), type, &index).json)
        snprintf(path, sizeof path, "/conditions/%zu", index);
    sf_set_value(status, path, sf_doc_value(condition));
}

void sf_set_annotation(sf_reconcile *rc, const char *key, const char *text)
{
    struct sf_draft *draft = sf_run_draft(rc);
    if (!draft->annotations)
        draft->annotations = sf_scratch(rc);
    sf_set_entry(draft->annotations, "", key, text);
}

void sf_run_restore_status(sf_reconcile *rc)
{
    const sf_object *object = sf_run_object(rc);
    if (!sf_run_controller(rc)->options.status_kept)
        return;
    sf_doc *whole = sf_scratch(rc);
    sf_set_value(whole, "", sf_get(object, ""));
    sf_set_value(whole, "/status", sf_status_whole(sf_run_arena(rc), sf_get(object, "")));
    sf_run_replace_object(rc, sf_run_keep(rc, sf_object_new(sf_doc_value(whole), NULL, NULL)));
}

/* Only a status that was edited is mirrored, so that an object that is left alone gets no write. */
static void mirror_status(sf_reconcile *rc, sf_value wanted)
{
    const char *const *kept = sf_run_controller(rc)->options.status_kept;
    if (kept && !sf_equal(wanted, sf_object_status(sf_run_draft(rc)->written)))
        sf_set_annotation(
            rc, SF_STATUS_MIRROR_ANNOTATION,
            sf_status_mirror(sf_run_arena(rc), sf_uid(sf_run_object(rc)), wanted, kept));
}

void sf_run_collect_edits(sf_reconcile *rc)
{
    struct sf_draft *draft = sf_run_draft(rc);
    sf_edits_free(&draft->edits);
    if (draft->status) {
        sf_value wanted = sf_doc_value(draft->status);
        mirror_status(rc, wanted);
        draft->edits = sf_edits_of_status(sf_object_status(draft->written),
                                          sf_is_object(wanted) ? wanted : SF_JSON("{}"));
    }
    if (draft->annotations)
        sf_edits_set_annotations(&draft->edits,
                                 sf_member(sf_object_metadata(draft->written), "annotations"),
                                 sf_doc_value(draft->annotations));
}

sf_value sf_run_list_events(sf_reconcile *rc, struct sf_arena *arena)
{
    const struct sf_draft *draft = sf_run_draft(rc);
    sf_doc *events = sf_json_doc(arena);
    sf_set_value(events, "", SF_JSON("[]"));
    for (size_t i = 0; i < draft->note_count; i++) {
        const struct sf_note *note = &draft->notes[i];
        sf_doc *event = sf_json_doc(arena);
        sf_set_string(event, "/type", note->type == SF_EVENT_WARNING ? "Warning" : "Normal");
        sf_set_string(event, "/reason", note->reason);
        sf_set_string(event, "/message", note->message);
        sf_set_value(events, "/-", sf_doc_value(event));
    }
    return sf_doc_value(events);
}

void sf_run_send_events(sf_reconcile *rc)
{
    struct sf_draft *draft = sf_run_draft(rc);
    for (size_t i = 0; i < draft->note_count; i++)
        sf_recorder_add(sf_run_recorder(rc), sf_run_object(rc), sf_run_tenant(rc),
                        &draft->notes[i]);
    free(draft->notes);
    draft->notes = NULL;
    draft->note_count = 0;
}

static void on_flushed(void *request, sf_status status, const char *message)
{
    sf_worker_request_finish(request, status, message);
}

static void start_flush(struct sf_worker_request *request)
{
    sf_reconcile *rc = request->rc;
    struct sf_draft *draft = sf_run_draft(rc);
    const char *key = sf_object_key(sf_run_object(rc));
    draft->written = sf_run_keep(rc, sf_edits_preview(&draft->edits, draft->written));
    sf_writer_add(sf_run_writer(rc), key, &draft->edits, sf_run_tenant(rc));
    sf_run_send_events(rc);
    sf_writer_hurry(sf_run_writer(rc), key, sf_run_budget_wait(rc), on_flushed, request);
}

static void abort_flush(struct sf_worker_request *request)
{
    const sf_reconcile *rc = request->rc;
    sf_writer_hurry(sf_run_writer(rc), sf_object_key(sf_run_object(rc)), NULL, NULL, NULL);
}

sf_status sf_flush(sf_reconcile *rc)
{
    const struct sf_stand_in *stand_in = sf_run_context(rc)->stand_in;
    const struct sf_run_options *options = sf_run_options(rc);
    if (options->in_background)
        return sf_fail(sf_run_error(rc), SF_EINVAL, "a background task cannot edit its object");
    if (options->flush)
        return options->flush(options->user, rc);
    sf_run_collect_edits(rc);
    if (stand_in)
        return stand_in->flush(stand_in->user, rc);
    return sf_worker_request_run(
        rc, &(struct sf_worker_request){.start = start_flush, .abort = abort_flush});
}
