#include "workspace/executor/tool.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "workspace/executor/confinement.h"
#include "workspace/executor/files.h"
#include "workspace/executor/memory.h"
#include "workspace/executor/transcript.h"

#include <signal.h>
#include <string.h>

enum {
    PATIENCE_MS = 30 * 1000, /* for an interrupted tool to finish its requests and save */
    MEASURE_MS = 250,
    CLOSE_WATCH_MS = 50,
    MAX_FILE_SIZE = 512 << 20,
};

struct sf_executor *sf_executor_new(const struct sf_executor_setup *setup)
{
    struct sf_executor *executor = SF_NEW(struct sf_executor);
    executor->setup = *setup;
    executor->deadline_ms = sf_now_ms() + setup->timeout_ms;
    executor->root.arena = &executor->arena;
    return executor;
}

void sf_executor_free(struct sf_executor *executor)
{
    if (!executor)
        return;
    if (executor->setup.workdir->path)
        sf_remove_tree(sf_tool_path(executor, "run", ""));
    sf_module_free(&executor->root);
    sf_buf_free(&executor->variables);
    sf_buf_free(&executor->last.diagnostics.text);
    sf_redactor_free(&executor->output_redactor);
    free((void *)executor->env.items);
    sf_arena_clear(&executor->arena);
    free(executor);
}

int64_t sf_executor_cpu_ms(const struct sf_executor *executor)
{
    return executor->cpu_ms;
}

/* ---- Files ---- */

const char *sf_tool_path(struct sf_executor *executor, const char *directory, const char *name)
{
    bool is_absolute = directory[0] == '/';
    return sf_arena_format(&executor->arena, "%s%s%s%s%s",
                           is_absolute ? "" : executor->setup.workdir->path, is_absolute ? "" : "/",
                           directory, *name ? "/" : "", name);
}

static void free_buffer(void *buffer)
{
    sf_buf_free(buffer);
    free(buffer);
}

struct sf_buf *sf_tool_buffer(struct sf_executor *executor)
{
    return sf_arena_keep(&executor->arena, SF_NEW(struct sf_buf), free_buffer);
}

const struct sf_buf *sf_tool_read(struct sf_executor *executor, const char *directory,
                                  const char *name)
{
    struct sf_buf *text = sf_tool_buffer(executor);
    sf_confined_read(executor, sf_tool_path(executor, directory, name), MAX_FILE_SIZE, text);
    return text;
}

sf_value sf_tool_json(const struct sf_buf *text)
{
    return sf_parse(sf_buf_text(text), text->size);
}

sf_status sf_tool_write(struct sf_executor *executor, const char *directory, const char *name,
                        const char *bytes, size_t size)
{
    struct sf_failure *failure = executor->setup.failure;
    const char *path = sf_tool_path(executor, directory, name);
    sf_remove_tree(path);
    if (!bytes)
        return SF_OK;
    sf_make_parents(path);
    return sf_blame(failure, "SetupFailed", sf_file_write(path, bytes, size, &failure->err));
}

sf_status sf_tool_write_text(struct sf_executor *executor, const char *directory, const char *name,
                             const char *text)
{
    return sf_tool_write(executor, directory, name, text, text ? strlen(text) : 0);
}

void sf_tool_set_env(struct sf_executor *executor, const char *name, const char *value)
{
    struct sf_strings *env = &executor->env;
    size_t size = strlen(name), at = 0;
    while (at < env->count && !(sf_has_prefix(env->items[at], name) && env->items[at][size] == '='))
        at++;
    if (at == env->count)
        SF_PUSH(env->items, env->count, NULL);
    env->items[at] =
        value ? sf_arena_format(&executor->arena, "%s=%s", name, value) : env->items[--env->count];
}

/* ---- Commands ---- */

struct supervision {
    struct sf_executor *executor;
    struct sf_progress *progress;
    int64_t next_measure_ms;
    int64_t held_bytes;
};

static void on_stdout(const char *line, void *user)
{
    const struct supervision *supervision = user;
    if (supervision->progress)
        sf_progress_add(supervision->progress, line);
    sf_transcribe(supervision->executor, line);
}

static void on_stderr(const char *line, void *user)
{
    struct sf_executor *executor = ((struct supervision *)user)->executor;
    sf_diagnostics_add(&executor->last.diagnostics, line);
    sf_transcribe(executor, line);
}

static bool is_cancelled(void *user)
{
    const struct sf_executor_setup *setup = &((struct supervision *)user)->executor->setup;
    return setup->is_cancelled && setup->is_cancelled(setup->user);
}

static int64_t grace_ms(void *user)
{
    return sf_grace_ms(((struct supervision *)user)->executor->setup.rc);
}

/* Acts before the kernel would, since with cgroup v2 that kills the whole container. Only one
 * process is killed, so that the tool can still save if it is a provider. */
static void guard_memory(struct supervision *supervision, pid_t pid)
{
    struct sf_executor *executor = supervision->executor;
    int64_t limit = executor->setup.settings->memory_limit_bytes, margin = limit / 16;
    if (!limit || executor->peak_memory_bytes < margin)
        return;
    int64_t held = sf_memory_held_by_tree(pid);
    int64_t growth = supervision->held_bytes ? sf_max(held - supervision->held_bytes, 0) : 0;
    supervision->held_bytes = held;
    if (held < margin)
        return;
    if (growth > 0)
        supervision->next_measure_ms = sf_now_ms() + CLOSE_WATCH_MS;
    pid_t culprit = sf_memory_culprit(pid, limit - margin - 2 * growth);
    if (!culprit || kill(culprit, SIGKILL) != 0)
        return;
    executor->last.is_out_of_memory = true;
    /* Or each retry would keep other runs waiting while it waits for the whole shard's memory. */
    executor->peak_memory_bytes = 0;
    supervision->held_bytes = 0;
}

