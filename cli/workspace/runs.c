/* shardfleet workspace runs: status.runs as a table. */
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/workspace/operand.h"

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

static enum sf_style style_of(const char *result)
{
    if (sf_same(result, SF_RUN_FAILED) || sf_same(result, SF_RUN_CUT_OFF))
        return SF_BAD;
    if (sf_same(result, SF_RUN_SUCCEEDED) || sf_same(result, SF_RUN_NO_CHANGES))
        return SF_GOOD;
    return SF_WARNING;
}

static void add_row(struct sf_page *page, const struct sf_recent_run *run, const char *phase)
{
    const char *detail = sf_same(run->result, SF_RUN_RUNNING) ? phase : run->reason;
    bool has_detail = detail && !sf_same(detail, run->result);
    int64_t start_us, end_us;
    bool has_ended = run->started_at && run->ended_at &&
                     sf_timestamp_parse(run->started_at, &start_us) &&
                     sf_timestamp_parse(run->ended_at, &end_us) && end_us >= start_us;
    sf_page_cell(page, SF_PLAIN, "%s", or_dash(run->id));
    sf_page_cell(page, SF_PLAIN, "%s", or_dash(run->operation));
    sf_page_cell(page, style_of(run->result), "%s%s%s", or_dash(run->result),
                 has_detail ? ": " : "", has_detail ? detail : "");
    sf_page_cell(page, SF_PLAIN, "+%d ~%d -%d", (int)run->add, (int)run->change, (int)run->destroy);
    sf_page_cell(page, SF_PLAIN, "%s", or_dash(run->started_at));
    sf_page_cell(page, SF_PLAIN, "%s",
                 has_ended ? sf_duration_text((end_us - start_us) / 1000).text : "-");
    sf_page_cell(page, SF_PLAIN, "%.12s", or_dash(run->commit));
    sf_page_end_row(page);
}

static sf_status act(struct sf_operand *operand)
{
    struct sf_page *page = &operand->task->page;
    sf_value runs = sf_at(operand->status, "/runs");
    const char *phase = sf_json_string(&operand->arena, sf_at(operand->status, "/phase"));
    if (operand->task->json) {
        sf_doc *doc = sf_operand_doc(operand);
        sf_set_string(doc, "/phase", phase);
        sf_set_value(doc, "/runs", sf_is_array(runs) ? runs : SF_JSON("[]"));
        sf_task_add_json(operand->task, doc);
    } else if (sf_count(runs) == 0) {
        sf_page_line(page, SF_PLAIN, "%s has no run on record.", operand->title);
    } else {
        sf_page_headings(page, (const char *const[]){"RUN", "OPERATION", "RESULT", "CHANGES",
                                                     "STARTED", "TOOK", "COMMIT", NULL});
        SF_EACH (entry, runs) {
            struct sf_recent_run run = sf_recent_run_read(&operand->arena, entry.value);
            add_row(page, &run, phase);
        }
        sf_page_end_table(page);
    }
    return SF_OK;
}

static int run(int argc, char **argv)
{
    return sf_operand_operate(&sf_workspace_runs_command, 1, 1, act, argc, argv);
}

const struct sf_command sf_workspace_runs_command = {
    .name = "workspace runs",
    .arguments = "NAME",
    .summary = "List the latest runs",
    .flags = SF_OPERAND_TABLES(NULL),
    .run = run,
};
