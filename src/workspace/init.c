/* Whether a module has a backend of its own is for the tool to say, which reads every syntax and
 * override file: we initialise the module as it is, and add our backend only if it found none. */
#include "workspace/run.h"

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

#include <string.h>

#define BACKEND_FILE "shardfleet.tfbackend"

static bool mentions(sf_value text, const char *word)
{
    return sf_is_set(text) && memmem(text.json, text.size, word, strlen(word));
}

/* False saves an init. */
static bool may_have_backend(const struct sf_run *run)
{
    sf_value module = sf_at(run->parameters, "/module");
    return sf_string_is(sf_at(run->parameters, "/source"), "Remote") ||
           sf_is_set(run->provider_config) || mentions(module, "backend") ||
           mentions(module, "cloud");
}

static sf_status init(struct sf_run *run, const char *backend_argument)
{
    struct sf_command command = {
        .words = SF_WORDS("init", "-no-color", backend_argument),
        .user_arguments = "initArgs",
    };
    sf_status status = sf_run_tool(run, "InitFailed", &command);
    /* A provider that was half unpacked would be trusted by every later run. */
    if (status != SF_OK && (status != SF_ESERVER || run->killed))
        sf_remove_tree(run->workdir.plugin_cache);
    return status;
}

/* The backend that init recorded, or a missing value. */
static sf_value recorded_backend(struct sf_run *run)
{
    struct sf_buf *text = sf_run_buffer(run);
    sf_file_read(sf_arena_format(&run->arena, "%s/data/terraform.tfstate", run->workdir.path),
                 SF_STATE_MAX_SIZE, text, NULL);
    return sf_at(sf_parse(sf_buf_text(text), text->size), "/backend");
}

static sf_status init_as_it_is(struct sf_run *run)
{
    const char *settings = sf_text(run->rc, sf_at(run->provider_config, "/backendFile"));
    if (!settings)
        return init(run, NULL);
    if (sf_run_write_file(run, run->module_directory, BACKEND_FILE, settings, strlen(settings)))
        return run->err.code;
    return init(run, "-backend-config=" BACKEND_FILE);
}

static sf_status use_our_backend(struct sf_run *run)
{
    if (sf_is_set(sf_at(run->provider_config, "/backendFile")) ||
        mentions(sf_at(run->parameters, "/initArgs"), "-backend-config"))
        return sf_run_fail(run, "InvalidSpec",
                           "backendFile and -backend-config need a backend block; add one to the "
                           "module or to the ProviderConfig's configuration");
    if (sf_backend_start(&run->state, &run->backend, &run->err) != SF_OK)
        return sf_run_blame(run, "SetupFailed", run->err.code);
    sf_redactor_add(&run->redactor, sf_backend_token(run->backend));
    struct sf_buf *text = sf_run_buffer(run);
    sf_backend_configuration(run->backend, text);
    if (sf_run_write_file(run, run->module_directory, "shardfleet-backend.tf", text->data,
                          text->size) != SF_OK)
        return run->err.code;
    return init(run, NULL);
}

/* Workspaces that share a ProviderConfig's backend must not share a state, so each has a workspace
 * of the tool's there, named as provider-terraform names it. NULL stands for the default one. */
static const char *tool_workspace(struct sf_run *run)
{
    const char *given =
        sf_text(run->rc, sf_annotation(run->workspace, "crossplane.io/external-name"));
    if (!sf_is_empty(given))
        return given;
    bool is_shared = sf_is_set(sf_at(run->provider_config, "/backendFile")) ||
                     mentions(sf_at(run->provider_config, "/configuration"), "backend");
    return is_shared ? sf_name(run->workspace) : NULL;
}

static sf_status use_own_backend(struct sf_run *run, sf_value backend)
{
    const char *name = tool_workspace(run);
    bool is_default = !name || sf_same(name, "default");
    const char *path =
        sf_text(run->rc, sf_at(backend, is_default ? "/config/path" : "/config/workspace_dir"));
    if (sf_string_is(sf_at(backend, "/type"), "local") && (!path || path[0] != '/'))
        return sf_run_fail(run, "InvalidSpec",
                           "the local backend would keep the state in a directory that is removed "
                           "after the run; drop the backend block, or give it an absolute path");
    if (is_default)
        return SF_OK;
    struct sf_command select = {
        .words = SF_WORDS("workspace", "select", "-no-color", "-or-create", "--", name)};
    return sf_run_tool(run, "InitFailed", &select);
}

sf_status sf_run_pull_state(struct sf_run *run, sf_value *state)
{
    struct sf_command pull = {.words = SF_WORDS("state", "pull", "-no-color"),
                              .output = sf_run_buffer(run)};
    if (sf_run_tool(run, "StateUnavailable", &pull) != SF_OK)
        return run->err.code;
    *state = sf_parse(sf_buf_text(pull.output), pull.output->size);
    if (!sf_is_object(*state) && strspn(sf_buf_text(pull.output), " \n") < pull.output->size)
        return sf_run_fail(run, "StateUnavailable", "%s state pull printed no state file",
                           run->settings->binary);
    return SF_OK;
}

sf_status sf_run_init(struct sf_run *run)
{
    if (may_have_backend(run) && init_as_it_is(run) != SF_OK)
        return run->err.code;
    sf_value backend = recorded_backend(run);
    sf_value state = {0};
    if (sf_is_set(backend)) {
        if (use_own_backend(run, backend) != SF_OK || sf_run_pull_state(run, &state) != SF_OK)
            return run->err.code;
    } else {
        if (use_our_backend(run) != SF_OK)
            return run->err.code;
        state = sf_parse(sf_buf_text(&run->state.text), run->state.text.size);
    }
    sf_run_learn_outputs(run, sf_at(state, "/outputs"));
    const char *lineage = sf_text(run->rc, sf_at(state, "/lineage"));
    return sf_run_check_lineage(run, sf_is_empty(lineage) ? NULL : lineage);
}
