/* The controller: it starts the runs that are due (see run.h), and turns their outcome into
 * conditions and a time for the next. */
#include "workspace/workspace.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "base/words.h"
#include "workspace/approval.h"
#include "workspace/crossplane/definition.h"
#include "workspace/crossplane/in_use.h"
#include "workspace/crossplane/takeover.h"
#include "workspace/dependencies.h"
#include "workspace/notices.h"
#include "workspace/pod/pods.h"
#include "workspace/schedule.h"
#include "workspace/settings.h"
#include "workspace/state/store.h"

#include <shardfleet/cache.h>

enum {
    DEFAULT_DRIFT_CHECK_MS = 10 * 60 * 1000,
    DEFAULT_TIMEOUT_MS = 20 * 60 * 1000,
    FIRST_RETRY_MS = 1000,
    WORKDIR_PATIENCE_MS = 60 * 60 * 1000, /* past the time when its Workspace should be back */
};

struct sf_workspaces {
    struct sf_arena arena;
    struct sf_run_settings settings;
    struct sf_workspaces *earlier;
    int64_t drift_check_ms;
    int64_t timeout_ms;
};

/* One reconcile. */
struct visit {
    struct sf_arena arena;
    struct sf_workspace_spec spec;
    struct sf_run_order order;
    int64_t interval_ms;
    const char *last_reason; /* of Synced, as this reconcile found it */
    struct sf_failure failure;
    bool is_gone;
};

static void sign_status(const struct visit *visit)
{
    sf_doc *status = sf_edit_status(visit->order.rc);
    sf_set_string(status, "/shard", sf_shard(visit->order.rc));
    sf_set_int(status, "/observedGeneration", visit->spec.generation);
}

/* ---- Failing ---- */

/* Nothing has gone wrong that trying again could mend. Each ends with a change to something that
 * is watched. */
static bool is_rest(const char *reason)
{
    static const char *const reasons[] = {"ReconcilePaused",
                                          SF_RUN_CANCELLED,
                                          SF_RETRY_LIMIT_REACHED,
                                          SF_WAITING_FOR_DEPENDENCY,
                                          SF_WAITING_FOR_DEPENDENT,
                                          SF_DEPENDENCY_CYCLE,
                                          NULL};
    return sf_is_listed(reason, reasons) || sf_is_plan_waiting(reason);
}

static void show_rest(const struct visit *visit)
{
    const char *reason = visit->failure.reason, *message = visit->failure.err.message;
    sf_value before = sf_condition_of(visit->order.workspace, "Synced");
    bool is_trouble = sf_same(reason, SF_DRIFTED) || sf_same(reason, SF_RETRY_LIMIT_REACHED) ||
                      sf_same(reason, SF_DEPENDENCY_CYCLE);
    sf_set_condition(visit->order.rc, "Synced", false, reason, message);
    if (!sf_string_is(sf_member(before, "message"), message))
        sf_event(visit->order.rc, is_trouble ? SF_EVENT_WARNING : SF_EVENT_NORMAL, reason, "%s",
                 message);
}

/* These end when the state's Secret changes, by a late save or a person's repair. */
static void track_state(struct visit *visit)
{
    static const char *const reasons[] = {
        "Held",         "StateNotSaved", "StateMissing", "StateOutdated",
        "StateDamaged", "StateTaken",    "SetAside",     NULL};
    const sf_object *head;
    if (sf_is_listed(visit->failure.reason, reasons))
        sf_get_tracked(
            visit->order.rc, "v1", "secrets", visit->spec.state_namespace,
            sf_arena_format(&visit->arena, SF_STATE_PREFIX ".%s", visit->spec.state_name), &head);
}

