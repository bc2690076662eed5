/* A run's directory holds module/ (the root module, or the repository that has it), home/, tmp/,
 * data/ (the tool's own), and the files of variables. */
#include "workspace/run.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/address.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define GIT_CREDENTIALS ".git-credentials"

static const char *path_in(struct sf_run *run, const char *directory, const char *name)
{
    return sf_arena_format(&run->arena, "%s/%s", directory, name);
}

static const char *own_path(struct sf_run *run, const char *name)
{
    return path_in(run, run->workdir.path, name);
}

sf_status sf_run_write_file(struct sf_run *run, const char *directory, const char *name,
                            const char *bytes, size_t size)
{
    if (!sf_is_file_name(name))
        return sf_run_fail(run, "InvalidSpec", "a filename must not name a directory");
    const char *path = path_in(run, directory, name);
    unlink(path);
    return sf_run_blame(run, "SetupFailed", sf_file_write(path, bytes, size, &run->err));
}

/* Does nothing for a missing value. */
static sf_status write_string(struct sf_run *run, const char *directory, const char *name,
                              sf_value string)
{
    size_t size = 0;
    const char *text = sf_arena_keep(&run->arena, sf_to_string(string, &size), free);
    return text ? sf_run_write_file(run, directory, name, text, size) : SF_OK;
}

/* ---- The environment ---- */

static const char **find_env(struct sf_run *run, const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < run->env.count; i++)
        if (sf_has_prefix(run->env.items[i], name) && run->env.items[i][size] == '=')
            return &run->env.items[i];
    return NULL;
}

static void set_env(struct sf_run *run, const char *name, const char *value)
{
    const char *entry = sf_arena_format(&run->arena, "%s=%s", name, value);
    const char **existing = find_env(run, name);
    if (existing)
        *existing = entry;
    else
        SF_PUSH(run->env.items, run->env.count, entry);
}

static void inherit_env(struct sf_run *run)
{
    static const char *const telling[] = {"SECRET", "TOKEN", "PASSWORD", "KEY"};
    const struct sf_strings *inherited = &run->settings->inherited_env;
    for (size_t i = 0; i < inherited->count; i++) {
        char *value = sf_arena_strdup(&run->arena, inherited->items[i]);
        const char *name = strsep(&value, "=");
        set_env(run, name, value);
        for (size_t j = 0; j < SF_COUNT_OF(telling); j++)
            if (strcasestr(name, telling[j]))
                sf_redactor_add(&run->redactor, value);
    }
}

/* Reads whichever of secretKeyRef and configMapKeyRef `holder` has. */
static sf_status read_reference(struct sf_run *run, sf_value holder, const struct sf_buf **value)
{
    sf_value secret = sf_at(holder, "/secretKeyRef");
    return sf_is_set(secret)
               ? sf_run_read_key(run, "secrets", secret, value)
               : sf_run_read_key(run, "configmaps", sf_at(holder, "/configMapKeyRef"), value);
}

static sf_status add_user_env(struct sf_run *run, sf_value variable)
{
    static const char *const reserved[] = {"HOME", "TMPDIR", "TF_DATA_DIR", "TF_PLUGIN_CACHE_DIR",
                                           "TF_WORKSPACE"};
    const char *name = sf_text(run->rc, sf_at(variable, "/name"));
    for (size_t i = 0; i < SF_COUNT_OF(reserved); i++)
        if (sf_same(name, reserved[i]))
            return sf_run_fail(run, "InvalidSpec", "env: %s is set for each run; remove it", name);
    const char *text = sf_text(run->rc, sf_at(variable, "/value"));
    if (sf_is_set(sf_at(variable, "/secretKeyRef")) ||
        sf_is_set(sf_at(variable, "/configMapKeyRef"))) {
        const struct sf_buf *value;
        if (read_reference(run, variable, &value) != SF_OK)
            return run->err.code;
        text = sf_buf_text(value);
    }
    set_env(run, name, text ? text : "");
    return SF_OK;
}

