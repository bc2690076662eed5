/* shardfleet workspace approve, cancel, resume and run. Each checks that it would have an effect,
 * and then sets one annotation. */
#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/workspace/operand.h"
#include "workspace/approval.h"
#include "workspace/dependencies.h"

#include <string.h>

static const char *status_text(struct sf_operand *operand, const char *path)
{
    return sf_json_string(&operand->arena, sf_at(operand->status, path));
}

static sf_status refuse(struct sf_operand *operand, const char *finding)
{
    return sf_fail(&operand->task->err, SF_EINVAL, "%s %s%s%s", operand->title, finding,
                   *operand->reason ? "; its reason is " : "", operand->reason);
}

/* `member` names the id in the output for programs. */
static void report(struct sf_operand *operand, const char *member, const char *id, const char *text)
{
    sf_doc *doc = sf_operand_doc(operand);
    sf_set_entry(doc, "", member, id);
    if (operand->task->json)
        sf_task_add_json(operand->task, doc);
    else
        sf_page_line(&operand->task->page, SF_PLAIN, "%s", text);
}

static sf_status approve(struct sf_operand *operand)
{
    const char *id = status_text(operand, "/plan/id");
    if (!id)
        return refuse(operand, "has no plan that waits");
    if (sf_same(operand->reason, SF_DRIFTED))
        return refuse(operand, "has the applyPolicy PlanOnly, under which no plan is applied");
    if (operand->argument && !sf_same(operand->argument, id))
        return sf_fail(
            &operand->task->err, SF_EINVAL,
            "the plan that waits is %s, not %s; read it with `shardfleet workspace plan`", id,
            operand->argument);
    if (sf_operand_annotate(operand, SF_APPROVE_ANNOTATION, id) != SF_OK)
        return operand->task->err.code;
    sf_value plan = sf_at(operand->status, "/plan");
    report(operand, "plan", id,
           sf_arena_format(&operand->arena,
                           "Approved plan %s of %s: %d to add, %d to change, %d to destroy.", id,
                           operand->title, (int)sf_to_int(sf_at(plan, "/add"), 0),
                           (int)sf_to_int(sf_at(plan, "/change"), 0),
                           (int)sf_to_int(sf_at(plan, "/destroy"), 0)));
    return SF_OK;
}

static sf_status cancel(struct sf_operand *operand)
{
    const char *id = operand->newest.id;
    if (!id || !sf_same(operand->newest.result, SF_RUN_RUNNING))
        return refuse(operand, "has no run under way");
    if (operand->argument && !sf_same(operand->argument, id))
        return sf_fail(&operand->task->err, SF_EINVAL, "the run under way is %s, not %s", id,
                       operand->argument);
    if (sf_operand_annotate(operand, SF_CANCEL_ANNOTATION, id) != SF_OK)
        return operand->task->err.code;
    report(operand, "run", id,
           sf_arena_format(&operand->arena, "Cancelling run %s of %s. It saves its state first.",
                           id, operand->title));
    return SF_OK;
}

static bool needs_resume(const struct sf_operand *operand)
{
    return sf_same(operand->reason, "Held") || sf_same(operand->reason, "SetAside");
}

/* The run that has stopped it, or NULL. */
static const char *run_to_resume(struct sf_operand *operand)
{
    if (sf_same(operand->reason, "Held"))
        return status_text(operand, "/held/run");
    if (sf_same(operand->reason, "SetAside")) {
        const char *sign = strrchr(operand->message, '=');
        return sign ? sign + 1 : NULL;
    }
    bool is_stopped = sf_same(operand->reason, SF_RUN_CANCELLED) ||
                      sf_same(operand->reason, SF_RETRY_LIMIT_REACHED);
    return is_stopped ? operand->newest.id : NULL;
}

