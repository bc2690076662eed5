#include "base/json.h"
#include "base/text.h"
#include "workspace/claim.h"
#include "workspace/notices.h"
#include "workspace/run_steps.h"

#include <inttypes.h>

static void on_created(const struct sf_creation *made, void *journal)
{
    sf_journal_note_creation(journal, made);
}

static bool has_own_backend(const struct sf_workspace_run *run)
{
    return !sf_same(run->store.manifest.binding.backend, SF_BUILT_IN_BACKEND);
}

/* The journal comes first: whoever restarts must be able to end what the manifest begins. */
static sf_status begin(struct sf_workspace_run *run, struct sf_journal **journal)
{
    const struct sf_workspace_spec *spec = run->order.spec;
    struct sf_store *store = &run->store;
    /* The journal names the head, so there has to be one. */
    if (!store->head && sf_run_commit(run) != SF_OK)
        return run->failure->err.code;
    struct sf_journal_heading heading = {
        .run_id = run->record.id,
        .namespace_name = spec->namespace_name,
        .name = spec->name,
        .state_namespace = spec->state_namespace,
        .state_name = spec->state_name,
        .head_uid = store->head ? sf_uid(store->head) : NULL,
        .base_sha256 = store->sha256,
        .has_own_backend = has_own_backend(run),
    };
    if (sf_journal_create(run->order.settings->journal_directory, &heading,
                          heading.has_own_backend ? &(struct sf_buf){0} : &store->text, journal,
                          &run->failure->err) != SF_OK)
        return sf_blame(run->failure, "SetupFailed", run->failure->err.code);
    run->must_close = true;
    sf_phases_begin_change(&store->manifest, &run->record);
    sf_status status = sf_run_commit(run);
    if (status != SF_OK)
        sf_journal_close(*journal, true);
    return status;
}

/* Reads the state that the tool has left. After a failed apply, that failure is the one to tell. */
static sf_status read_result(struct sf_workspace_run *run, const struct sf_apply *apply,
                             sf_status applied, struct sf_run_report *report)
{
    const struct sf_binding *before = &run->history.binding;
    /* That other's state must not become ours. */
    if (apply->has_met_another && !before->lineage) {
        report->was_read = true;
        return applied;
    }
    struct sf_failure earlier = *run->failure;
    sf_status status = sf_executor_pull(run->executor, &run->state);
    if (status == SF_OK) {
        struct sf_binding found = *before;
        sf_binding_identify(&run->arena, &found, &run->history, run->state);
        report->lineage = found.lineage;
        report->serial = found.serial;
        report->resources = found.resources;
        report->was_read = true;
    }
    bool is_unchanged =
        sf_same(report->lineage, before->lineage) && report->serial <= before->serial;
    if (status == SF_OK && apply->has_created && apply->ending == SF_ENDING_FINAL &&
        (!report->lineage || is_unchanged)) {
        report->ending = SF_ENDING_CUT_OFF;
        report->cause = "the backend does not have the state that it was given";
    }
    if (applied == SF_OK)
        return status;
    *run->failure = earlier;
    return applied;
}

/* The saver has had the last word, so the manifest is read again to see what became of the run. */
static sf_status review(struct sf_workspace_run *run)
{
    struct sf_failure failure = {0};
    struct sf_secrets secrets = run->store.secrets;
    sf_store_close(&run->store);
    if (sf_store_open(&run->store, &secrets, &failure.err) != SF_OK) {
        *run->failure = failure;
        return sf_blame(run->failure, "StateUnavailable", failure.err.code);
    }
    const struct sf_manifest *manifest = &run->store.manifest;
    if (manifest->binding.backend)
        sf_show_binding(secrets.rc, &manifest->binding);
    if (manifest->run.aside)
        sf_notice_states_aside(&secrets, &failure);
    struct sf_manifest next = *manifest;
    struct sf_opening opening = {run->record.process, run->order.spec->generation,
                                 .continue_after_cut_off = run->order.spec->continue_after_cut_off};
    enum sf_phase phase = sf_phases_open(&next, &opening);
    sf_notice_runs(secrets.rc, &next);
    if (phase == SF_PHASE_HELD || phase == SF_PHASE_RECOVERING)
        return sf_refuse_as_held(&manifest->run, secrets.workspace, NULL, run->failure);
    return SF_OK;
}

static void announce(struct sf_workspace_run *run, const struct sf_plan *plan)
{
    const char *commit = run->layout.commit;
    /* The run's id keeps this from being taken for a repeat of the last. */
    sf_event(run->order.rc, SF_EVENT_NORMAL, run->order.spec->deleting ? "Destroyed" : "Applied",
             "%s generation %" PRId64 "%s%.12s in run %s: %" PRId64 " added, %" PRId64
             " changed, %" PRId64 " destroyed",
             run->order.spec->deleting ? "destroyed" : "applied", run->order.spec->generation,
             commit ? " at commit " : "", commit ? commit : "", run->record.id, plan->add,
             plan->change, plan->destroy);
}

static void announce_start(struct sf_workspace_run *run, const struct sf_plan *plan)
{
    const char *approved = run->trace.entry.plan;
    sf_log(run->order.rc, SF_LOG_INFO, "%s started as run %s", run->record.operation,
           run->record.id);
    sf_event(run->order.rc, SF_EVENT_NORMAL, run->order.spec->deleting ? "Destroying" : "Applying",
             "run %s has %s%s%s", run->record.id, sf_run_describe_plan(run, plan),
             approved ? ", as approved for plan " : "", approved ? approved : "");
    sf_flush(run->order.rc); /* only the Event is new, and that is not waited for */
}

sf_status sf_run_change(struct sf_workspace_run *run, const struct sf_plan *plan)
{
    const struct sf_run_order *order = &run->order;
    struct sf_savers *savers = order->settings->savers;
    run->record.creating = plan->creating;
    struct sf_journal *journal = NULL;
    if (begin(run, &journal) != SF_OK)
        return run->failure->err.code;
    sf_savers_start(savers, journal);
    announce_start(run, plan);
    const char *stale_lock_host = sf_arena_strdup(&run->arena, run->store.manifest.cut_off.host);
    struct sf_apply apply = {sf_journal_state_path(journal), stale_lock_host, on_created, journal};
    sf_status status = sf_executor_apply(run->executor, &apply);
    run->trace.has_applied = true;
    if (apply.has_broken_lock)
        sf_event(order->rc, SF_EVENT_WARNING, "LockBroken",
                 "removed the state lock that the run cut off on %s had left", stale_lock_host);
    if (status == SF_OK)
        announce(run, plan);

    struct sf_run_report report = {run->record.id, apply.ending, apply.cause,
                                   .succeeded_at = status == SF_OK ? order->spec->generation : 0};
    status = read_result(run, &apply, status, &report);
    sf_savers_end_run(savers, order->spec, &report);
    run->must_close = false;
    struct sf_error err;
    if (sf_savers_await(savers, order->rc, order->spec, &err) != SF_OK)
        return sf_refuse(run->failure, "StateNotSaved", "%s", err.message);
    if (sf_cancelled(order->rc) && status != SF_OK)
        return status;
    return review(run) == SF_OK ? status : run->failure->err.code;
}
