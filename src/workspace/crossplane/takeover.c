#include "workspace/crossplane/takeover.h"

#include "base/text.h"
#include "workspace/crossplane/provider.h"
#include "workspace/notices.h"

void sf_takeover_adapt(sf_controller_options *options)
{
    static const char *const kept[] = {"/conditions", "/atProvider/outputs", NULL};
    options->finalizer = "finalizer.managedresource.crossplane.io";
    options->status_kept = kept;
}

sf_result sf_takeover_wait(sf_reconcile *rc, const struct sf_failure *failure)
{
    bool is_running = failure->err.code == SF_ECONFLICT;
    sf_event(rc, is_running ? SF_EVENT_NORMAL : SF_EVENT_WARNING, failure->reason, "%s",
             failure->err.message);
    return is_running ? sf_requeue_after_ms(SF_PROVIDER_LOOK_MS)
                      : sf_retry_because(rc, "%s", failure->err.message);
}

void sf_takeover_note(sf_reconcile *rc, const struct sf_workspace_spec *spec)
{
    if (spec->is_inherited)
        sf_set_bool(sf_edit_status(rc), "/atProvider/inherited", true);
}

sf_status sf_takeover_check_namesake(struct sf_executor *executor,
                                     const struct sf_workspace_spec *spec,
                                     const struct sf_history *history,
                                     const struct sf_binding *chosen, struct sf_failure *failure)
{
    if (!spec->api->provider || spec->external_name || sf_history_has_run(history) ||
        sf_same(chosen->workspace, spec->name) || sf_same(chosen->workspace, SF_DEFAULT_WORKSPACE))
        return SF_OK;
    sf_value state;
    if (sf_executor_use_workspace(executor, spec->name, false, &state) != SF_OK)
        return failure->err.code;
    if (sf_state_resource_count(state) == 0)
        return SF_OK;
    return sf_refuse(failure, "StateTaken",
                     "workspace %s of the %s backend holds a state, which may be another "
                     "namespace's; set the annotation " SF_EXTERNAL_NAME_ANNOTATION
                     " to %s to adopt it, or to %s to start from nothing",
                     spec->name, chosen->backend, spec->name, chosen->workspace);
}

void sf_takeover_record_name(sf_reconcile *rc, const sf_object *workspace, struct sf_binding *found)
{
    if (!sf_workspace_api_of(workspace)->provider ||
        !sf_is_empty(sf_text(rc, sf_annotation(workspace, SF_EXTERNAL_NAME_ANNOTATION))))
        return;
    found->external_name = found->workspace;
    sf_set_annotation(rc, SF_EXTERNAL_NAME_ANNOTATION, found->workspace);
}

void sf_takeover_record_commit(sf_reconcile *rc, const struct sf_workspace_spec *spec,
                               const char *commit)
{
    sf_doc *status = sf_edit_status(rc);
    if (spec->keeps_commit && commit) {
        sf_set_string(status, "/atProvider/remoteSource", spec->module);
        sf_set_string(status, "/atProvider/remoteCommit", commit);
    } else if (sf_is_set(sf_at(sf_doc_value(status), "/atProvider/remoteCommit"))) {
        sf_set_value(status, "/atProvider/remoteCommit", (sf_value){0});
    }
}

void sf_takeover_delete_workspace(sf_reconcile *rc, struct sf_executor *executor,
                                  const struct sf_workspace_spec *spec,
                                  const struct sf_binding *binding,
                                  const struct sf_failure *failure)
{
    if (!spec->api->provider || sf_same(binding->backend, SF_BUILT_IN_BACKEND) ||
        sf_same(binding->workspace, SF_DEFAULT_WORKSPACE))
        return;
    /* Recorded first, or a crash after the next step would leave the state "missing". */
    sf_set_bool(sf_edit_status(rc), "/atProvider/destroyed", true);
    if (sf_flush(rc) == SF_OK &&
        sf_executor_delete_workspace(executor, binding->workspace) != SF_OK)
        sf_event(rc, SF_EVENT_WARNING, "StateLeft",
                 "the empty workspace %s stays in the %s backend: %s", binding->workspace,
                 binding->backend, failure->err.message);
}

static bool is_being_created(sf_reconcile *rc)
{
    sf_value ready = sf_condition_in(sf_doc_value(sf_edit_status(rc)), "Ready");
    return !sf_is_set(ready) || sf_string_is(sf_member(ready, "reason"), "Creating");
}

bool sf_policies_allow_apply(sf_reconcile *rc, const struct sf_workspace_spec *spec,
                             const struct sf_history *history)
{
    return !spec->never_updates || spec->deleting || !history->binding.lineage ||
           (history->applied && !spec->require_state && is_being_created(rc));
}
