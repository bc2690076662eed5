/* Planning into a file, and applying that file. */
#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/executor/arguments.h"
#include "workspace/executor/files.h"
#include "workspace/executor/plan_digest.h"
#include "workspace/executor/transcript.h"
#include "workspace/executor/variables.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ERRORED_FILE "errored.tfstate" /* where the tool leaves a state that it could not save */

enum {
    PLAN_HAS_CHANGES = 2 /* the exit status of plan -detailed-exitcode */
};

/* ---- Planning ---- */

static const char *redacted(struct sf_executor *executor, const char *text)
{
    struct sf_buf out = {0};
    sf_redact(&executor->setup.inputs->redactor, text, &out);
    return sf_arena_keep(&executor->arena, sf_buf_take(&out), free);
}

/* They are shown in many places, and a key of for_each can come from a Secret. */
static void redact_addresses(struct sf_executor *executor, struct sf_plan *plan)
{
    for (struct sf_planned_change *change = plan->changes; change; change = change->next)
        change->address = redacted(executor, change->address);
    for (size_t i = 0; i < plan->creating.listed; i++)
        plan->creating.items[i].address = redacted(executor, plan->creating.items[i].address);
}

static sf_status call_plan(struct sf_executor *executor, struct sf_strings arguments,
                           struct sf_plan *plan)
{
    bool destroys = executor->setup.spec->deleting;
    struct sf_progress progress = {&executor->arena, &executor->last.diagnostics};
    /* A plan writes nothing, so it takes no lock that it could leave behind. */
    struct sf_tool_call call = {
        .reason = destroys ? "DestroyFailed" : "PlanFailed",
        .words = SF_WORDS("plan", "-no-color", "-json", "-detailed-exitcode", "-lock=false",
                          destroys ? "-destroy" : NULL),
        .arguments = arguments,
        .arguments_field = destroys ? "destroyArgs" : "planArgs",
        .last_words = SF_WORDS(
            sf_arena_format(&executor->arena, "-out=%s", sf_tool_path(executor, "run", "plan"))),
        .progress = &progress,
    };
    sf_remove_tree(sf_tool_path(executor, "run", "plan"));
    sf_status status = sf_call_tool(executor, &call);
    *plan = progress.plan;
    redact_addresses(executor, plan);
    /* A crash exits 2 as well, but leaves no plan. */
    plan->has_changes = status == SF_ESERVER && executor->last.exit_code == PLAN_HAS_CHANGES &&
                        access(sf_tool_path(executor, "run", "plan"), F_OK) == 0;
    return plan->has_changes ? SF_OK : status;
}

static struct sf_strings joined(struct sf_arena *arena, struct sf_strings a, struct sf_strings b)
{
    struct sf_strings both = {sf_arena_alloc(arena, a.count + b.count, sizeof(char *))};
    for (size_t i = 0; i < a.count + b.count; i++)
        both.items[both.count++] = i < a.count ? a.items[i] : b.items[i - a.count];
    return both;
}

sf_status sf_executor_plan(struct sf_executor *executor, struct sf_plan *plan)
{
    const struct sf_workspace_spec *spec = executor->setup.spec;
    struct sf_arena *arena = &executor->arena;
    struct sf_error *err = &executor->setup.failure->err;
    struct sf_strings given = spec->deleting ? spec->destroy_args : spec->plan_args;
    if (!spec->deleting && sf_arguments_have(arena, given, "-destroy"))
        return sf_refuse(executor->setup.failure, "InvalidSpec",
                         "planArgs has -destroy, and the plan is what is applied; remove it, and "
                         "delete the Workspace to destroy its resources");
    struct sf_strings arguments =
        sf_arguments_of(arena, given, SF_ARGUMENT_PLANNING | SF_ARGUMENT_OTHER);
    if (sf_variables_check_names(executor) != SF_OK ||
        call_plan(executor, arguments, plan) != SF_OK)
        return err->code;
    if (spec->deleting || !plan->has_changes ||
        !sf_arguments_change_plan(arena, given, spec->apply_args))
        return SF_OK;
    /* They count only when there is something to apply: -replace would otherwise never rest. */
    if (sf_variables_add_arguments(executor, spec->apply_args) != SF_OK)
        return err->code;
    struct sf_strings more = sf_arguments_of(arena, spec->apply_args, SF_ARGUMENT_PLANNING);
    return call_plan(executor, joined(arena, arguments, more), plan);
}

static sf_status call_show(struct sf_executor *executor, const char *format, struct sf_buf *output)
{
    struct sf_tool_call show = {"PlanFailed",
                                SF_WORDS("show", format, sf_tool_path(executor, "run", "plan")),
                                .output = output};
    return sf_call_tool(executor, &show);
}

sf_status sf_executor_digest_plan(struct sf_executor *executor, const char **digest)
{
    struct sf_buf json = {0};
    sf_status status = call_show(executor, "-json", &json);
    *digest = sf_plan_digest(&executor->arena, sf_tool_json(&json));
    sf_buf_free(&json);
    if (status != SF_OK || *digest)
        return status;
    return sf_refuse(executor->setup.failure, "PlanFailed", "%s show -json printed no plan",
                     executor->setup.settings->binary);
}

sf_status sf_executor_show_plan(struct sf_executor *executor, const char **text)
{
    struct sf_buf shown = {0}, *safe = sf_tool_buffer(executor);
    sf_status status = call_show(executor, "-no-color", &shown);
    sf_tool_redact(executor, sf_buf_text(&shown), safe);
    sf_buf_free(&shown);
    *text = sf_buf_text(safe);
    return status;
}

/* ---- Applying ---- */