static sf_result fail(struct visit *visit)
{
    sf_reconcile *rc = visit->order.rc;
    struct sf_failure *failure = &visit->failure;
    if (sf_same(failure->reason, SF_LEFT_TO_POD))
        return sf_pod_wait(&visit->order);
    if (failure->err.code == SF_ECANCELLED)
        failure->reason = "Interrupted";
    if (sf_same(failure->reason, SF_PROVIDER_RUNNING))
        return sf_takeover_wait(rc, failure);
    sign_status(visit);
    if (sf_is_set(sf_at(sf_doc_value(sf_edit_status(rc)), "/atProvider")))
        sf_set_value(sf_edit_status(rc), "/atProvider/lastRun", (sf_value){0});
    sf_set_value(sf_edit_status(rc), "/plan", (sf_value){0});
    if (is_rest(failure->reason)) {
        show_rest(visit);
        return sf_requeue_after_ms(visit->interval_ms);
    }
    sf_set_condition(rc, "Synced", false, failure->reason, failure->err.message);
    sf_event(rc, SF_EVENT_WARNING, failure->reason, "%s", failure->err.message);
    track_state(visit);
    return sf_retry_because(rc, "%s", failure->err.message);
}

/* Nothing else may happen while this process, or a dead one that shared its disk, has a state that
 * the cluster lacks. */
static sf_status check_start(struct visit *visit)
{
    struct sf_savers *savers = visit->order.settings->savers;
    sf_recent_runs_end_abandoned(&visit->arena, sf_edit_status(visit->order.rc),
                                 visit->spec.cancel);
    if (visit->spec.paused)
        return sf_refuse_as_paused(&visit->failure);
    if (!sf_is_set(sf_get(visit->order.workspace, "/status/atProvider/lastRun")))
        sf_savers_adopt(savers, &visit->spec);
    return sf_blame(&visit->failure, "StateNotSaved",
                    sf_savers_await(savers, visit->order.rc, &visit->spec, &visit->failure.err));
}

/* ---- Applying ---- */

/* How long ago the last recorded run was, or -1 if the Workspace has changed since. */
static int64_t settled_for_ms(struct visit *visit)
{
    sf_value last = sf_at(sf_doc_value(sf_edit_status(visit->order.rc)), "/atProvider/lastRun");
    const char *ended_at = sf_json_string(&visit->arena, sf_at(last, "/endedAt"));
    int64_t ended_us;
    if (!sf_string_is(sf_at(last, "/digest"), visit->order.digest) || !ended_at ||
        !sf_timestamp_parse(ended_at, &ended_us))
        return -1;
    return sf_max((sf_wall_us() - ended_us) / 1000, 0);
}

/* Whether anything but the time asks for a run. A plan that waits is as settled as one that was
 * applied, until it is approved. */
static bool has_news(struct visit *visit)
{
    const sf_object *workspace = visit->order.workspace;
    if (settled_for_ms(visit) < 0 ||
        (visit->order.inputs && sf_inputs_have_changed(visit->order.inputs)))
        return true;
    if (!sf_is_plan_waiting(visit->last_reason))
        return visit->spec.deleting ||
               !sf_string_is(sf_member(sf_condition_of(workspace, "Synced"), "status"), "True");
    sf_value id = sf_get(workspace, "/status/plan/id");
    return !sf_is_set(id) || (sf_same(visit->last_reason, SF_AWAITING_APPROVAL) &&
                              visit->spec.approve && sf_string_is(id, visit->spec.approve));
}

static bool is_due(struct visit *visit)
{
    struct sf_workdir *workdir = visit->order.workdir;
    const sf_object *workspace = visit->order.workspace;
    visit->order.is_check = !has_news(visit);
    if (!visit->order.is_check)
        return true;
    /* What we remember is out of date if another shard has had the Workspace since. */
    if (!workdir->due_ms ||
        !sf_string_is(sf_get(workspace, "/status/shard"), sf_shard(visit->order.rc)))
        workdir->due_ms = sf_now_ms() + sf_schedule_wait_ms(visit->spec.uid, visit->interval_ms,
                                                            settled_for_ms(visit), false);
    return workdir->due_ms <= sf_now_ms();
}

