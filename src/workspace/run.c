#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/crossplane/takeover.h"
#include "workspace/dependencies.h"
#include "workspace/digest.h"
#include "workspace/executor/memory.h"
#include "workspace/notices.h"
#include "workspace/outputs.h"
#include "workspace/permissions.h"
#include "workspace/pod/pods.h"
#include "workspace/pod/questions.h"
#include "workspace/run_steps.h"

#include <stdio.h>

enum {
    ADMISSION_STEP_MS = 100,
    TIME_TO_SHOW_SIZE_MS = 5000,  /* an apply can take more than its plan, as in a provisioner */
    MEMORY_STEP_BYTES = 32 << 20, /* a recorded peak is rounded up, so that it seldom changes */
};

sf_status sf_refuse_as_paused(struct sf_failure *failure)
{
    return sf_refuse(failure, "ReconcilePaused",
                     "nothing is applied or destroyed until the pause annotation is removed");
}

static sf_status check_pause(struct sf_workspace_run *run, struct sf_steering steering)
{
    return steering.is_paused ? sf_refuse_as_paused(run->failure) : SF_OK;
}

sf_status sf_run_check_still_wanted(struct sf_workspace_run *run, const struct sf_plan *plan)
{
    if (run->order.courier)
        return sf_pod_ask_to_apply(run, plan);
    const struct sf_workspace_spec *spec = run->order.spec;
    sf_request request = {.size = sizeof request,
                          .verb = SF_GET,
                          .api_version = spec->api->api_version,
                          .resource = SF_WORKSPACE_RESOURCE,
                          .target = run->order.workspace};
    const sf_object *latest;
    sf_status status = sf_call(run->order.rc, &request, &latest);
    if (sf_api_outcome(run->order.rc, status, &run->failure->err) != SF_OK)
        return sf_blame(run->failure, "SetupFailed", status);
    struct sf_workspace_spec now;
    sf_workspace_spec_read(&run->arena, latest, &now);
    if (now.deleting != spec->deleting || (now.deleting && now.orphan) ||
        !sf_same(now.uid, spec->uid))
        return sf_refuse(run->failure, "Interrupted", "the plan was overtaken by a deletion");
    struct sf_steering steering = sf_run_steering_of(run, latest);
    sf_run_notice_cancel(run, steering);
    if (run->trace.is_cancelled || !sf_plan_may_be_applied(&now, plan, run->trace.entry.plan))
        return sf_refuse(run->failure, "Interrupted", "the plan is no longer approved");
    if (!spec->deleting && sf_dependencies_check(run->order.rc, spec, run->failure) != SF_OK)
        return run->failure->err.code;
    if (sf_provider_rule_out(run->order.settings->provider, run->order.rc, 0, run->failure))
        return run->failure->err.code;
    return check_pause(run, steering);
}

/* ---- Beginning and ending ---- */

static sf_status wait_for_memory(struct sf_workspace_run *run)
{
    bool has_waited = false;
    while (!sf_ticket_admit(run->order.settings->admission, &run->ticket, sf_memory_of_self())) {
        if (!has_waited)
            sf_log(run->order.rc, SF_LOG_INFO, "waiting for other runs to free memory");
        if (!has_waited && sf_run_enter(run, "WaitingForMemory") != SF_OK)
            return run->failure->err.code;
        has_waited = true;
        if (!sf_sleep_ms(run->order.rc, ADMISSION_STEP_MS) || sf_run_is_cancelled(run))
            return sf_fail(&run->failure->err, SF_ECANCELLED, "cancelled while waiting for memory");
    }
    return check_pause(run, sf_run_steering(run));
}

static void on_measured(int64_t peak_bytes, void *user)
{
    struct sf_workspace_run *run = user;
    run->measured_bytes = peak_bytes;
    run->peak_memory_bytes = (peak_bytes / MEMORY_STEP_BYTES + 1) * MEMORY_STEP_BYTES;
    sf_ticket_measure(run->order.settings->admission, &run->ticket, run->peak_memory_bytes,
                      sf_now_ms() >= run->shown_its_size_ms);
}

