/* Filling a run's directory with the module, its variables and its credentials. */
#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "base/words.h"
#include "workspace/executor/address.h"
#include "workspace/executor/fetch.h"
#include "workspace/executor/files.h"
#include "workspace/executor/hcl.h"
#include "workspace/executor/variables.h"

#include <glob.h>
#include <string.h>

enum {
    MAX_ENV_SIZE = 128 * 1024 - 1 /* of one NAME=value, on Linux */
};

#define GIT_CREDENTIALS ".git-credentials"

/* ---- The environment ---- */

static void inherit_env(struct sf_executor *executor)
{
    const struct sf_strings *inherited = &executor->setup.settings->inherited_env;
    for (size_t i = 0; i < inherited->count; i++) {
        char *value = sf_arena_strdup(&executor->arena, inherited->items[i]);
        const char *name = strsep(&value, "=");
        sf_tool_set_env(executor, name, value);
        if (sf_name_tells_of_secret(name) && !sf_name_is_public(name))
            sf_redactor_add(&executor->setup.inputs->redactor, value);
    }
}

static sf_status add_user_env(struct sf_executor *executor)
{
    const struct sf_settings *env = &executor->setup.spec->env;
    for (size_t i = 0; i < env->count; i++) {
        const char *name = env->items[i].name,
                   *value = sf_buf_text(&executor->setup.inputs->env[i]);
        if (sf_is_listed(name, SF_WORDS("HOME", "TMPDIR", "TF_DATA_DIR", "TF_PLUGIN_CACHE_DIR",
                                        "TF_WORKSPACE")))
            return sf_refuse(executor->setup.failure, "InvalidSpec",
                             "env: %s is set for each run; remove it", name);
        if (sf_has_prefix(name, "TF_CLI_ARGS") && strstr(value, "-state"))
            return sf_refuse(
                executor->setup.failure, "InvalidSpec",
                "env: %s would take the state out of its backend; remove -state and -state-out",
                name);
        if (strlen(name) + 1 + strlen(value) > MAX_ENV_SIZE)
            return sf_refuse(executor->setup.failure, "InvalidSpec",
                             "env: %s is over the 128 KiB that Linux allows; pass it in vars or "
                             "varFiles",
                             name);
        sf_tool_set_env(executor, name, value);
    }
    return SF_OK;
}

static sf_status build_env(struct sf_executor *executor)
{
    sf_tool_set_env(executor, "TF_IN_AUTOMATION", "1");
    sf_tool_set_env(executor, "TF_INPUT", "0");
    sf_tool_set_env(executor, "CHECKPOINT_DISABLE", "1");
    sf_tool_set_env(executor, "GIT_TERMINAL_PROMPT", "0");
    inherit_env(executor);
    const struct sf_settings *credentials = &executor->setup.inputs->config.credentials;
    /* If both are given, OpenTofu prefers its own. */
    for (const char *const *name = SF_WORDS(".terraformrc", ".tofurc"); *name; name++)
        for (size_t i = 0; i < credentials->count; i++)
            if (sf_same(credentials->items[i].name, *name))
                sf_tool_set_env(executor, "TF_CLI_CONFIG_FILE",
                                sf_tool_path(executor, "run/home", *name));
    sf_tool_set_env(executor, "HOME", sf_tool_path(executor, "run", "home"));
    sf_tool_set_env(executor, "TMPDIR", sf_tool_path(executor, "run", "tmp"));
    return add_user_env(executor);
}

/* ---- Credentials ---- */

/* Those that programs look for in the home directory are there before the module is fetched. */
static sf_status write_credentials(struct sf_executor *executor, bool at_home)
{
    const char *const *home_files =
        SF_WORDS(GIT_CREDENTIALS, ".gitconfig", ".netrc", ".terraformrc", ".tofurc");
    const struct sf_inputs *inputs = executor->setup.inputs;
    sf_status status = SF_OK;
    for (size_t i = 0; status == SF_OK && i < inputs->config.credentials.count; i++) {
        const char *name = inputs->config.credentials.items[i].name;
        bool is_for_git = sf_same(name, GIT_CREDENTIALS);
        if (!sf_is_file_name(name))
            return sf_refuse(executor->setup.failure, "InvalidSpec",
                             "a filename must not name a directory");
        if (at_home ? !sf_is_listed(name, home_files) : is_for_git)
            continue;
        status = sf_tool_write(executor, at_home ? "run/home" : executor->directory, name,
                               sf_buf_text(&inputs->credentials[i]), inputs->credentials[i].size);
        if (status == SF_OK && is_for_git)
            status = sf_tool_write_text(executor, "run/home", ".config/git/config",
                                        "[credential]\n\thelper = store\n");
    }
    return status;
}

