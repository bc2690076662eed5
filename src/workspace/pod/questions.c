#include "workspace/pod/questions.h"

#include "base/json.h"
#include "base/text.h"
#include "workspace/claim.h"
#include "workspace/outputs.h"
#include "workspace/pod/courier.h"

/* The status goes with the question, and the shard has written it before it answers. */
static sf_status ask(struct sf_workspace_run *run, const char *kind, sf_doc *question,
                     sf_value *answer)
{
    sf_set_string(question, "/kind", kind);
    sf_flush(run->order.rc);
    return sf_courier_ask(run->order.courier, question, &run->arena, answer, run->failure);
}

/* ---- Is this state another Workspace's? ---- */

static void put_binding(sf_doc *question, const char *path, const struct sf_binding *binding)
{
    sf_doc *doc = sf_doc_new();
    sf_binding_write(binding, doc);
    sf_set_value(question, path, sf_doc_value(doc));
    sf_doc_free(doc);
}

sf_status sf_pod_ask_to_claim(struct sf_workspace_run *run, const struct sf_binding *found,
                              bool *has_neighbours)
{
    /* The shard has nothing to look up for a state that is yet to be made in a Secret of ours. */
    sf_value answer = {0};
    if (found->place || found->lineage) {
        sf_doc *question = sf_json_doc(&run->arena);
        put_binding(question, "/found", found);
        put_binding(question, "/known", &run->history.binding);
        sf_set_bool(question, "/applied", run->history.applied);
        if (ask(run, "claim", question, &answer) != SF_OK)
            return run->failure->err.code;
    }
    *has_neighbours = sf_to_bool(sf_at(answer, "/hasNeighbours"), false);
    sf_show_binding(run->order.rc, found);
    return SF_OK;
}

static sf_status answer_claim(struct sf_workspace_run *run, sf_value question, sf_doc *answer)
{
    struct sf_binding found;
    sf_binding_read(&run->arena, sf_at(question, "/found"), &found);
    sf_binding_read(&run->arena, sf_at(question, "/known"), &run->history.binding);
    run->history.applied = sf_to_bool(sf_at(question, "/applied"), false);
    if (!found.backend || !found.workspace)
        return sf_refuse(run->failure, "SetupFailed", "the run's pod named no state");
    bool has_neighbours = false;
    sf_status status = sf_claim_state(run->order.rc, run->order.workspace, run->order.spec,
                                      &run->history, &found, &has_neighbours, run->failure);
    sf_set_bool(answer, "/hasNeighbours", has_neighbours);
    return status;
}

/* ---- May this plan be applied? ---- */

sf_status sf_pod_ask_to_apply(struct sf_workspace_run *run, const struct sf_plan *plan)
{
    sf_doc *question = sf_json_doc(&run->arena);
    sf_set_string(question, "/plan", run->trace.entry.plan);
    sf_set_int(question, "/destroy", plan->destroy);
    for (const struct sf_planned_change *change = plan->changes; change; change = change->next)
        sf_set_entry_value(question, "/actions", change->action, SF_JSON("true"));
    sf_value answer;
    sf_status status = ask(run, "apply", question, &answer);
    sf_run_notice_cancel(run, sf_run_steering(run));
    if (status == SF_OK && !sf_courier_begin_apply(run->order.courier))
        return sf_fail(&run->failure->err, SF_ECANCELLED, "the pod was told to stop");
    return status;
}

