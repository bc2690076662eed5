/* What becomes of a plan that has changes.
 *
 * A plan that waits is not kept. Only its id is, in the status, so it holds no worker and no disk
 * and any shard can take it up. Once it is approved a new plan is made, and that one is applied if
 * it has the same id. */
#include "base/json.h"
#include "base/text.h"
#include "workspace/run_steps.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* So that status.plan fits the annotation that mirrors the status of Crossplane's kinds. */
    MAX_SHOWN_RESOURCES = 100,
    MAX_SHOWN_ADDRESS = 300,
};

const char *sf_run_describe_plan(struct sf_workspace_run *run, const struct sf_plan *plan)
{
    return sf_arena_format(&run->arena,
                           "%" PRId64 " to add, %" PRId64 " to change, %" PRId64 " to destroy",
                           plan->add, plan->change, plan->destroy);
}

static sf_status identify(struct sf_workspace_run *run)
{
    const char *digest;
    if (sf_executor_digest_plan(run->executor, &digest) != SF_OK ||
        (!run->store.head && sf_run_commit(run) != SF_OK))
        return run->failure->err.code;
    run->trace.entry.plan =
        sf_plan_id(&run->arena, digest, sf_run_salt(run), run->store.manifest.last_applied);
    return SF_OK;
}

static const char *list_changes(struct sf_workspace_run *run, const struct sf_plan *plan)
{
    struct sf_buf text = {0};
    for (const struct sf_planned_change *change = plan->changes; change; change = change->next)
        sf_buf_printf(&text, "  %s %s (%s)\n", sf_action_sign(change->action), change->address,
                      change->action);
    sf_buf_printf(&text, "\nPlan: %s.\n", sf_run_describe_plan(run, plan));
    return sf_arena_keep(&run->arena, sf_buf_take(&text), free);
}

/* The text that people have read, if this is the plan that was waiting. Otherwise NULL. */
static const char *earlier_text(struct sf_workspace_run *run)
{
    sf_value shown = sf_get(run->order.workspace, "/status/plan");
    const char *id = run->trace.entry.plan;
    const char *earlier_run = sf_json_string(&run->arena, sf_at(shown, "/run"));
    struct sf_stored_log stored;
    if (!id || !earlier_run || !sf_string_is(sf_at(shown, "/id"), id) ||
        sf_run_log_read(&run->store.secrets, earlier_run, &run->arena, &stored, NULL) != SF_OK)
        return NULL;
    return sf_is_empty(stored.plan) ? NULL : stored.plan;
}

/* The tool loads the providers once more to show values. That is spared where nobody has to judge
 * the plan and no value is lost by it: the state has those of a new resource, and the record of a
 * deletion goes with its Workspace. */
static sf_status keep_readable_plan(struct sf_workspace_run *run, const struct sf_plan *plan)
{
    bool loses_values = !run->order.spec->deleting && plan->change + plan->destroy > 0;
    const char *text = earlier_text(run);
    sf_status status = SF_OK;
    if (!text && (run->trace.entry.plan || loses_values))
        status = sf_executor_show_plan(run->executor, &text);
    /* A tool that cannot show a plan keeps it only from being judged. */
    if (status != SF_OK && (status != SF_ESERVER || run->waiting.reason))
        return status;
    sf_run_log_set_plan(run->trace.log, text && status == SF_OK ? text : list_changes(run, plan));
    return SF_OK;
}

static sf_value summarise(struct sf_workspace_run *run, const struct sf_plan *plan)
{
    sf_doc *shown = sf_json_doc(&run->arena);
    sf_set_string(shown, "/id", run->trace.entry.plan);
    sf_set_string(shown, "/run", run->record.id);
    sf_set_int(shown, "/add", plan->add);
    sf_set_int(shown, "/change", plan->change);
    sf_set_int(shown, "/destroy", plan->destroy);
    const struct sf_planned_change *change = plan->changes;
    for (int count = 0; change && count < MAX_SHOWN_RESOURCES; count++, change = change->next) {
        sf_doc *entry = sf_json_doc(&run->arena);
        sf_set_string(entry, "/address",
                      sf_arena_format(&run->arena, "%.*s", MAX_SHOWN_ADDRESS, change->address));
        sf_set_string(entry, "/action", change->action);
        sf_set_value(shown, "/resources/-", sf_doc_value(entry));
    }
    return sf_doc_value(shown);
}

static void explain_wait(struct sf_workspace_run *run, const struct sf_plan *plan,
                         enum sf_plan_fate fate)
{
    const char *id = run->trace.entry.plan, *counts = sf_run_describe_plan(run, plan);
    if (plan->add + plan->change + plan->destroy == 0)
        counts = "changes only to outputs or to the state";
    if (fate == SF_PLAN_NEEDS_APPROVAL)
        sf_refuse(&run->waiting, SF_AWAITING_APPROVAL,
                  "plan %s has %s; read it with `shardfleet workspace plan`, and apply it with "
                  "the annotation " SF_APPROVE_ANNOTATION "=%s",
                  id, counts, id);
    else
        sf_refuse(&run->waiting, SF_DRIFTED,
                  "plan %s has %s, and applyPolicy PlanOnly applies nothing%s", id, counts,
                  run->order.spec->deleting ? "; change that, or set deletionPolicy to Orphan"
                                            : "");
}

static void announce(struct sf_workspace_run *run, const struct sf_plan *plan, const char *earlier)
{
    sf_reconcile *rc = run->order.rc;
    const char *id = run->trace.entry.plan;
    if (run->order.is_check) {
        sf_workspace_metrics_drifted(run->order.settings->metrics);
        sf_event(rc, SF_EVENT_WARNING, "DriftDetected", "the drift check in run %s found %s",
                 run->record.id, sf_run_describe_plan(run, plan));
    }
    if (run->waiting.reason && earlier && sf_same(earlier, run->order.spec->approve))
        sf_event(rc, SF_EVENT_WARNING, "PlanChanged",
                 "plan %s was approved, but the changes are now those of plan %s; nothing was "
                 "applied",
                 earlier, id);
}

sf_status sf_run_weigh_plan(struct sf_workspace_run *run, struct sf_plan *plan)
{
    struct sf_recent_run *entry = &run->trace.entry;
    enum sf_plan_fate fate = sf_plan_fate(run->order.spec, plan);
    plan->has_changes = plan->has_changes && fate != SF_PLAN_NEEDLESS;
    if (!plan->has_changes)
        return SF_OK;
    entry->add = plan->add;
    entry->change = plan->change;
    entry->destroy = plan->destroy;
    if (fate != SF_PLAN_APPLIED && identify(run) != SF_OK)
        return run->failure->err.code;
    if (!sf_plan_may_be_applied(run->order.spec, plan, entry->plan))
        explain_wait(run, plan, fate);

    sf_value shown = sf_get(run->order.workspace, "/status/plan");
    const char *earlier = sf_json_string(&run->arena, sf_at(shown, "/id"));
    bool is_news = !entry->plan || !sf_same(entry->plan, earlier);
    if (run->waiting.reason && run->order.is_check && !is_news) {
        run->waiting_plan = shown;
        return SF_OK;
    }
    run->trace.is_shown = true;
    if (keep_readable_plan(run, plan) != SF_OK)
        return run->failure->err.code;
    if (is_news)
        announce(run, plan, earlier);
    if (run->waiting.reason)
        run->waiting_plan = summarise(run, plan);
    return SF_OK;
}