struct reporter {
    struct sf_executor *executor;
    const struct sf_apply *apply;
};

static void on_created(const struct sf_creation *made, void *user)
{
    const struct reporter *reporter = user;
    const char *id = redacted(reporter->executor, made->id);
    /* A random_string's id is its value, and a long one would crowd the manifest. An address that
     * is redacted may stand for several resources. */
    if (strlen(id) <= 256 && !strstr(made->address, "random_string.") &&
        sf_same(made->address, redacted(reporter->executor, made->address)))
        reporter->apply->created(&(struct sf_creation){made->address, id}, reporter->apply->user);
}

/* The file in the module's directory that stands for `state_path`. */
static const char *linked_file(const struct sf_executor *executor)
{
    return sf_is_set(executor->backend) ? ERRORED_FILE : executor->state_file;
}

static sf_status link_state(struct sf_executor *executor, const char *state_path)
{
    const char *path = sf_tool_path(executor, executor->directory, linked_file(executor));
    executor->state_path = state_path;
    unlink(path);
    if (symlink(state_path, path) == 0)
        return SF_OK;
    return sf_refuse(executor->setup.failure, "SetupFailed", "cannot link to %s: %s", state_path,
                     strerror(errno));
}

/* Takes a state that the tool wrote beside the link, or in its place. Returns whether it did. */
static bool collect(struct sf_executor *executor, const char *name, const char *state_path)
{
    const char *path = sf_tool_path(executor, executor->directory, name);
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !sf_is_object(sf_tool_json(sf_tool_read(executor, path, ""))))
        return false;
    chmod(path, 0600);
    if (rename(path, state_path) != 0)
        return false;
    (void)!symlink(state_path, path);
    return true;
}

/* Why the tool may have done more than its state says, or NULL. */
static const char *find_doubt(struct sf_executor *executor, const struct sf_progress *progress)
{
    const struct sf_tool_outcome *last = &executor->last;
    /* Until it has begun, it has no handler for our interrupt. */
    if (!last->has_started || (last->signal == SIGINT && progress->started == 0))
        return NULL;
    if (last->signal)
        return sf_arena_format(&executor->arena, "the tool was ended by signal %d", last->signal);
    if (last->exit_code != 0 && last->exit_code != 1)
        return sf_arena_format(&executor->arena, "the tool crashed with status %d",
                               last->exit_code);
    return last->exit_code == 0 ? NULL : progress->doubt;
}

static void judge_ending(struct sf_executor *executor, const struct sf_progress *progress,
                         struct sf_apply *apply)
{
    bool has_own_backend = sf_is_set(executor->backend);
    const char *said = sf_buf_text(&executor->last.diagnostics.text);
    apply->has_met_another = sf_has_prefix(said, "Error: Saved plan") ||
                             sf_has_prefix(said, "Error: Error acquiring the state lock");
    apply->has_created = progress->creations_done > 0;
    collect(executor, linked_file(executor), apply->state_path);
    bool is_rescued = collect(executor, ERRORED_FILE, apply->state_path);
    bool is_whole = sf_is_object(sf_tool_json(sf_tool_read(executor, apply->state_path, "")));
    apply->cause = is_rescued ? NULL : find_doubt(executor, progress);
    if (!apply->cause && !has_own_backend && !is_whole && apply->has_created)
        apply->cause = "the tool left no readable state";
    apply->ending = apply->cause ? SF_ENDING_CUT_OFF : SF_ENDING_FINAL;
    if (has_own_backend && is_whole) {
        apply->ending = SF_ENDING_REFUSED;
        apply->cause = "the module's backend refused its state";
    }
}

/* A module's own backend may still be locked by a run of ours that was cut off. Anybody else's
 * lock is respected. */
static bool break_stale_lock(struct sf_executor *executor, const char *host)
{
    const char *id = sf_arena_keep(
        &executor->arena,
        host ? sf_diagnostics_lock_held_by(&executor->last.diagnostics, host) : NULL, free);
    struct sf_tool_call unlock = {"StateUnavailable",
                                  SF_WORDS("force-unlock", "-no-color", "-force", "--", id)};
    return id && sf_call_tool(executor, &unlock) == SF_OK;
}

sf_status sf_executor_apply(struct sf_executor *executor, struct sf_apply *apply)
{
    const struct sf_workspace_spec *spec = executor->setup.spec;
    apply->ending = SF_ENDING_FINAL;
    if (link_state(executor, apply->state_path) != SF_OK)
        return executor->setup.failure->err.code;
    struct sf_progress progress = {&executor->arena, &executor->last.diagnostics, on_created,
                                   &(struct reporter){executor, apply}};
    struct sf_tool_call call = {
        .reason = spec->deleting ? "DestroyFailed" : "ApplyFailed",
        .words = SF_WORDS("apply", "-no-color", "-json"),
        .arguments = sf_arguments_of(&executor->arena,
                                     spec->deleting ? spec->destroy_args : spec->apply_args,
                                     SF_ARGUMENT_APPLYING | SF_ARGUMENT_OTHER),
        .arguments_field = spec->deleting ? "destroyArgs" : "applyArgs",
        .last_words = SF_WORDS(sf_tool_path(executor, "run", "plan")),
        .progress = &progress,
    };
    sf_status status = sf_call_tool(executor, &call);
    judge_ending(executor, &progress, apply);
    if (status != SF_ESERVER || progress.started > 0 ||
        !break_stale_lock(executor, apply->stale_lock_host))
        return status;
    apply->has_broken_lock = true;
    status = sf_call_tool(executor, &call);
    judge_ending(executor, &progress, apply);
    return status;
}