static sf_status build_env(struct sf_run *run)
{
    set_env(run, "TF_IN_AUTOMATION", "1");
    set_env(run, "TF_INPUT", "0");
    set_env(run, "CHECKPOINT_DISABLE", "1");
    set_env(run, "GIT_TERMINAL_PROMPT", "0");
    inherit_env(run);
    SF_EACH (variable, sf_at(run->parameters, "/env")) {
        if (add_user_env(run, variable.value) != SF_OK)
            return run->err.code;
    }
    set_env(run, "HOME", own_path(run, "home"));
    set_env(run, "TMPDIR", own_path(run, "tmp"));
    set_env(run, "TF_DATA_DIR", own_path(run, "data"));
    if (sf_to_bool(sf_at(run->provider_config, "/pluginCache"), true)) {
        set_env(run, "TF_PLUGIN_CACHE_DIR", run->workdir.plugin_cache);
        /* Or a module without a lock file would download its providers at every run. */
        set_env(run, "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE", "1");
    }
    SF_PUSH(run->env.items, run->env.count, NULL);
    return SF_OK;
}

/* ---- Variables ---- */

static void add_argument(struct sf_run *run, const char *argument)
{
    SF_PUSH(run->variable_arguments.items, run->variable_arguments.count, argument);
}

static sf_status add_variable_file(struct sf_run *run, bool is_json, const char *bytes, size_t size)
{
    const char *name = sf_arena_format(&run->arena, "variables-%zu.tfvars%s",
                                       run->variable_arguments.count, is_json ? ".json" : "");
    add_argument(run, sf_arena_format(&run->arena, "-var-file=%s", own_path(run, name)));
    return sf_run_write_file(run, run->workdir.path, name, bytes, size);
}

/* On the command line, a later one beats an earlier. */
static sf_status write_variables(struct sf_run *run)
{
    SF_EACH (file, sf_at(run->parameters, "/varFiles")) {
        const struct sf_buf *text;
        bool is_json = sf_string_is(sf_at(file.value, "/format"), "JSON");
        if (read_reference(run, file.value, &text) != SF_OK ||
            add_variable_file(run, is_json, sf_buf_text(text), text->size) != SF_OK)
            return run->err.code;
    }
    sf_value map = sf_at(run->parameters, "/varmap");
    if (sf_is_set(map) && add_variable_file(run, true, map.json, map.size) != SF_OK)
        return run->err.code;
    SF_EACH (variable, sf_at(run->parameters, "/vars")) {
        add_argument(run, sf_arena_format(&run->arena, "-var=%s=%s",
                                          sf_text(run->rc, sf_at(variable.value, "/key")),
                                          sf_text(run->rc, sf_at(variable.value, "/value"))));
    }
    return SF_OK;
}

/* ---- Credentials ---- */

/* git's go to the home directory before the module is fetched, and the rest beside it after. */
static sf_status write_credentials(struct sf_run *run, bool for_git)
{
    static const char use_store[] = "[credential]\n\thelper = store\n";
    const char *directory = for_git ? own_path(run, "home") : run->module_directory;
    SF_EACH (entry, sf_at(run->provider_config, "/credentials")) {
        const char *name = sf_text(run->rc, sf_at(entry.value, "/filename"));
        if (sf_same(name, GIT_CREDENTIALS) != for_git)
            continue;
        const struct sf_buf *text = sf_run_buffer(run);
        sf_value reference = sf_at(entry.value, "/secretRef");
        if (sf_is_set(reference) && sf_run_read_key(run, "secrets", reference, &text) != SF_OK)
            return run->err.code;
        if (sf_run_write_file(run, directory, name, sf_buf_text(text), text->size) != SF_OK)
            return run->err.code;
        if (for_git &&
            sf_run_write_file(run, directory, ".gitconfig", use_store, strlen(use_store)) != SF_OK)
            return run->err.code;
    }
    return SF_OK;
}