static void on_tick(pid_t pid, void *user)
{
    struct supervision *supervision = user;
    struct sf_executor *executor = supervision->executor;
    executor->last.has_started = true;
    if (sf_now_ms() < supervision->next_measure_ms)
        return;
    supervision->next_measure_ms = sf_now_ms() + MEASURE_MS;
    executor->peak_memory_bytes = sf_max(executor->peak_memory_bytes, sf_memory_of_tree(pid));
    guard_memory(supervision, pid);
    executor->setup.measured(executor->peak_memory_bytes, executor->setup.user);
}

/* The directory differs between shards, and would make the same failure a new status. */
static const char *without_directory(struct sf_executor *executor, const char *text)
{
    struct sf_buf *out = sf_tool_buffer(executor);
    const char *directory = executor->setup.workdir->path;
    for (const char *at; (at = strstr(text, directory)); text = at + strlen(directory))
        sf_buf_printf(out, "%.*s$RUN", (int)(at - text), text);
    sf_buf_add_text(out, text);
    return sf_buf_text(out);
}

/* Redacts before the message is cut to size, which could split a secret. */
static void explain(struct sf_executor *executor, const char *program,
                    const struct sf_tool_call *call, sf_status status)
{
    struct sf_failure *failure = executor->setup.failure;
    struct sf_buf *said = sf_tool_buffer(executor);
    sf_tool_redact(
        executor, without_directory(executor, sf_buf_text(&executor->last.diagnostics.text)), said);
    const char *text = sf_buf_text(said), *command = call->words[0];
    bool is_misused = sf_has_prefix(text, "Usage: ") || strstr(text, "command-line flags") ||
                      strstr(text, "command line arguments");
    if (executor->last.is_out_of_memory) {
        failure->reason = "OutOfMemory";
        sf_fail(
            &failure->err, status,
            "%s %s was killed as it neared the shard's limit of %d MiB; split the module, lower "
            "-parallelism, or give the shard more memory",
            program, command, (int)(executor->setup.settings->memory_limit_bytes >> 20));
    } else if (status == SF_ETIMEOUT) {
        failure->reason = "TimedOut";
        sf_fail(&failure->err, status, "%s %s was interrupted after %s; raise spec.timeout",
                program, command, sf_duration_text(executor->setup.timeout_ms).text);
    } else if (status == SF_ESERVER && is_misused && call->arguments_field) {
        sf_fail(&failure->err, status, "%s %s refused its arguments; check %s", program, command,
                call->arguments_field);
    } else if (status == SF_ESERVER && said->size > 0 && executor->last.exit_code > 0) {
        sf_fail(&failure->err, status, "%s %s: %s", program, command, text);
    }
}

static const char *const *ended_list(struct sf_executor *executor, struct sf_strings list)
{
    const char **copy = sf_arena_alloc(&executor->arena, list.count + 1, sizeof *copy);
    for (size_t i = 0; i < list.count; i++)
        copy[i] = list.items[i];
    return copy;
}

static const char *const *command_line(struct sf_executor *executor, const char *program,
                                       const struct sf_tool_call *call)
{
    struct sf_strings argv = {0};
    SF_PUSH(argv.items, argv.count, program);
    for (const char *const *word = call->words; *word; word++)
        SF_PUSH(argv.items, argv.count, *word);
    for (size_t i = 0; i < call->arguments.count; i++)
        SF_PUSH(argv.items, argv.count, call->arguments.items[i]);
    for (const char *const *word = call->last_words; word && *word; word++)
        SF_PUSH(argv.items, argv.count, *word);
    const char *const *line = ended_list(executor, argv);
    free((void *)argv.items);
    return line;
}

static sf_status execute(struct sf_executor *executor, const char *program,
                         const struct sf_tool_call *call)
{
    struct sf_failure *failure = executor->setup.failure;
    sf_buf_free(&executor->last.diagnostics.text);
    executor->last = (struct sf_tool_outcome){0};
    struct supervision supervision = {executor, call->progress};
    struct sf_process process = {
        .argv = command_line(executor, program, call),
        .env = ended_list(executor, executor->env),
        .directory = executor->directory,
        .output = call->output,
        .max_output = MAX_FILE_SIZE,
        .on_stdout = call->output ? NULL : on_stdout,
        .on_stderr = on_stderr,
        .on_tick = on_tick,
        .timeout_ms = sf_max(executor->deadline_ms - sf_now_ms(), 1),
        .cancel_fd = sf_cancel_fd(executor->setup.rc),
        .is_cancelled = is_cancelled,
        .patience_ms = PATIENCE_MS,
        .grace_ms = grace_ms,
        .user = &supervision,
    };
    struct sf_process_result result;
    sf_status status = sf_confined_run(executor, &process, &result);
    executor->last.exit_code = result.exit_code;
    executor->last.signal = result.signal;
    executor->cpu_ms += result.cpu_ms;
    if (sf_blame(failure, call->reason, status) != SF_OK)
        explain(executor, program, call, status);
    return status;
}

sf_status sf_call_tool(struct sf_executor *executor, const struct sf_tool_call *call)
{
    return execute(executor, executor->setup.settings->binary, call);
}

sf_status sf_call_git(struct sf_executor *executor, const char *const *words, struct sf_buf *output)
{
    struct sf_tool_call call = {"FetchFailed", words, .output = output};
    return execute(executor, "git", &call);
}