static void settle(struct visit *visit)
{
    sf_reconcile *rc = visit->order.rc;
    int64_t elapsed_ms = settled_for_ms(visit);
    if (elapsed_ms < 0 || visit->interval_ms >= SF_RECORDED_INTERVAL_MS) {
        sf_doc *status = sf_edit_status(rc);
        sf_set_string(status, "/atProvider/lastRun/digest", visit->order.digest);
        sf_set_string(status, "/atProvider/lastRun/endedAt", sf_micro_timestamp(sf_wall_us()).text);
        elapsed_ms = 0;
    }
    visit->order.workdir->due_ms =
        sf_now_ms() + sf_schedule_wait_ms(visit->spec.uid, visit->interval_ms, elapsed_ms, true);
}

static void succeed(struct visit *visit)
{
    sf_set_condition(visit->order.rc, "Ready", true, "Available", "");
    sf_set_condition(visit->order.rc, "Synced", true, "ReconcileSuccess", "");
    settle(visit);
}

static sf_result until_next_check(struct visit *visit)
{
    sign_status(visit);
    return sf_requeue_after_ms(visit->order.workdir->due_ms - sf_now_ms() + 1);
}

/* After a run that did not bring the resources to the spec. */
static sf_result wait_or_fail(struct visit *visit)
{
    if (!sf_is_plan_waiting(visit->failure.reason))
        return fail(visit);
    show_rest(visit);
    settle(visit);
    return until_next_check(visit);
}

static sf_result converge(struct visit *visit)
{
    sf_reconcile *rc = visit->order.rc;
    if (check_start(visit) != SF_OK)
        return fail(visit);
    if (!sf_is_set(sf_condition_of(visit->order.workspace, "Ready")))
        sf_set_condition(rc, "Ready", false, "Creating", "");
    struct sf_inputs inputs;
    visit->order.inputs = &inputs;
    sf_status status = sf_inputs_read(rc, &visit->spec, &inputs, &visit->failure);
    if (status == SF_OK && is_due(visit)) {
        sf_set_string(sf_edit_status(rc), "/shard", sf_shard(rc));
        status = sf_run_workspace(&visit->order, &visit->failure);
        if (status == SF_OK)
            succeed(visit);
    }
    sf_inputs_free(&inputs);
    visit->order.inputs = NULL;
    return status == SF_OK ? until_next_check(visit) : wait_or_fail(visit);
}

/* ---- Deleting ---- */

/* True for a Workspace in a namespace whose Secrets the shard has never been granted. Nothing was
 * done for it, and it could not be deleted otherwise. */
static bool never_had_access(const struct sf_secrets *secrets, const sf_object *workspace)
{
    sf_objects found;
    return !sf_is_set(sf_get(workspace, "/status/atProvider")) &&
           sf_string_is(sf_member(sf_condition_of(workspace, "Synced"), "reason"),
                        "StateUnavailable") &&
           sf_secrets_list(secrets, "=head", &found, NULL) == SF_EFORBIDDEN;
}

static sf_result destroy(struct visit *visit)
{
    sf_reconcile *rc = visit->order.rc;
    const sf_object *workspace = visit->order.workspace;
    struct sf_secrets secrets = {rc, visit->spec.state_namespace, visit->spec.state_name};
    if (check_start(visit) != SF_OK)
        return fail(visit);
    if (never_had_access(&secrets, workspace))
        return sf_done();
    sign_status(visit);
    sf_set_condition(rc, "Ready", false, "Deleting", "");

    bool orphan = visit->spec.orphan;
    if (!orphan && !sf_to_bool(sf_get(workspace, "/status/atProvider/destroyed"), false)) {
        if (sf_definition_check_stays(rc, visit->spec.api, &visit->failure) != SF_OK)
            return fail(visit);
        if (!is_due(visit))
            return until_next_check(visit);
        if (sf_run_workspace(&visit->order, &visit->failure) != SF_OK)
            return wait_or_fail(visit);
        /* Recorded first, or a crash after the next step would leave the state "missing". */
        sf_set_bool(sf_edit_status(rc), "/atProvider/destroyed", true);
        if (sf_flush(rc) != SF_OK)
            return sf_retry(rc);
    }
    if (sf_blame(&visit->failure, "StateUnavailable",
                 sf_store_let_go(&secrets, !orphan, &visit->failure.err)))
        return fail(visit);
    visit->is_gone = true;
    return sf_done();
}