/* ---- The module ---- */

/* Resolves the path, since the repository's own symbolic links could lead out of it. */
static sf_status enter(struct sf_run *run, const char *directory)
{
    const char *root = own_path(run, "module/");
    const char *wanted = path_in(run, root, directory);
    const char *real = sf_arena_keep(&run->arena, realpath(wanted, NULL), free);
    struct stat status;
    if (!real || !sf_has_prefix(path_in(run, real, ""), root) || stat(real, &status) != 0 ||
        !S_ISDIR(status.st_mode))
        return sf_run_fail(run, "InvalidSpec",
                           "%s is not a directory inside the repository; check entrypoint",
                           directory);
    run->module_directory = real;
    return SF_OK;
}

static sf_status fetch_module(struct sf_run *run)
{
    const char *module = sf_text(run->rc, sf_at(run->parameters, "/module"));
    sf_redactor_add_url(&run->redactor, module);
    struct sf_git_address address;
    if (sf_git_address_parse(&run->arena, module, &address, &run->err) != SF_OK)
        return sf_run_blame(run, "InvalidSpec", run->err.code);

    /* Unlike clone, fetch takes a commit as well as a branch or a tag. */
    if (sf_run_git(run, SF_WORDS("init", "-q")) != SF_OK ||
        sf_run_git(run, SF_WORDS("remote", "add", "--", "origin", address.url)) != SF_OK ||
        sf_run_git(run, SF_WORDS("fetch", "-q", "--depth=1", "origin", address.ref)) != SF_OK ||
        sf_run_git(run, SF_WORDS("checkout", "-q", "FETCH_HEAD")) != SF_OK)
        return run->err.code;
    if (access(own_path(run, "module/.gitmodules"), F_OK) == 0 &&
        sf_run_git(run, SF_WORDS("submodule", "-q", "update", "--init", "--recursive")) != SF_OK)
        return run->err.code;

    const char *entrypoint = sf_text(run->rc, sf_at(run->parameters, "/entrypoint"));
    if (sf_is_empty(entrypoint))
        return enter(run, address.directory);
    return enter(run, sf_is_empty(address.directory) ? entrypoint
                                                     : path_in(run, address.directory, entrypoint));
}

static sf_status write_module(struct sf_run *run)
{
    if (sf_string_is(sf_at(run->parameters, "/source"), "Remote"))
        return fetch_module(run);
    bool is_json = sf_string_is(sf_at(run->parameters, "/inlineFormat"), "JSON");
    return write_string(run, run->module_directory, is_json ? "main.tf.json" : "main.tf",
                        sf_at(run->parameters, "/module"));
}

static sf_status make_directories(struct sf_run *run)
{
    if (sf_workdir_acquire(run->settings->workdirs, &run->workdir, &run->err) != SF_OK)
        return sf_run_blame(run, "SetupFailed", run->err.code);
    for (const char *const *name = SF_WORDS("module", "home", "tmp"); *name; name++)
        if (mkdir(own_path(run, *name), 0700) != 0)
            return sf_run_fail(run, "SetupFailed", "create a directory in %s: %s",
                               run->settings->temp_directory, strerror(errno));
    run->module_directory = own_path(run, "module");
    return SF_OK;
}

sf_status sf_run_lay_out(struct sf_run *run)
{
    if (make_directories(run) != SF_OK || build_env(run) != SF_OK ||
        write_variables(run) != SF_OK || write_credentials(run, true) != SF_OK ||
        write_module(run) != SF_OK || write_credentials(run, false) != SF_OK)
        return run->err.code;
    /* One that came with the repository must not be taken for this run's. */
    unlink(path_in(run, run->module_directory, "errored.tfstate"));
    return write_string(run, run->module_directory, "shardfleet-provider-config.tf",
                        sf_at(run->provider_config, "/configuration"));
}