static void list_doubts(struct sf_operand *operand)
{
    sf_value resources = sf_at(operand->status, "/held/resources");
    if (operand->task->json || sf_count(resources) == 0)
        return;
    struct sf_page *page = &operand->task->page;
    sf_page_line(page, SF_WARNING, "Any of these that the state lacks will be created again:");
    SF_EACH (resource, resources) {
        const char *address = sf_json_string(&operand->arena, sf_at(resource.value, "/address"));
        sf_page_line(page, SF_PLAIN, "  %s", address ? address : "");
    }
}

static sf_status resume(struct sf_operand *operand)
{
    if (sf_workspace_is_paused(operand->object))
        return refuse(operand, "is paused, which ends when its paused annotation is removed");
    const char *id = run_to_resume(operand);
    if (!id)
        return refuse(operand, "is not held, set aside, cancelled or out of retries");
    if (operand->argument && !sf_same(operand->argument, id))
        return sf_fail(&operand->task->err, SF_EINVAL, "the run that stopped it is %s, not %s", id,
                       operand->argument);
    if (sf_operand_annotate(operand, SF_RESUME_ANNOTATION, id) != SF_OK)
        return operand->task->err.code;
    report(operand, "run", id,
           sf_arena_format(&operand->arena, "%s goes on after run %s.", operand->title, id));
    list_doubts(operand);
    return SF_OK;
}

static sf_status request_run(struct sf_operand *operand)
{
    if (sf_workspace_is_paused(operand->object))
        return refuse(operand, "is paused, so remove its paused annotation");
    if (needs_resume(operand))
        return refuse(operand, "runs only after `shardfleet workspace resume`");
    if (sf_same(operand->reason, SF_WAITING_FOR_DEPENDENCY) ||
        sf_same(operand->reason, SF_WAITING_FOR_DEPENDENT) ||
        sf_same(operand->reason, SF_DEPENDENCY_CYCLE))
        return sf_fail(&operand->task->err, SF_EINVAL, "%s cannot run yet: %s", operand->title,
                       operand->message);
    const char *newest = operand->newest.id;
    const char *request =
        sf_arena_format(&operand->arena, "%s%s%s", sf_micro_timestamp(sf_wall_us()).text,
                        newest ? " after " : "", newest ? newest : "");
    if (sf_operand_annotate(operand, SF_RUN_ANNOTATION, request) != SF_OK)
        return operand->task->err.code;
    report(operand, "after", newest,
           sf_arena_format(&operand->arena, "Asked for a run of %s.", operand->title));
    return SF_OK;
}

static int run_approve(int argc, char **argv)
{
    return sf_operand_operate(&sf_workspace_approve_command, 1, 2, approve, argc, argv);
}

static int run_cancel(int argc, char **argv)
{
    return sf_operand_operate(&sf_workspace_cancel_command, 1, 2, cancel, argc, argv);
}

static int run_resume(int argc, char **argv)
{
    return sf_operand_operate(&sf_workspace_resume_command, 1, 2, resume, argc, argv);
}

static int run_run(int argc, char **argv)
{
    return sf_operand_operate(&sf_workspace_run_command, 1, 1, request_run, argc, argv);
}

const struct sf_command sf_workspace_approve_command = {"workspace approve", "NAME [PLAN]",
                                                        "Let the plan that waits be applied",
                                                        SF_OPERAND_TABLES(NULL), run_approve};
const struct sf_command sf_workspace_cancel_command = {
    "workspace cancel", "NAME [RUN]", "Interrupt the run under way, which saves its state",
    SF_OPERAND_TABLES(NULL), run_cancel};
const struct sf_command sf_workspace_resume_command = {
    "workspace resume", "NAME [RUN]", "Go on after a hold, a cancelled run or the last retry",
    SF_OPERAND_TABLES(NULL), run_resume};
const struct sf_command sf_workspace_run_command = {"workspace run", "NAME", "Start a run now",
                                                    SF_OPERAND_TABLES(NULL), run_run};
