#include "workspace/notices.h"

#include "base/alloc.h"
#include "base/json.h"
#include "workspace/spec.h"

#include <inttypes.h>

enum {
    MAX_LIST_SIZE = 400 /* of the resources in a message, which must leave room for the remedy */
};

static const char *or_unknown(const char *text)
{
    return text ? text : "(unknown)";
}

sf_value sf_condition_in(sf_value status, const char *type)
{
    SF_EACH (entry, sf_member(status, "conditions")) {
        if (sf_string_is(sf_at(entry.value, "/type"), type))
            return entry.value;
    }
    return (sf_value){0};
}

sf_value sf_condition_of(const sf_object *workspace, const char *type)
{
    return sf_condition_in(sf_get(workspace, "/status"), type);
}

void sf_drop_condition(sf_reconcile *rc, const char *type)
{
    sf_doc *status = sf_edit_status(rc);
    sf_doc *others = sf_scratch(rc);
    SF_EACH (condition, sf_at(sf_doc_value(status), "/conditions")) {
        if (!sf_string_is(sf_at(condition.value, "/type"), type))
            sf_set_value(others, "/conditions/-", condition.value);
    }
    sf_set_value(status, "/conditions", sf_at(sf_doc_value(others), "/conditions"));
}

static void describe_run(struct sf_buf *out, const struct sf_run_record *run)
{
    sf_buf_printf(out, "the %s that began at %s on %s", or_unknown(run->operation),
                  or_unknown(run->started_at), or_unknown(run->host));
}

static void describe_cut_off(struct sf_buf *out, const struct sf_run_record *run)
{
    describe_run(out, run);
    sf_buf_add_text(out, " was cut off before it could save; look for resources that it left and "
                         "the state does not know");
}

static void show_hold(sf_reconcile *rc, const struct sf_run_record *run)
{
    sf_doc *held = sf_scratch(rc);
    sf_set_string(held, "/run", run->id);
    sf_creations_write(&run->creating, held, "/resources");
    sf_set_value(sf_edit_status(rc), "/held", run->id ? sf_doc_value(held) : (sf_value){0});
}

void sf_notice_runs(sf_reconcile *rc, const struct sf_manifest *manifest)
{
    show_hold(rc, &manifest->run);
    const struct sf_run_record *run = manifest->run.id ? &manifest->run : &manifest->cut_off;
    if (!run->id) {
        sf_drop_condition(rc, "RunCutOff");
        return;
    }
    struct sf_buf message = {0};
    describe_cut_off(&message, run);
    sf_set_condition(rc, "RunCutOff", true, "NotSaved", message.data);
    sf_buf_free(&message);
}

void sf_notice_given_up(sf_reconcile *rc, const struct sf_run_record *run)
{
    struct sf_buf message = {0};
    describe_cut_off(&message, run);
    sf_event(rc, SF_EVENT_WARNING, run->resumed ? "Resumed" : "RunCutOff", "%s", message.data);
    sf_buf_free(&message);
}

/* Whoever lost a race has often lost the right to write the status too, so every run looks. */
sf_status sf_notice_states_aside(const struct sf_secrets *secrets, struct sf_failure *failure)
{
    sf_objects aside = {0};
    if (sf_secrets_list(secrets, "=aside", &aside, &failure->err) != SF_OK)
        return sf_blame(failure, "StateUnavailable", failure->err.code);
    if (aside.count == 0) {
        sf_drop_condition(secrets->rc, "StateConflict");
        return SF_OK;
    }
    char *message =
        sf_format("a state that could not be saved in its place is kept aside in Secret "
                  "%s (%zu in all); compare it with the state, then delete it",
                  sf_name(aside.items[0]), aside.count);
    sf_set_condition(secrets->rc, "StateConflict", true, "KeptAside", message);
    free(message);
    return SF_OK;
}

/* Those that are known to exist come first. */
static void list_creations(struct sf_buf *out, const struct sf_creations *creating)
{
    struct sf_buf list = {0};
    int64_t shown = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < creating->listed && list.size < MAX_LIST_SIZE; i++) {
            const struct sf_creation *item = &creating->items[i];
            if ((item->id == NULL) != pass)
                continue;
            sf_buf_printf(&list, "%s%.120s", shown++ ? ", " : "", item->address);
            if (item->id)
                sf_buf_printf(&list, " (id %.120s)", item->id);
        }
    }
    if (shown > 0)
        sf_buf_printf(out, " It was creating %s", list.data);
    if (shown > 0 && shown < creating->count)
        sf_buf_printf(out, " and %" PRId64 " more (see status.held)", creating->count - shown);
    sf_buf_add_text(out, shown > 0 ? "." : "");
    sf_buf_free(&list);
}

sf_status sf_refuse_as_held(const struct sf_run_record *run, const char *workspace,
                            const char *obstacle, struct sf_failure *failure)
{
    struct sf_buf text = {0};
    describe_run(&text, run);
    sf_buf_printf(&text, " has stored no final state%s%s.", run->cause ? ": " : "",
                  run->cause ? run->cause : "");
    list_creations(&text, &run->creating);
    if (run->aside)
        sf_buf_printf(&text,
                      " Its state is in Secret " SF_STATE_PREFIX
                      "-aside-%s-00.%s. The hold ends once that is in its place, which each retry "
                      "attempts for a backend of the module's own. Or go on without it",
                      run->aside, workspace);
    else
        sf_buf_add_text(&text, " The hold ends if that state arrives. Otherwise import or delete "
                               "what exists, and go on");
    sf_status status =
        sf_refuse(failure, "Held", "%s with the annotation " SF_RESUME_ANNOTATION "=%s%s%s",
                  text.data, run->id, obstacle ? " ; " : "", obstacle ? obstacle : "");
    sf_buf_free(&text);
    return status;
}

sf_status sf_refuse_as_set_aside(const struct sf_manifest *manifest, struct sf_failure *failure)
{
    const struct sf_run_record *last = &manifest->last_death;
    return sf_refuse(failure, "SetAside",
                     "this Workspace is taken for the cause of its shards' deaths: %" PRId64
                     " in a row died while it ran, the last being %s on %s. It may take too much "
                     "memory. No shard runs it until its spec changes, or it gets the "
                     "annotation " SF_RESUME_ANNOTATION "=%s",
                     manifest->deaths, or_unknown(last->shard), or_unknown(last->host),
                     or_unknown(last->id));
}
