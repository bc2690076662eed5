/* What people see of a run: status.phase, its entry in status.runs, and its log.
 *
 * A drift check starts unseen, and so writes nothing. It is shown from the moment that it has
 * something to tell: new changes, or a failure. */
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/dependencies.h"
#include "workspace/digest.h"
#include "workspace/notices.h"
#include "workspace/pod/courier.h"
#include "workspace/run_steps.h"

#include <inttypes.h>

enum {
    LOOK_FOR_CANCEL_MS = 250,
    DIGEST_DIGITS = 16,
};

#define HOW_TO_GO_ON                                                                               \
    "nothing runs until the Workspace or an input changes, or `shardfleet workspace resume` says " \
    "so"

static sf_value status_of(const struct sf_workspace_run *run)
{
    return sf_doc_value(sf_edit_status(run->order.rc));
}

static void put(struct sf_workspace_run *run, const struct sf_recent_run *entry)
{
    const char *dropped = sf_recent_runs_put(&run->arena, sf_edit_status(run->order.rc), entry);
    if (dropped)
        sf_run_log_delete(&run->store.secrets, dropped);
}

/* ---- Earlier runs ---- */

void sf_run_review_earlier(struct sf_workspace_run *run)
{
    const struct sf_manifest *manifest = &run->store.manifest;
    struct sf_recent_run last = sf_recent_run_read(&run->arena, sf_at(status_of(run), "/runs/0"));
    if (!sf_same(last.result, SF_RUN_INTERRUPTED) && !sf_same(last.result, SF_RUN_CUT_OFF))
        return;
    if (sf_same(last.id, manifest->last_applied)) {
        last.result = SF_RUN_SUCCEEDED;
        last.reason = NULL;
    } else {
        bool has_no_state =
            sf_same(last.id, manifest->run.id) || sf_same(last.id, manifest->cut_off.id);
        last.result = has_no_state ? SF_RUN_CUT_OFF : SF_RUN_INTERRUPTED;
    }
    put(run, &last);
}

/* A status is public and the inputs are not, so they are left out until there is a salt. */
static const char *public_digest(struct sf_workspace_run *run)
{
    const char *salt = sf_run_salt(run);
    if (!salt)
        return run->order.digest;
    return sf_short_sha256(&run->arena,
                           sf_arena_format(&run->arena, "%s %s", sf_run_digest_of_work(run), salt),
                           DIGEST_DIGITS);
}

static sf_status refuse_as_cancelled(struct sf_workspace_run *run, const char *id)
{
    return sf_refuse(run->failure, SF_RUN_CANCELLED, "run %s was cancelled; " HOW_TO_GO_ON, id);
}

static bool is_out_of_retries(const struct sf_workspace_run *run, const struct sf_recent_run *last)
{
    return run->order.spec->retry_limit && last->failures >= run->order.spec->retry_limit;
}

static sf_status refuse_as_out_of_retries(struct sf_workspace_run *run,
                                          const struct sf_recent_run *last, const char *cause)
{
    return sf_refuse(run->failure, SF_RETRY_LIMIT_REACHED,
                     "stopped by retryLimit after %" PRId64 " failed run%s; " HOW_TO_GO_ON
                     ". The last ended with %s: %s",
                     last->failures, last->failures == 1 ? "" : "s",
                     last->reason ? last->reason : "a failure", cause);
}

sf_status sf_run_check_stopped(struct sf_workspace_run *run)
{
    struct sf_recent_run last = sf_recent_run_read(&run->arena, sf_at(status_of(run), "/runs/0"));
    if (!last.digest || !sf_same(last.digest, public_digest(run)))
        return SF_OK;
    run->trace.entry.failures = last.failures;
    if (sf_same(last.result, SF_RUN_CANCELLED))
        return refuse_as_cancelled(run, last.id);
    if (!is_out_of_retries(run, &last))
        return SF_OK;
    sf_value synced = sf_condition_of(run->order.workspace, "Synced");
    const char *said = sf_json_string(&run->arena, sf_member(synced, "message"));
    if (said && sf_string_is(sf_member(synced, "reason"), SF_RETRY_LIMIT_REACHED))
        return sf_refuse(run->failure, SF_RETRY_LIMIT_REACHED, "%s", said);
    return refuse_as_out_of_retries(run, &last, "see its log");
}

/* ---- While it runs ---- */

void sf_run_say(const char *line, void *user)
{
    const struct sf_workspace_run *run = user;
    sf_run_log_add(run->trace.log, line);
    if (run->order.spec->logs_runs)
        sf_log(run->order.rc, SF_LOG_INFO, "%s", line);
}

struct sf_steering sf_run_steering_of(const struct sf_workspace_run *run, const sf_object *latest)
{
    return (struct sf_steering){
        .is_cancelled = sf_string_is(sf_annotation(latest, SF_CANCEL_ANNOTATION), run->record.id),
        .is_paused = sf_workspace_is_paused(latest)};
}

struct sf_steering sf_run_steering(const struct sf_workspace_run *run)
{
    if (run->order.courier)
        return sf_courier_steering(run->order.courier);
    const struct sf_workspace_spec *spec = run->order.spec;
    const sf_object *latest = sf_cached(run->order.rc, spec->api->api_version,
                                        SF_WORKSPACE_RESOURCE, spec->namespace_name, spec->name);
    if (!latest)
        return (struct sf_steering){0};
    struct sf_steering steering = sf_run_steering_of(run, latest);
    sf_release(run->order.rc, latest);
    return steering;
}