/* ---- Runs in pods ---- */

/* The run was for the Workspace as it was then, so any change since needs another look. */
static sf_result end_pod(struct visit *visit, const struct sf_followed_pod *followed)
{
    const struct sf_pod_ticket *ticket = &followed->mailbox.ticket;
    sf_reconcile *rc = visit->order.rc;
    bool has_failed = visit->failure.err.code != SF_OK;
    visit->order.digest = ticket->digest;
    visit->spec.generation = sf_min(ticket->generation, visit->spec.generation);
    sf_result verdict = has_failed ? wait_or_fail(visit) : sf_requeue_after_ms(0);
    if (!has_failed && ticket->deleting && visit->spec.deleting)
        sf_set_bool(sf_edit_status(rc), "/atProvider/destroyed", true);
    else if (!has_failed)
        succeed(visit);
    sign_status(visit);
    struct sf_error err;
    if (sf_pod_let_go(&visit->order, followed, &err) != SF_OK)
        return sf_retry_because(rc, "%s", err.message);
    sf_reconcile_soon(rc, visit->spec.namespace_name, visit->spec.name);
    return verdict;
}

static sf_result attend(struct visit *visit)
{
    struct sf_followed_pod followed;
    switch (sf_pod_follow(&visit->order, &visit->arena, &followed, &visit->failure)) {
    case SF_POD_OUTCOME:
        return end_pod(visit, &followed);
    case SF_POD_UNDER_WAY:
        sf_set_string(sf_edit_status(visit->order.rc), "/shard", sf_shard(visit->order.rc));
        return visit->failure.err.code == SF_OK
                   ? sf_pod_wait(&visit->order)
                   : sf_retry_because(visit->order.rc, "%s", visit->failure.err.message);
    default:
        return visit->spec.deleting ? destroy(visit) : converge(visit);
    }
}

/* ---- The controller ---- */

/* A backup keeps annotations, and not the status. Comes last, when a run has found the lineage. */
static void note_lineage(struct visit *visit)
{
    sf_reconcile *rc = visit->order.rc;
    const char *lineage = sf_json_string(
        &visit->arena, sf_at(sf_doc_value(sf_edit_status(rc)), "/atProvider/lineage"));
    if (lineage && !visit->spec.deleting &&
        !sf_string_is(sf_annotation(visit->order.workspace, SF_LINEAGE_ANNOTATION), lineage))
        sf_set_annotation(rc, SF_LINEAGE_ANNOTATION, lineage);
}

static sf_result reconcile(sf_reconcile *rc, const sf_object *workspace, void *user)
{
    const struct sf_workspaces *workspaces = user;
    struct sf_workdirs *workdirs = workspaces->settings.executor.workdirs;
    struct visit visit = {0};
    if (sf_provider_rule_out(workspaces->settings.provider, rc, SF_PROVIDER_LOOK_MS,
                             &visit.failure))
        return sf_takeover_wait(rc, &visit.failure);
    const struct sf_workspace_spec *spec = &visit.spec;
    sf_run_settings_read_spec(&workspaces->settings, rc, &visit.arena, workspace, &visit.spec);
    sf_takeover_note(rc, spec);
    visit.interval_ms = spec->drift_check_ms ? spec->drift_check_ms : workspaces->drift_check_ms;
    visit.last_reason = sf_text(rc, sf_member(sf_condition_of(workspace, "Synced"), "reason"));
    visit.order = (struct sf_run_order){
        .settings = &workspaces->settings,
        .rc = rc,
        .workspace = workspace,
        .spec = spec,
        .digest = sf_schedule_digest(&visit.arena, workspace, sf_shard(rc)),
        .workdir = sf_workdir_acquire(workdirs, spec->uid),
        .timeout_ms = spec->timeout_ms ? spec->timeout_ms : workspaces->timeout_ms,
        .is_sandboxed = sf_isolation_decide(&workspaces->settings.isolation, rc, workspace, spec),
        .has_rested = is_rest(visit.last_reason) || sf_same(visit.last_reason, "Held"),
    };
    sf_result verdict = attend(&visit);
    note_lineage(&visit);
    sf_pods_pass_turn(&visit.order);
    int64_t now_ms = sf_now_ms();
    int64_t keep_until_ms = sf_max(now_ms, visit.order.workdir->due_ms) + WORKDIR_PATIENCE_MS;
    sf_workdir_release(workdirs, visit.order.workdir, visit.is_gone ? now_ms : keep_until_ms,
                       now_ms);
    sf_arena_clear(&visit.arena);
    return verdict;
}

