/* shardfleet workspace plan: the plan that waits, or that of an earlier run. */
#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/workspace/operand.h"
#include "workspace/approval.h"
#include "workspace/state/run_log.h"

#include <inttypes.h>
#include <string.h>

static enum sf_style style_of(const char *line)
{
    static const struct {
        const char *start;
        enum sf_style style;
    } marks[] = {{"+ ", SF_GOOD},  {"~ ", SF_WARNING}, {"- ", SF_BAD},
                 {"-/+ ", SF_BAD}, {"+/- ", SF_BAD},   {"<= ", SF_ACCENT},
                 {"# (", SF_DIM},  {"# ", SF_BOLD},    {"Plan: ", SF_BOLD}};
    line += strspn(line, " ");
    for (size_t i = 0; i < SF_COUNT_OF(marks); i++)
        if (sf_has_prefix(line, marks[i].start))
            return marks[i].style;
    return SF_PLAIN;
}

static void show_text(struct sf_page *page, const char *text)
{
    char *rest = sf_arena_strdup(&page->arena, text + strspn(text, "\n"));
    for (const char *line; (line = strsep(&rest, "\n")) && (rest || *line);)
        sf_page_line(page, style_of(line), "%s", line);
}

/* For somebody who may read the Workspace but not its state. */
static void show_addresses(struct sf_page *page, sf_value plan)
{
    SF_EACH (resource, sf_at(plan, "/resources")) {
        const char *action = sf_json_string(&page->arena, sf_at(resource.value, "/action"));
        const char *address = sf_json_string(&page->arena, sf_at(resource.value, "/address"));
        if (action && address)
            show_text(page, sf_arena_format(&page->arena, "  %s %s (%s)", sf_action_sign(action),
                                            address, action));
    }
}

struct found_plan {
    struct sf_recent_run run; /* has no id if there is no plan */
    sf_value waiting;         /* status.plan, if it is that one */
    const char *text;         /* or NULL, and then why not */
    const char *obstacle;
};

/* The plan that waits or else the newest that had changes. */
static sf_value choose_run(struct sf_operand *operand)
{
    const char *id = sf_json_string(&operand->arena, sf_at(operand->status, "/plan/run"));
    SF_EACH (entry, sf_at(operand->status, "/runs")) {
        struct sf_recent_run run = sf_recent_run_read(&operand->arena, entry.value);
        if (id ? sf_same(run.id, id)
               : run.add + run.change + run.destroy > 0 || sf_same(run.result, SF_RUN_SUCCEEDED))
            return entry.value;
    }
    return (sf_value){0};
}

static sf_status find_plan(struct sf_operand *operand, struct found_plan *found)
{
    found->run = sf_recent_run_read(&operand->arena, choose_run(operand));
    if (operand->argument && sf_operand_find_run(operand, &found->run) != SF_OK)
        return operand->task->err.code;
    if (!found->run.id)
        return SF_OK;
    if (sf_string_is(sf_at(operand->status, "/plan/run"), found->run.id))
        found->waiting = sf_at(operand->status, "/plan");
    struct sf_error *err = &operand->task->err;
    struct sf_secrets secrets;
    struct sf_stored_log stored = {0};
    sf_status status = sf_operand_secrets(operand, &secrets);
    if (status == SF_OK)
        status = sf_run_log_read(&secrets, found->run.id, &operand->arena, &stored, err);
    found->text = sf_is_empty(stored.plan) ? NULL : stored.plan;
    found->obstacle = status == SF_OK
                          ? "No text of this plan is stored."
                          : "Its values are shown only to those who may read its state.";
    return status == SF_EFORBIDDEN ? SF_OK : status;
}

static void add_json(struct sf_operand *operand, const struct found_plan *found)
{
    sf_doc *doc = sf_operand_doc(operand);
    sf_value resources = sf_at(found->waiting, "/resources");
    sf_set_bool(doc, "/waiting", sf_is_set(found->waiting));
    sf_set_string(doc, "/id", found->run.plan);
    sf_set_string(doc, "/run", found->run.id);
    sf_set_int(doc, "/add", found->run.add);
    sf_set_int(doc, "/change", found->run.change);
    sf_set_int(doc, "/destroy", found->run.destroy);
    sf_set_value(doc, "/resources", sf_is_set(resources) ? resources : SF_JSON("[]"));
    sf_set_string(doc, "/text", found->text);
    sf_task_add_json(operand->task, doc);
}

static void show_verdict(struct sf_operand *operand, const char *id)
{
    struct sf_page *page = &operand->task->page;
    sf_page_end_line(page);
    if (sf_same(operand->reason, SF_DRIFTED)) {
        sf_page_line(page, SF_PLAIN, "Its applyPolicy is PlanOnly, so this is never applied.");
        return;
    }
    sf_page_add(page, SF_PLAIN, "To apply it: ");
    sf_page_line(page, SF_ACCENT, "shardfleet workspace approve %s %s%s%s",
                 operand->task->arguments.items[0], id, operand->resource->namespaced ? " -n " : "",
                 operand->resource->namespaced ? operand->namespace_name : "");
}

static void show(struct sf_operand *operand, const struct found_plan *found)
{
    struct sf_page *page = &operand->task->page;
    const struct sf_recent_run *run = &found->run;
    bool is_waiting = sf_is_set(found->waiting) && run->plan;
    if (!is_waiting && !operand->argument)
        sf_page_line(page, SF_PLAIN, "No plan of %s is waiting.", operand->title);
    if (!run->id)
        return;
    if (is_waiting)
        sf_page_add(page, SF_BOLD, "Plan %s of %s", run->plan, operand->title);
    else
        sf_page_add(page, SF_BOLD, "The plan of run %s (%s)", run->id,
                    run->result ? run->result : "unknown");
    sf_page_line(page, SF_BOLD,
                 ": %" PRId64 " to add, %" PRId64 " to change, %" PRId64 " to destroy", run->add,
                 run->change, run->destroy);
    sf_page_end_line(page);
    if (found->text) {
        show_text(page, found->text);
    } else {
        show_addresses(page, found->waiting);
        sf_page_line(page, SF_DIM, "%s", found->obstacle);
    }
    if (is_waiting)
        show_verdict(operand, run->plan);
}

static sf_status act(struct sf_operand *operand)
{
    struct found_plan found = {0};
    sf_status status = find_plan(operand, &found);
    if (status == SF_OK && operand->task->json)
        add_json(operand, &found);
    else if (status == SF_OK)
        show(operand, &found);
    return status;
}

static int run(int argc, char **argv)
{
    return sf_operand_operate(&sf_workspace_plan_command, 1, 2, act, argc, argv);
}

const struct sf_command sf_workspace_plan_command = {
    .name = "workspace plan",
    .arguments = "NAME [RUN]",
    .summary = "Show the plan that waits, or the plan of a run",
    .flags = SF_OPERAND_TABLES(NULL),
    .run = run,
};
