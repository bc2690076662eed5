/* Starting the tool and git. What they print reaches nobody except through explain(). */
#include "workspace/run.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/process.h"
#include "base/text.h"

#include <string.h>

/* How long an interrupted tool gets to finish its requests and save. */
enum {
    PATIENCE_MS = 30 * 1000
};

static void on_stderr(const char *line, void *user)
{
    struct sf_run *run = user;
    sf_diagnostics_add(&run->diagnostics, line);
}

static int64_t grace_ms(void *user)
{
    const struct sf_run *run = user;
    return sf_grace_ms(run->rc);
}

/* The directory is new each time, and would make the same failure a new status. */
static const char *without_directory(struct sf_run *run, const char *text)
{
    struct sf_buf *out = sf_run_buffer(run);
    const char *directory = run->workdir.path;
    for (const char *at; (at = strstr(text, directory)); text = at + strlen(directory))
        sf_buf_printf(out, "%.*s$RUN", (int)(at - text), text);
    sf_buf_add_text(out, text);
    return sf_buf_text(out);
}

/* Redacts before the message is cut to size, which could split a secret. */
static void explain(struct sf_run *run, const char *const *argv, sf_status status)
{
    struct sf_buf *draft = sf_run_buffer(run), *said = sf_run_buffer(run);
    sf_redact(&run->redactor, without_directory(run, sf_buf_text(&run->diagnostics.text)), draft);
    sf_redact(&run->output_redactor, sf_buf_text(draft), said);
    if (status == SF_ETIMEOUT) {
        run->reason = "TimedOut";
        sf_fail(&run->err, status, "%s %s was interrupted after %s; raise spec.timeout", argv[0],
                argv[1], sf_duration_text(run->timeout_ms).text);
    } else if (status == SF_ESERVER && sf_has_prefix(sf_buf_text(said), "Usage: ")) {
        sf_fail(&run->err, status, "%s %s refused its arguments; check %sArgs", argv[0], argv[1],
                argv[1]);
    } else if (status == SF_ESERVER && said->size > 0 && run->exit_code > 0) {
        sf_fail(&run->err, status, "%s %s: %s", argv[0], argv[1], said->data);
    }
}

static sf_status execute(struct sf_run *run, const char *reason, struct sf_strings *argv,
                         struct sf_buf *output)
{
    SF_PUSH(argv->items, argv->count, NULL);
    sf_buf_free(&run->diagnostics.text);
    run->diagnostics = (struct sf_diagnostics){0};
    struct sf_process process = {
        .argv = argv->items,
        .env = run->env.items,
        .directory = run->module_directory,
        .output = output,
        .max_output = SF_STATE_MAX_SIZE,
        .on_stderr = on_stderr,
        .timeout_ms = sf_max(run->deadline_ms - sf_now_ms(), 1),
        .cancel_fd = sf_cancel_fd(run->rc),
        .patience_ms = PATIENCE_MS,
        .grace_ms = grace_ms,
        .user = run,
    };
    struct sf_process_result result;
    sf_backend_lend(run->backend);
    sf_status status = sf_process_run(&process, &result, &run->err);
    sf_backend_reclaim(run->backend);
    run->exit_code = status == SF_OK || status == SF_ESERVER ? result.exit_code : -1;
    run->killed = result.signal != 0;
    if (sf_run_blame(run, reason, status) != SF_OK)
        explain(run, argv->items, status);
    free(argv->items);
    return status;
}

static struct sf_strings command_line(const char *program, const char *const *words)
{
    struct sf_strings argv = {0};
    SF_PUSH(argv.items, argv.count, program);
    for (; *words; words++)
        SF_PUSH(argv.items, argv.count, *words);
    return argv;
}

sf_status sf_run_tool(struct sf_run *run, const char *reason, const struct sf_command *command)
{
    struct sf_strings argv = command_line(run->settings->binary, command->words);
    for (size_t i = 0; command->takes_variables && i < run->variable_arguments.count; i++)
        SF_PUSH(argv.items, argv.count, run->variable_arguments.items[i]);
    if (command->user_arguments) {
        SF_EACH (argument, sf_member(run->parameters, command->user_arguments))
            SF_PUSH(argv.items, argv.count, sf_json_string(&run->arena, argument.value));
    }
    return execute(run, reason, &argv, command->output);
}

sf_status sf_run_git(struct sf_run *run, const char *const *words)
{
    struct sf_strings argv = command_line("git", words);
    return execute(run, "FetchFailed", &argv, NULL);
}