static void count(sf_objects all, void *user)
{
    sf_workspace_metrics_count(((struct sf_workspaces *)user)->settings.metrics, all);
}

int64_t sf_workspace_timeout_ms(const struct sf_workspace_options *options)
{
    return options->tuning.timeout_ms > 0 ? options->tuning.timeout_ms : DEFAULT_TIMEOUT_MS;
}

struct sf_workspaces *sf_workspaces_add(sf_manager *manager,
                                        const struct sf_workspace_options *options,
                                        struct sf_workspaces *earlier)
{
    const struct sf_workspace_api *api = options->api ? options->api : sf_workspace_apis;
    const sf_controller_options *tuning = &options->tuning;
    struct sf_workspaces *workspaces = SF_NEW(struct sf_workspaces);
    /* The timeout and the drift checks are ours to keep, since each Workspace may have its own. */
    workspaces->drift_check_ms =
        tuning->resync_period_ms > 0 ? tuning->resync_period_ms : DEFAULT_DRIFT_CHECK_MS;
    workspaces->timeout_ms = sf_workspace_timeout_ms(options);
    sf_controller_options controller = {
        .size = sizeof controller,
        .name = tuning->name ? tuning->name : "workspace",
        .api_version = api->api_version,
        .resource = SF_WORKSPACE_RESOURCE,
        .reconcile = reconcile,
        .finalize = reconcile,
        .finalizer = "shardfleet.io/workspace", /* whatever the controller is called */

        .user = workspaces,
        .concurrency = tuning->concurrency,
        .serial = tuning->serial,
        .singleton = tuning->singleton,
        .max_per_tenant = tuning->max_per_tenant,
        .spare_worker = true,
        .debounce_ms = tuning->debounce_ms,
        .debounce_max_ms = tuning->debounce_max_ms,
        .first_retry_ms = FIRST_RETRY_MS,
    };
    if (api->provider)
        sf_takeover_adapt(&controller);
    workspaces->earlier = earlier;
    sf_run_settings_open(&workspaces->settings, &workspaces->arena, options,
                         earlier ? &earlier->settings : NULL);
    if (api->provider)
        sf_in_use_controllers_add(manager, controller.name, api, workspaces->settings.provider);
    sf_run_settings_start_saving(&workspaces->settings, sf_controller_add(manager, &controller));
    workspaces->settings.metrics = sf_workspace_metrics_new(controller.name);
    workspaces->settings.pods = sf_pods_new(options->runner);
    sf_controller_census(workspaces->settings.controller, count);
    return workspaces;
}

void sf_workspaces_free(struct sf_workspaces *workspaces)
{
    if (!workspaces)
        return;
    sf_workspace_metrics_free(workspaces->settings.metrics);
    sf_pods_free(workspaces->settings.pods);
    sf_run_settings_close(&workspaces->settings);
    sf_workspaces_free(workspaces->earlier);
    sf_arena_clear(&workspaces->arena);
    free(workspaces);
}
