/* Pointing the tool at a state, and reading it.
 *
 * The built-in backend is the tool's default one, a file beside the module. So a state is on disk
 * before anybody tries to send it, and `terraform.workspace` can have any name. */
#include "base/json.h"
#include "base/text.h"
#include "workspace/executor/address.h"
#include "workspace/executor/files.h"
#include "workspace/executor/tool.h"

#include <string.h>

static bool is_default(const char *workspace)
{
    return sf_same(workspace, SF_DEFAULT_WORKSPACE);
}

static sf_status use_file(struct sf_executor *executor, const char *workspace)
{
    const struct sf_buf *state = executor->stored_state;
    if (!sf_is_file_name(workspace))
        return sf_refuse(executor->setup.failure, "InvalidSpec",
                         "the external name cannot be the name of a workspace; remove its slashes");
    executor->state_file =
        is_default(workspace)
            ? "terraform.tfstate"
            : sf_arena_format(&executor->arena, "terraform.tfstate.d/%s/terraform.tfstate",
                              workspace);
    return sf_tool_write(executor, executor->directory, executor->state_file, sf_buf_text(state),
                         state->size);
}

static sf_status check_local_path(struct sf_executor *executor, const char *workspace)
{
    const char *setting = is_default(workspace) ? "/config/path" : "/config/workspace_dir";
    const char *path = sf_json_string(&executor->arena, sf_at(executor->backend, setting));
    if (!sf_string_is(sf_at(executor->backend, "/type"), "local") || (path && path[0] == '/'))
        return SF_OK;
    return sf_refuse(executor->setup.failure, "InvalidSpec",
                     "the local backend would keep the state in a directory that is removed after "
                     "the run; drop the backend block, or give it an absolute %s",
                     setting + strlen("/config/"));
}

/* SF_ENOTFOUND if there is no such workspace. */
static sf_status select_workspace(struct sf_executor *executor, const char *name, bool may_create)
{
    const struct sf_buf *selected = sf_tool_read(executor, "init", "data/environment");
    if (sf_same(selected->size ? selected->data : SF_DEFAULT_WORKSPACE, name))
        return SF_OK;
    struct sf_tool_call select = {
        "InitFailed",
        SF_WORDS("workspace", "select", "-no-color", may_create ? "-or-create" : NULL),
        .last_words = SF_WORDS("--", name)};
    sf_status status = sf_call_tool(executor, &select);
    bool is_missing = strstr(sf_buf_text(&executor->last.diagnostics.text), "doesn't exist");
    return status == SF_ESERVER && is_missing ? SF_ENOTFOUND : status;
}

static void learn_outputs(struct sf_executor *executor, sf_value state)
{
    SF_EACH (output, sf_at(state, "/outputs")) {
        if (sf_to_bool(sf_at(output.value, "/sensitive"), false))
            sf_redactor_add_json(&executor->output_redactor, sf_at(output.value, "/value"));
    }
}

sf_status sf_executor_pull(struct sf_executor *executor, sf_value *state)
{
    if (!sf_is_set(executor->backend)) {
        *state = sf_tool_json(sf_tool_read(executor, executor->directory, executor->state_file));
        learn_outputs(executor, *state);
        if (!sf_is_set(sf_at(*state, "/encrypted_data")))
            return SF_OK;
    }
    struct sf_tool_call pull = {"StateUnavailable", SF_WORDS("state", "pull", "-no-color"),
                                .output = sf_tool_buffer(executor)};
    sf_status status = sf_call_tool(executor, &pull);
    struct sf_failure *failure = executor->setup.failure;
    if (status == SF_ESERVER &&
        strcasestr(sf_buf_text(&executor->last.diagnostics.text), "state file"))
        return sf_refuse(failure, "StateDamaged",
                         "the state cannot be read; restore it from a backup: %s",
                         failure->err.message);
    if (status != SF_OK)
        return status;
    *state = sf_tool_json(pull.output);
    if (!sf_is_object(*state) && strspn(sf_buf_text(pull.output), " \n") < pull.output->size)
        return sf_refuse(executor->setup.failure, "StateUnavailable",
                         "%s state pull printed no state file", executor->setup.settings->binary);
    learn_outputs(executor, *state);
    return SF_OK;
}

sf_status sf_executor_use_workspace(struct sf_executor *executor, const char *name, bool may_create,
                                    sf_value *state)
{
    *state = (sf_value){0};
    bool has_own_backend = sf_is_set(executor->backend);
    sf_status status =
        has_own_backend ? check_local_path(executor, name) : use_file(executor, name);
    if (status == SF_OK && has_own_backend)
        status = select_workspace(executor, name, may_create);
    if (status != SF_OK)
        return status == SF_ENOTFOUND ? SF_OK : status;
    if (!has_own_backend)
        sf_tool_set_env(executor, "TF_WORKSPACE", name);
    return sf_executor_pull(executor, state);
}

sf_status sf_executor_delete_workspace(struct sf_executor *executor, const char *name)
{
    struct sf_tool_call call = {"StateUnavailable", SF_WORDS("workspace", "delete", "-no-color"),
                                .last_words = SF_WORDS("--", name)};
    sf_status status = select_workspace(executor, SF_DEFAULT_WORKSPACE, false);
    return status == SF_OK ? sf_call_tool(executor, &call) : status;
}

sf_status sf_executor_drop_backend(struct sf_executor *executor)
{
    sf_remove_tree(sf_tool_path(executor, "init", "digest"));
    return sf_tool_write_text(executor, executor->directory, "~shardfleet_override.tf",
                              "terraform {\n  backend \"local\" {}\n}\n");
}

sf_status sf_executor_push(struct sf_executor *executor, const struct sf_buf *state)
{
    if (sf_tool_write(executor, "run", "pushed.tfstate", state->data, state->size) != SF_OK)
        return executor->setup.failure->err.code;
    struct sf_tool_call push = {
        "StateUnavailable",
        SF_WORDS("state", "push", "-no-color", sf_tool_path(executor, "run", "pushed.tfstate"))};
    return sf_call_tool(executor, &push);
}
