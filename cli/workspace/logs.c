/* shardfleet workspace logs: the stored log of a run, whole or as it grows. */
#include "base/json.h"
#include "base/text.h"
#include "cli/workspace/operand.h"
#include "workspace/approval.h"
#include "workspace/spec.h"
#include "workspace/state/run_log.h"

#include <stdio.h>
#include <string.h>

enum {
    LOOK_MS = 500,
    SILENT_LOOKS = 6,
};

static const struct sf_flag flags[] = {
    {"follow", SF_FLAG_BOOL, SF_OPERAND_SETTING(follow), .alias = "f",
     .help = "Go on until the run ends. If a run is about to start, wait for that one."},
    {0},
};

struct reader {
    struct sf_operand *operand;
    const char *run_id;
    size_t offset; /* in the whole log, of the first byte that has not been shown */
    bool has_ended;
    bool is_gone; /* a destroy ends with the Workspace and its logs removed */
};

static void show_line(struct sf_page *page, const char *line)
{
    size_t stamp = strcspn(line, " ");
    const char *text = line + stamp;
    enum sf_style style = SF_PLAIN;
    if (sf_has_prefix(text, " --- "))
        style = SF_BOLD;
    else if (sf_has_prefix(text, " Error: "))
        style = SF_BAD;
    else if (sf_has_prefix(text, " Warning: "))
        style = SF_WARNING;
    sf_page_add(page, SF_DIM, "%.*s", (int)stamp, line);
    sf_page_line(page, style, "%s", text);
}

static void show(struct sf_operand *operand, const struct sf_recent_run *run, size_t missed,
                 const char *text)
{
    struct sf_task *task = operand->task;
    sf_doc *doc = sf_operand_doc(operand);
    sf_set_string(doc, "/run", run->id);
    sf_set_string(doc, "/result", run->result);
    sf_set_int(doc, "/droppedBytes", (int64_t)missed);
    sf_set_value(doc, "/lines", SF_JSON("[]"));
    if (missed && !task->json)
        sf_page_line(&task->page, SF_DIM, "[%zu bytes are no longer kept]", missed);
    char *rest = sf_arena_strdup(&operand->arena, text);
    for (const char *line; (line = strsep(&rest, "\n")) && *line;) {
        if (task->json)
            sf_set_string(doc, "/lines/-", line);
        else
            show_line(&task->page, line);
    }
    if (task->json)
        sf_task_add_json(task, doc);
    sf_page_print(&task->page);
}

/* The status is read before the log, and is written after it, so a run's last lines are not missed.
 */
static sf_status show_news(struct reader *reader)
{
    struct sf_operand *operand = reader->operand;
    struct sf_error *err = &operand->task->err;
    struct sf_recent_run run =
        sf_recent_run_read(&operand->arena, sf_recent_runs_find(operand->status, reader->run_id));
    struct sf_secrets secrets;
    struct sf_stored_log stored;
    if (sf_operand_secrets(operand, &secrets) != SF_OK ||
        sf_run_log_read(&secrets, reader->run_id, &operand->arena, &stored, err) != SF_OK)
        return err->code;
    reader->has_ended = !sf_same(run.result, SF_RUN_RUNNING);
    reader->is_gone = !stored.exists && operand->settings->follow &&
                      sf_same(run.operation, "destroy") && sf_same(run.result, SF_RUN_SUCCEEDED);
    if (reader->is_gone)
        return SF_OK;
    if (!stored.exists && reader->has_ended && reader->offset == 0)
        return sf_fail(err, SF_ENOTFOUND, "no log of run %s is stored; its shard's log says why",
                       reader->run_id);
    size_t end = stored.dropped + strlen(stored.log);
    size_t from = reader->offset > stored.dropped ? reader->offset : stored.dropped;
    if (end > from || reader->has_ended || !operand->settings->follow)
        show(operand, &run, from - reader->offset,
             end > from ? stored.log + (from - stored.dropped) : "");
    reader->offset = end > from ? end : from;
    return SF_OK;
}

/* True if somebody has asked for a run that the status does not show yet. */
static bool is_about_to_run(struct sf_operand *operand)
{
    const sf_object *object = operand->object;
    const char *newest = operand->newest.id;
    if (sf_same(operand->newest.result, SF_RUN_RUNNING) || sf_workspace_is_paused(object))
        return false;
    if (!newest ||
        sf_to_int(sf_at(operand->status, "/observedGeneration"), 0) < sf_generation(object))
        return true;
    const char *request = sf_json_string(&operand->arena, sf_annotation(object, SF_RUN_ANNOTATION));
    return (request && sf_has_suffix(request, newest)) ||
           sf_string_is(sf_annotation(object, SF_RESUME_ANNOTATION), newest) ||
           (sf_same(operand->reason, SF_AWAITING_APPROVAL) &&
            sf_equal(sf_annotation(object, SF_APPROVE_ANNOTATION),
                     sf_at(operand->status, "/plan/id")));
}

/* Waits, and reads the Workspace again. It outlasts a restart of the API server. */
static sf_status look_again(struct sf_operand *operand)
{
    sf_status status;
    do {
        status = sf_console_pause(operand->task->console, LOOK_MS, &operand->task->err);
        if (status == SF_OK)
            status = sf_operand_read(operand);
    } while (sf_is_transient(status));
    return status;
}

static sf_status await_run(struct sf_operand *operand)
{
    sf_status status = SF_OK;
    for (int looks = 0; status == SF_OK && is_about_to_run(operand); looks++) {
        if (looks == SILENT_LOOKS && *operand->reason)
            fprintf(stderr, "Waiting for a run of %s to start.\n", operand->title);
        status = look_again(operand);
    }
    return status;
}

static sf_status follow(struct reader *reader)
{
    for (;;) {
        sf_status status = show_news(reader);
        if (reader->has_ended || (status != SF_OK && !sf_is_transient(status)))
            return status;
        status = look_again(reader->operand);
        reader->is_gone = status == SF_ENOTFOUND;
        if (status != SF_OK)
            return reader->is_gone ? SF_OK : status;
    }
}

static sf_status act(struct sf_operand *operand)
{
    struct sf_task *task = operand->task;
    bool follows = operand->settings->follow;
    struct reader reader = {operand};
    struct sf_recent_run run;
    sf_status status = follows && !operand->argument ? await_run(operand) : SF_OK;
    reader.is_gone = status == SF_ENOTFOUND;
    if (status == SF_OK && (status = sf_operand_find_run(operand, &run)) == SF_OK) {
        reader.run_id = sf_arena_strdup(&task->arena, run.id);
        status = follows ? follow(&reader) : show_news(&reader);
    }
    if (reader.is_gone && !task->json)
        sf_page_line(&task->page, SF_BOLD, "%s is gone, and the rest of its log with it.",
                     operand->title);
    return reader.is_gone || status == SF_ECANCELLED ? SF_OK : status;
}

static int run(int argc, char **argv)
{
    return sf_operand_operate(&sf_workspace_logs_command, 1, 2, act, argc, argv);
}

const struct sf_command sf_workspace_logs_command = {
    .name = "workspace logs",
    .arguments = "NAME [RUN]",
    .summary = "Print the log of the newest run, or of another",
    .flags = SF_OPERAND_TABLES(flags),
    .run = run,
};