/* After a plan. The peak is recorded if that costs no write of its own. */
static void learn_memory(struct sf_workspace_run *run, const struct sf_plan *plan)
{
    if (plan->has_changes)
        run->shown_its_size_ms = sf_now_ms() + TIME_TO_SHOW_SIZE_MS;
    if (run->must_close)
        run->store.manifest.peak_memory_bytes = run->peak_memory_bytes;
}

/* The attempt is recorded so that a shard's death can be laid at this Workspace's door. What this
 * process has outlived once is let off, so that a steady Workspace causes no writes. */
static sf_status begin_attempt(struct sf_workspace_run *run)
{
    struct sf_manifest *manifest = &run->store.manifest;
    if (manifest->deaths == 0 && sf_same(run->order.workdir->survived, sf_run_digest_of_work(run)))
        return SF_OK;
    run->must_close = true;
    sf_phases_begin_attempt(manifest, &run->record);
    return sf_run_commit(run);
}

/* For a run that changed nothing. If its manifest cannot be written now, a saver does it later. */
static sf_status end_attempt(struct sf_workspace_run *run, sf_status status)
{
    const struct sf_run_order *order = &run->order;
    bool has_succeeded = status == SF_OK && !run->waiting.reason;
    struct sf_run_report report = {run->record.id, SF_ENDING_FINAL,
                                   .succeeded_at = has_succeeded ? order->spec->generation : 0};
    struct sf_failure earlier = *run->failure;
    sf_phases_receive(&run->store.manifest, &report, run->store.sha256, NULL);
    sf_status committed = sf_run_commit(run);
    if (committed == SF_OK)
        sf_notice_runs(order->rc, &run->store.manifest);
    if (committed != SF_OK && run->must_close) {
        sf_savers_end_run(order->settings->savers, order->spec, &report);
        sf_savers_await(order->settings->savers, order->rc, order->spec, NULL);
    }
    if (status == SF_OK)
        return committed;
    *run->failure = earlier;
    return status;
}

/* ---- The steps ---- */

static sf_status lay_out(struct sf_workspace_run *run)
{
    const struct sf_run_order *order = &run->order;
    run->executor = sf_executor_new(&(struct sf_executor_setup){
        &order->settings->executor, order->spec, order->inputs, order->workdir, order->rc,
        order->timeout_ms, run->failure, on_measured, run, sf_run_say, sf_run_is_cancelled,
        .is_sandboxed = order->is_sandboxed});
    if (sf_run_enter(run, "Initializing") != SF_OK ||
        sf_executor_lay_out(run->executor, &run->layout) != SF_OK)
        return run->failure->err.code;
    run->trace.entry.commit = sf_arena_strdup(&run->arena, run->layout.commit);
    /* A namespace that is being deleted refuses every create, which a destroy does not need. */
    bool is_proven =
        order->spec->deleting || (run->history.applied && run->history.binding.lineage);
    if (run->layout.in_cluster_namespace && !is_proven &&
        sf_check_backend_permissions(order->rc, run->layout.in_cluster_namespace, run->failure))
        return run->failure->err.code;
    return check_pause(run, sf_run_steering(run));
}

static sf_status check_destroyable(struct sf_workspace_run *run)
{
    const struct sf_run_record *cut_off = &run->store.manifest.cut_off;
    if (run->history.binding.lineage || !cut_off->id || cut_off->resumed ||
        run->order.spec->continue_after_cut_off || cut_off->creating.count == 0)
        return SF_OK;
    return sf_refuse(run->failure, "StateMissing",
                     "the only apply was cut off before it saved any state; remove what it created "
                     "by hand, then set deletionPolicy to Orphan");
}