void sf_run_notice_cancel(struct sf_workspace_run *run, struct sf_steering steering)
{
    if (run->trace.is_cancelled || !steering.is_cancelled)
        return;
    run->trace.is_cancelled = true;
    sf_run_say("Cancelled by the annotation " SF_CANCEL_ANNOTATION, run);
}

bool sf_run_is_cancelled(void *user)
{
    struct sf_workspace_run *run = user;
    struct sf_run_trace *trace = &run->trace;
    if (trace->is_shown && !trace->has_applied && sf_now_ms() >= trace->next_look_ms) {
        trace->next_look_ms = sf_now_ms() + LOOK_FOR_CANCEL_MS;
        sf_run_notice_cancel(run, sf_run_steering(run));
    }
    return trace->is_cancelled && !trace->has_applied;
}

static void describe(struct sf_workspace_run *run, const char *result)
{
    struct sf_recent_run *entry = &run->trace.entry;
    entry->id = run->record.id;
    entry->operation = run->record.operation;
    entry->result = result;
    entry->started_at = run->record.started_at;
    entry->generation = run->record.generation;
    entry->digest = public_digest(run);
}

static void store_log(struct sf_workspace_run *run)
{
    if (!run->trace.is_stored)
        sf_run_log_store(run->trace.log, run->order.settings->controller, run->order.spec,
                         run->record.id);
    run->trace.is_stored = true;
}

sf_status sf_run_flush(struct sf_workspace_run *run)
{
    sf_reconcile *rc = run->order.rc;
    return sf_blame(run->failure, "SetupFailed",
                    sf_api_outcome(rc, sf_flush(rc), &run->failure->err));
}

sf_status sf_run_enter(struct sf_workspace_run *run, const char *phase)
{
    sf_run_say(sf_arena_format(&run->arena, "--- %s", phase), run);
    if (!run->trace.is_shown)
        return SF_OK;
    describe(run, SF_RUN_RUNNING);
    put(run, &run->trace.entry);
    sf_set_string(sf_edit_status(run->order.rc), "/phase", phase);
    sf_status status = sf_run_flush(run);
    if (status == SF_OK) /* only now, so that no log is left that the status does not list */
        store_log(run);
    return status;
}

/* ---- Its end ---- */

static const char *result_of_failure(const struct sf_workspace_run *run, sf_status status)
{
    const char *reason = run->failure->reason;
    if (run->trace.has_applied && (sf_same(reason, "Held") || sf_same(reason, "StateNotSaved")))
        return SF_RUN_CUT_OFF;
    if (run->trace.is_cancelled)
        return SF_RUN_CANCELLED;
    bool is_put_off = status == SF_ECANCELLED || sf_same(reason, "Interrupted") ||
                      sf_same(reason, "ReconcilePaused") ||
                      sf_same(reason, SF_WAITING_FOR_DEPENDENCY);
    return is_put_off ? SF_RUN_INTERRUPTED : SF_RUN_FAILED;
}

/* Trouble with the state ends when that is repaired, so it must go on being looked at. */
static bool counts_as_failure(const struct sf_recent_run *entry)
{
    return sf_same(entry->result, SF_RUN_FAILED) && !sf_has_prefix(entry->reason, "State") &&
           !sf_same(entry->reason, "Held");
}

static void judge(struct sf_workspace_run *run, sf_status status)
{
    struct sf_recent_run *entry = &run->trace.entry;
    if (status != SF_OK) {
        describe(run, result_of_failure(run, status));
        entry->reason = status == SF_ECANCELLED ? NULL : run->failure->reason;
        entry->failures += counts_as_failure(entry);
    } else if (run->trace.has_applied) {
        describe(run, SF_RUN_SUCCEEDED);
    } else {
        describe(run, run->waiting.reason ? SF_RUN_PLANNED : SF_RUN_NO_CHANGES);
        entry->operation = "plan";
    }
    entry->failures = status == SF_OK ? 0 : entry->failures;
    entry->ended_at = sf_arena_strdup(&run->arena, sf_timestamp(sf_wall_us()).text);
}

sf_status sf_run_end_trace(struct sf_workspace_run *run, sf_status status)
{
    const struct sf_recent_run *entry = &run->trace.entry;
    struct sf_failure *failure = run->failure;
    judge(run, status);
    sf_workspace_metrics_ran(run->order.settings->metrics, entry);
    if (run->trace.is_shown || sf_same(entry->result, SF_RUN_FAILED)) {
        sf_run_say(sf_arena_format(&run->arena, "--- %s%s%s", entry->result,
                                   entry->reason ? ": " : "",
                                   entry->reason ? failure->err.message : ""),
                   run);
        put(run, entry);
        sf_set_value(sf_edit_status(run->order.rc), "/phase", (sf_value){0});
        store_log(run);
    }
    if (sf_same(entry->result, SF_RUN_CANCELLED))
        return refuse_as_cancelled(run, entry->id);
    if (!counts_as_failure(entry) || !is_out_of_retries(run, entry))
        return status;
    sf_event(run->order.rc, SF_EVENT_WARNING, failure->reason, "%s", failure->err.message);
    return refuse_as_out_of_retries(run, entry, failure->err.message);
}