/* Whether a plan needs approval follows from its kinds of action, so one change stands for each. */
static sf_status answer_apply(struct sf_workspace_run *run, sf_value question, sf_doc *answer)
{
    struct sf_plan plan = {true, .destroy = sf_to_int(sf_at(question, "/destroy"), 0)};
    SF_EACH (action, sf_at(question, "/actions")) {
        struct sf_planned_change *change = sf_arena_alloc(&run->arena, 1, sizeof *change);
        *change = (struct sf_planned_change){"", sf_json_string(&run->arena, action.key),
                                             .next = plan.changes};
        plan.changes = change;
    }
    run->trace.entry.plan = sf_json_string(&run->arena, sf_at(question, "/plan"));
    run->trace.log = sf_run_log_new();
    sf_status status = sf_run_check_still_wanted(run, &plan);
    sf_run_log_close(run->trace.log, run->order.rc);
    sf_set_bool(answer, "/isCancelled", run->trace.is_cancelled);
    return status;
}

/* ---- Would you write the connection Secret? ---- */

sf_status sf_pod_publish(struct sf_workspace_run *run, sf_value outputs)
{
    const struct sf_run_order *order = &run->order;
    struct sf_workspace_spec spec = *order->spec;
    bool is_elsewhere = spec.connection_secret.name &&
                        !sf_same(spec.connection_secret.namespace_name, spec.state_namespace);
    if (is_elsewhere)
        spec.connection_secret.name = NULL;
    sf_status status = sf_outputs_publish(order->rc, order->workspace, &spec,
                                          &order->inputs->redactor, outputs, run->failure);
    if (status != SF_OK || !is_elsewhere)
        return status;
    /* Only the pod knows which secrets the run was given. */
    sf_value shown = sf_at(sf_doc_value(sf_edit_status(order->rc)), "/atProvider/outputs");
    sf_doc *question = sf_json_doc(&run->arena);
    SF_EACH (output, outputs) {
        const char *name = sf_json_string(&run->arena, output.key);
        sf_doc *entry = sf_json_doc(&run->arena);
        sf_set_value(entry, "/value", sf_at(output.value, "/value"));
        sf_set_bool(entry, "/sensitive", sf_type_of(sf_member(shown, name)) == SF_MISSING);
        sf_set_entry_value(question, "/outputs", name, sf_doc_value(entry));
    }
    sf_value answer;
    return ask(run, "publish", question, &answer);
}

static sf_status answer_publish(struct sf_workspace_run *run, sf_value question)
{
    return sf_outputs_publish(run->order.rc, run->order.workspace, run->order.spec,
                              &(struct sf_redactor){0}, sf_at(question, "/outputs"), run->failure);
}

/* ---- For the shard's metrics ---- */

void sf_pod_report_usage(struct sf_workspace_run *run, int64_t cpu_ms)
{
    sf_doc *usage = sf_json_doc(&run->arena);
    sf_set_string(usage, "/operation", run->trace.entry.operation);
    sf_set_string(usage, "/result", run->trace.entry.result);
    sf_set_int(usage, "/cpuMs", cpu_ms);
    sf_set_int(usage, "/peakBytes", run->measured_bytes);
    sf_courier_report(run->order.courier, "/usage", sf_doc_value(usage));
}

sf_value sf_pod_answer(const struct sf_run_order *order, const struct sf_pod_ticket *ticket,
                       sf_value question)
{
    struct sf_workspace_spec spec = *order->spec;
    spec.deleting = ticket->deleting;
    struct sf_workspace_run run = {*order, &(struct sf_failure){0}, .record.id = ticket->run_id};
    run.order.spec = &spec;
    sf_doc *answer = sf_scratch(order->rc);
    sf_value kind = sf_at(question, "/kind");
    sf_status status;
    if (sf_string_is(kind, "claim"))
        status = answer_claim(&run, question, answer);
    else if (sf_string_is(kind, "apply"))
        status = answer_apply(&run, question, answer);
    else if (sf_string_is(kind, "publish"))
        status = answer_publish(&run, question);
    else
        status = sf_refuse(run.failure, "SetupFailed",
                           "the run's image has a later shardfleet than its shard");
    sf_failure_write(status, run.failure, answer);
    sf_set_value(answer, "/number", sf_at(question, "/number"));
    sf_arena_clear(&run.arena);
    return sf_doc_value(answer);
}
