/* A reconciler's edits to its object's status and annotations, on their way to the writer. */
#include "controller/run.h"
#include "controller/writer.h"
#include "kube/object.h"

#include <stdio.h>

sf_doc *sf_edit_status(sf_reconcile *rc)
{
    if (!rc->status) {
        rc->status = sf_scratch(rc);
        sf_value status = sf_object_status(rc->written);
        if (sf_is_object(status))
            sf_set_value(rc->status, "", status);
    }
    return rc->status;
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
    if (sf_generation(rc->object))
        sf_set_int(condition, "/observedGeneration", sf_generation(rc->object));

    /* Judged against what was written, so that going there and back in one run is no change. */
    size_t index;
    sf_value written = find_condition(sf_object_status(rc->written), type, &index);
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
    if (!rc->annotations)
        rc->annotations = sf_scratch(rc);
    sf_set_entry(rc->annotations, "", key, text);
}

void sf_run_collect_edits(sf_reconcile *rc)
{
    sf_edits_free(&rc->edits);
    if (rc->status) {
        sf_value wanted = sf_doc_value(rc->status);
        rc->edits = sf_edits_of_status(sf_object_status(rc->written),
                                       sf_is_object(wanted) ? wanted : SF_JSON("{}"));
    }
    if (rc->annotations)
        sf_edits_set_annotations(&rc->edits,
                                 sf_member(sf_object_metadata(rc->written), "annotations"),
                                 sf_doc_value(rc->annotations));
}

static void start_flush(struct sf_worker_request *request)
{
    sf_reconcile *rc = request->rc;
    rc->written = sf_run_keep(rc, sf_edits_preview(&rc->edits, rc->written));
    sf_writer_add(rc->item, &rc->edits, rc->tenant);
    sf_writer_hurry(rc->item, request);
}

static void abort_flush(struct sf_worker_request *request)
{
    sf_writer_forget_waiter(request->rc->item);
}

sf_status sf_flush(sf_reconcile *rc)
{
    sf_run_collect_edits(rc);
    return sf_worker_request_run(
        rc, &(struct sf_worker_request){.start = start_flush, .abort = abort_flush});
}