/* ---- The module ---- */

static sf_status write_module(struct sf_executor *executor)
{
    const struct sf_workspace_spec *spec = executor->setup.spec;
    if (spec->is_remote)
        return sf_fetch_module(executor);
    return sf_tool_write_text(executor, executor->directory,
                              spec->is_json ? "main.tf.json" : "main.tf",
                              spec->module + sf_byte_order_mark_size(spec->module));
}

/* State files that came with the repository must not be taken for this run's. Returns the name of
 * one that knows of resources, or NULL. */
static const char *remove_left_states(struct sf_executor *executor)
{
    const char *directory = executor->directory, *left = NULL;
    glob_t found = {0};
    glob(sf_tool_path(executor, directory, "terraform.tfstate{,.d/*/terraform.tfstate}"),
         GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = found.gl_pathv[i] + strlen(directory) + 1;
        sf_value state = sf_tool_json(sf_tool_read(executor, directory, name));
        if (sf_state_resource_count(state) > 0 || sf_is_set(sf_at(state, "/encrypted_data")))
            left = sf_arena_strdup(&executor->arena, name);
    }
    globfree(&found);
    for (const char *const *name = SF_WORDS("terraform.tfstate", "terraform.tfstate.d",
                                            "terraform.tfstate.backup", "errored.tfstate");
         *name; name++)
        sf_remove_tree(sf_tool_path(executor, directory, *name));
    return left;
}

static sf_value backend_setting(struct sf_executor *executor, const char *name)
{
    const char *file = executor->setup.inputs->config.backend_file;
    sf_value given = sf_hcl_member(sf_hcl_outline(&executor->arena, file ? file : ""), name);
    return sf_is_set(given) ? given : sf_hcl_member(executor->root.backend_settings, name);
}

static const char *in_cluster_namespace(struct sf_executor *executor)
{
    sf_value in_cluster = backend_setting(executor, "in_cluster_config");
    if (!sf_same(executor->root.backend, "kubernetes") ||
        !(sf_string_is(in_cluster, "${true}") || sf_to_bool(in_cluster, false)))
        return NULL;
    const char *name = sf_json_string(&executor->arena, backend_setting(executor, "namespace"));
    return name && sf_is_dns_label(name) ? name : NULL;
}

static sf_status make_directories(struct sf_executor *executor)
{
    struct sf_failure *failure = executor->setup.failure;
    if (sf_workdir_create(executor->setup.settings->workdirs, executor->setup.workdir,
                          &failure->err))
        return sf_blame(failure, "SetupFailed", failure->err.code);
    for (const char *const *name = SF_WORDS("module/", "home/", "tmp/"); *name; name++)
        sf_make_parents(sf_tool_path(executor, "run", *name));
    executor->directory = sf_tool_path(executor, "run", "module");
    return SF_OK;
}

sf_status sf_executor_lay_out(struct sf_executor *executor, struct sf_layout *layout)
{
    const struct sf_workspace_spec *spec = executor->setup.spec;
    const char *configuration = executor->setup.inputs->config.configuration;
    struct sf_error *err = &executor->setup.failure->err;
    if (make_directories(executor) != SF_OK || build_env(executor) != SF_OK ||
        write_credentials(executor, true) != SF_OK || write_module(executor) != SF_OK ||
        write_credentials(executor, false) != SF_OK ||
        sf_tool_write_text(executor, executor->directory, SF_PROVIDER_CONFIG_FILE, configuration))
        return err->code;
    sf_module_add_directory(&executor->root, executor->directory);
    if (sf_variables_write(executor) != SF_OK ||
        sf_variables_add_arguments(executor, spec->deleting ? spec->destroy_args : spec->plan_args))
        return err->code;
    *layout = (struct sf_layout){executor->commit, remove_left_states(executor),
                                 in_cluster_namespace(executor)};
    if (layout->in_cluster_namespace && executor->setup.is_sandboxed)
        return sf_refuse(executor->setup.failure, "InvalidSpec",
                         "in_cluster_config needs the shard's token, which the sandbox hides; give "
                         "the backend credentials of its own, or have this namespace added to the "
                         "shard's workspace.trustedNamespaces");
    return SF_OK;
}