static sf_status make_plan(struct sf_workspace_run *run, struct sf_plan *plan)
{
    sf_status status;
    do {
        status = sf_run_bind_state(run);
        if (status == SF_OK && run->order.spec->deleting)
            status = check_destroyable(run);
        if (status == SF_OK && (status = check_pause(run, sf_run_steering(run))) == SF_OK &&
            (status = sf_run_enter(run, "Planning")) == SF_OK)
            status = sf_executor_plan(run->executor, plan);
    } while (status != SF_OK && sf_executor_wants_init(run->executor));
    if (status == SF_OK)
        learn_memory(run, plan);
    return status;
}

/* From here on the last run is no longer the whole story, and the status must say that there is a
 * state to look for, in case this process does not live to say more. */
static sf_status unsettle(struct sf_workspace_run *run, bool applies)
{
    sf_reconcile *rc = run->order.rc;
    const char *phase = run->order.spec->deleting ? "Destroying" : "Applying";
    sf_set_value(sf_edit_status(rc), "/atProvider/lastRun", (sf_value){0});
    if (applies)
        sf_set_value(sf_edit_status(rc), "/plan", (sf_value){0});
    if (applies && run->order.has_rested)
        sf_set_condition(rc, "Synced", false, phase, "");
    if ((applies ? sf_run_enter(run, phase) : sf_run_flush(run)) != SF_OK)
        return run->failure->err.code;
    if (run->order.spec->deleting)
        return SF_OK;
    return sf_inputs_keep(rc, run->order.spec, run->order.inputs, run->state, run->failure);
}

static sf_status conclude(struct sf_workspace_run *run)
{
    const struct sf_run_order *order = &run->order;
    if (run->waiting.reason && (order->spec->deleting || !run->history.binding.lineage))
        return SF_OK;
    if (!order->spec->deleting && order->courier)
        return sf_pod_publish(run, sf_at(run->state, "/outputs"));
    if (!order->spec->deleting)
        return sf_outputs_publish(order->rc, order->workspace, order->spec,
                                  &order->inputs->redactor, sf_at(run->state, "/outputs"),
                                  run->failure);
    /* The state is about to be removed, and -target makes a destroy succeed with a part undone. */
    size_t left = sf_state_resource_count(run->state);
    if (left > 0)
        return sf_refuse(run->failure, "DestroyFailed",
                         "the state still holds resources (%zu); check destroyArgs, or set "
                         "deletionPolicy to Orphan",
                         left);
    sf_takeover_delete_workspace(order->rc, run->executor, order->spec, &run->history.binding,
                                 run->failure);
    return SF_OK;
}

static sf_status execute(struct sf_workspace_run *run)
{
    struct sf_plan plan = {0};
    sf_status status = begin_attempt(run);
    if (status == SF_OK && (status = lay_out(run)) == SF_OK)
        status = make_plan(run, &plan);
    if (status == SF_OK && plan.has_changes)
        plan.has_changes = sf_policies_allow_apply(run->order.rc, run->order.spec, &run->history);
    if (status == SF_OK)
        status = sf_run_weigh_plan(run, &plan);
    bool applies = plan.has_changes && !run->waiting.reason;
    if (status == SF_OK && (applies || sf_inputs_have_changed(run->order.inputs)))
        status = unsettle(run, applies);
    if (status == SF_OK && applies && (status = sf_run_check_still_wanted(run, &plan)) == SF_OK) {
        status = sf_run_change(run, &plan);
        run->order.workdir->peak_memory_bytes = run->peak_memory_bytes;
        if (run->must_close) /* it never began, though the manifest may say so */
            sf_savers_end_run(run->order.settings->savers, run->order.spec,
                              &(struct sf_run_report){.id = run->record.id});
    } else {
        if (status != SF_OK && run->phase == SF_PHASE_RECOVERING && status != SF_ECANCELLED)
            sf_refuse_as_held(&run->store.manifest.run, run->order.spec->state_name,
                              sf_arena_strdup(&run->arena, run->failure->err.message),
                              run->failure);
        status = end_attempt(run, status);
    }
    snprintf(run->order.workdir->survived, sizeof run->order.workdir->survived, "%s",
             sf_run_digest_of_work(run));
    return status == SF_OK ? conclude(run) : run->failure->err.code;
}

static sf_status admit_and_execute(struct sf_workspace_run *run)
{
    struct sf_run_admission *admission = run->order.settings->admission;
    const struct sf_manifest *manifest = &run->store.manifest;
    run->ticket = (struct sf_ticket){
        .tenant = run->order.spec->namespace_name,
        .bytes = sf_max(manifest->peak_memory_bytes, run->order.workdir->peak_memory_bytes),
        .may_have_grown = sf_to_int(sf_get(run->order.workspace, "/status/observedGeneration"),
                                    0) != run->order.spec->generation,
        .is_suspect = manifest->deaths > 0};
    sf_ticket_join(admission, &run->ticket);
    run->trace.log = sf_run_log_new();
    run->trace.is_shown = !run->order.is_check;
    sf_status status = wait_for_memory(run);
    if (status == SF_OK)
        status = execute(run);
    int64_t cpu_ms = run->executor ? sf_executor_cpu_ms(run->executor) : 0;
    if (run->executor)
        sf_workspace_metrics_used(run->order.settings->metrics, sf_tenant(run->order.rc), cpu_ms,
                                  run->measured_bytes);
    sf_executor_free(run->executor);
    sf_ticket_leave(admission, &run->ticket);
    status = sf_run_end_trace(run, status);
    sf_run_log_close(run->trace.log, run->order.rc);
    if (run->order.courier)
        sf_pod_report_usage(run, cpu_ms);
    return status;
}

/* Inside a pod, its shard has taken these steps. */
static sf_status clear_to_execute(struct sf_workspace_run *run)
{
    if (run->order.courier)
        return SF_OK;
    sf_status status = sf_dependencies_check(run->order.rc, run->order.spec, run->failure);
    return status == SF_OK ? sf_pod_launch(run) : status;
}

/* One that never got as far as an apply can go, however broken its module is. */
static bool has_nothing_to_destroy(const struct sf_workspace_run *run)
{
    const char *lineage = run->history.binding.lineage;
    bool has_state =
        run->store.sha256 || (lineage && !sf_same(lineage, run->order.spec->forget_state));
    return run->order.spec->deleting && !has_state && !run->history.applied &&
           !run->order.spec->is_inherited;
}

sf_status sf_run_workspace(const struct sf_run_order *order, struct sf_failure *failure)
{
    struct sf_workspace_run run = {*order, failure, .shown_its_size_ms = SF_NEVER};
    run.record = (struct sf_run_record){
        .id = order->run_id ? order->run_id : sf_unique_id(&run.arena),
        .operation = order->spec->deleting ? "destroy" : "apply",
        .started_at = sf_arena_strdup(&run.arena, sf_timestamp(sf_wall_us()).text),
        .host = order->settings->host,
        .shard = sf_is_empty(sf_shard(order->rc)) ? NULL : sf_shard(order->rc),
        .process = order->settings->process,
        .generation = order->spec->generation,
    };
    struct sf_inputs inputs = {0};
    sf_status status = sf_run_open_state(&run);
    if (status == SF_OK && !has_nothing_to_destroy(&run)) {
        if (!order->inputs)
            status = sf_inputs_read(order->rc, order->spec, run.order.inputs = &inputs, failure);
        if (status == SF_OK && (status = sf_run_check_stopped(&run)) == SF_OK &&
            (status = clear_to_execute(&run)) == SF_OK)
            status = admit_and_execute(&run);
    }
    if (status == SF_OK)
        sf_set_value(sf_edit_status(order->rc), "/plan", run.waiting_plan);
    if (status == SF_OK && run.waiting.reason) {
        *failure = run.waiting;
        status = failure->err.code;
    }
    sf_inputs_free(&inputs);
    sf_store_close(&run.store);
    sf_arena_clear(&run.arena);
    return status;
}
