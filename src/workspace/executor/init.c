/* Initialising a run's directory, or finding that the last init still holds.
 *
 * That is so while a digest of all that init reads is unchanged, and the modules that it fetched
 * are the ones that it would fetch today. Should the digest miss something, the tool says so
 * itself: see sf_executor_wants_init(). */
#include "base/alloc.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "workspace/digest.h"
#include "workspace/executor/arguments.h"
#include "workspace/executor/confinement.h"
#include "workspace/executor/fetch.h"
#include "workspace/executor/files.h"
#include "workspace/executor/lock_file.h"

#include <string.h>

#define BACKEND_FILE "shardfleet.tfbackend"

enum {
    MAX_TURN_WAIT_MS = 2 * 60 * 1000, /* after which another tenant's slow download is its own */
    TURN_STEP_MS = 50,
    PLACE_DIGITS = 16,
};

static bool has_init_argument(struct sf_executor *executor, const char *option)
{
    return sf_arguments_have(&executor->arena, executor->setup.spec->init_args, option);
}

/* ---- What init depends on ---- */

static sf_value fetched_modules(struct sf_executor *executor)
{
    return sf_at(sf_tool_json(sf_tool_read(executor, "init", "data/modules/modules.json")),
                 "/Modules");
}

static const char *module_directory(struct sf_executor *executor, sf_value module)
{
    const char *path = sf_json_string(&executor->arena, sf_at(module, "/Dir"));
    return path && path[0] == '/' ? path
                                  : sf_tool_path(executor, executor->directory, path ? path : "");
}

static void add_settings(struct sf_executor *executor, struct sf_buf *text, bool evaluates)
{
    const struct sf_inputs *inputs = executor->setup.inputs;
    const struct sf_strings *arguments = &executor->setup.spec->init_args;
    sf_buf_printf(text, "%s\n%s\n", executor->directory,
                  inputs->config.backend_file ? inputs->config.backend_file : "");
    for (size_t i = 0; i < arguments->count; i++) {
        /* It may name a file of backend settings. */
        const char *value = strchr(arguments->items[i], '=');
        sf_buf_printf(text, "%s\n%s\n", arguments->items[i],
                      sf_buf_text(sf_tool_read(executor, executor->directory,
                                               value ? value + 1 : arguments->items[i])));
    }
    for (size_t i = 0; i < executor->env.count; i++) {
        const char *entry = executor->env.items[i];
        if (sf_has_prefix(entry, "TF_VAR_") ? evaluates : sf_has_prefix(entry, "TF_CLI_"))
            sf_buf_printf(text, "%s\n", entry);
    }
    for (const char *const *name = SF_WORDS(".terraformrc", ".tofurc"); *name; name++)
        sf_buf_add_text(text, sf_buf_text(sf_tool_read(executor, "run/home", *name)));
    if (evaluates)
        sf_buf_printf(text, "%s\n%s", executor->commit ? executor->commit : "",
                      sf_buf_text(&executor->variables));
}

/* NULL if no digest can vouch for it. */
static const char *digest_of_inputs(struct sf_executor *executor, const char *lock)
{
    struct sf_module all = {.arena = &executor->arena};
    sf_module_add_directory(&all, executor->directory);
    SF_EACH (module, fetched_modules(executor)) {
        if (!sf_string_is(sf_at(module.value, "/Key"), ""))
            sf_module_add_directory(&all, module_directory(executor, module.value));
    }
    bool evaluates = sf_module_init_evaluates(&all);
    struct sf_buf *text = &all.for_init;
    if (evaluates)
        sf_buf_add_text(text, sf_buf_text(&all.definitions));
    sf_buf_add_text(text, lock ? lock : "");
    add_settings(executor, text, evaluates);
    const char *digest =
        all.has_version_range ? NULL : sf_sha256(&executor->arena, text->data, text->size);
    sf_module_free(&all);
    return digest;
}

static bool are_modules_current(struct sf_executor *executor)
{
    SF_EACH (module, fetched_modules(executor)) {
        const char *source = sf_json_string(&executor->arena, sf_at(module.value, "/Source"));
        bool is_fixed = sf_is_empty(source) || source[0] == '.' || strstr(source, "checksum=") ||
                        sf_is_set(sf_at(module.value, "/Version"));
        if (!is_fixed &&
            !sf_checkout_is_current(executor, source, module_directory(executor, module.value)))
            return false;
    }
    return true;
}

static bool last_init_holds(struct sf_executor *executor, const char *lock)
{
    const struct sf_buf *last = sf_tool_read(executor, "init", "digest");
    return last->size > 0 && executor->setup.inputs->config.plugin_cache &&
           !has_init_argument(executor, "-upgrade") &&
           sf_same(last->data, digest_of_inputs(executor, lock)) && are_modules_current(executor);
}

/* ---- Running it ---- */

static sf_status call_init(struct sf_executor *executor, const char *lock)
{
    const struct sf_provider_config *config = &executor->setup.inputs->config;
    const char *store = sf_confined_provider_store(executor);
    const char *cache = sf_tool_path(executor, "init", "plugins");
    sf_remove_tree(sf_tool_path(executor, "init", ""));
    sf_make_parents(sf_tool_path(executor, "init", "plugins/"));
    if (config->plugin_cache)
        sf_providers_link(store, cache);
    if (sf_tool_write_text(executor, executor->directory, SF_LOCK_FILE, lock) != SF_OK)
        return executor->setup.failure->err.code;
    struct sf_tool_call init = {
        .reason = "InitFailed",
        .words = SF_WORDS("init", "-no-color",
                          config->backend_file ? "-backend-config=" BACKEND_FILE : NULL),
        .arguments = executor->setup.spec->init_args,
        .arguments_field = "initArgs",
    };
    sf_status status = sf_call_tool(executor, &init);
    if (status == SF_OK)
        sf_providers_publish(store, cache,
                             executor->setup.is_sandboxed ? executor->setup.workdir->provider_store
                                                          : NULL);
    else
        sf_remove_tree(sf_tool_path(executor, "init", ""));
    return status;
}

/* The module's own lock file beats the kept one. A kept version that the module's constraints have
 * come to exclude is let go, which only a failed init can tell. */
static sf_status init_with_locks(struct sf_executor *executor, const char *own, const char *kept)
{
    struct sf_arena *arena = &executor->arena;
    sf_status status = call_init(executor, sf_lock_merge(arena, own, kept));
    const char *rest =
        sf_lock_without_outdated(arena, kept, sf_buf_text(&executor->last.diagnostics.text));
    if (status == SF_ESERVER && !sf_same(rest, sf_lock_merge(arena, kept, NULL)))
        status = call_init(executor, sf_lock_merge(arena, own, rest));
    return status;
}

static sf_status init_in_turn(struct sf_executor *executor, const char *own, const char *kept)
{
    struct sf_providers *providers = executor->setup.settings->providers;
    int64_t give_up_ms = sf_min(sf_now_ms() + MAX_TURN_WAIT_MS, executor->deadline_ms);
    while (!sf_providers_take_turn(providers, executor->root.downloads, executor) &&
           sf_now_ms() < give_up_ms && sf_sleep_ms(executor->setup.rc, TURN_STEP_MS))
        continue;
    sf_status status = init_with_locks(executor, own, kept);
    sf_providers_end_turn(providers, executor, status == SF_OK);
    if (status != SF_OK)
        return status;
    const char *lock =
        sf_lock_merge(&executor->arena,
                      sf_buf_text(sf_tool_read(executor, executor->directory, SF_LOCK_FILE)), NULL);
    if (sf_tool_write_text(executor, "init", "lock", lock) != SF_OK)
        return executor->setup.failure->err.code;
    bool is_read_only = has_init_argument(executor, "-lockfile");
    return sf_tool_write_text(
        executor, "init", "digest",
        digest_of_inputs(executor,
                         sf_lock_merge(&executor->arena, own, is_read_only ? NULL : lock)));
}

/* ---- The backend ---- */

static const char *env_value(const struct sf_executor *executor, const char *prefix)
{
    for (size_t i = 0; prefix && i < executor->env.count; i++)
        if (sf_has_prefix(executor->env.items[i], prefix))
            return executor->env.items[i] + strlen(prefix);
    return NULL;
}

/* Leaves out a URL's password, and the parts of a path that make no difference. */
static void add_location(struct sf_buf *out, char *text)
{
    char *rest = strrchr(text, '@') ? strrchr(text, '@') + 1 : text;
    for (const char *part; (part = strsep(&rest, "/"));)
        if (*part && !sf_same(part, "."))
            sf_buf_printf(out, "/%s", part);
}

/* Settings that say where a state is, in any of the tools' backends. Credentials are left out, as
 * two tenants reach one place with different ones. */
static const char *place_of(struct sf_executor *executor, const char *type, sf_value settings)
{
    static const struct {
        const char *name;
        const char *backend, *variable; /* which that backend reads in its place */
    } locators[] = {
        {"address", "http", "TF_HTTP_ADDRESS="},
        {"namespace", "kubernetes", "KUBE_NAMESPACE="},
        {"schema_name", "pg", "PG_SCHEMA_NAME="},
        {"bucket"},
        {"container_name"},
        {"key"},
        {"organization"},
        {"path"},
        {"prefix"},
        {"secret_suffix"},
        {"storage_account_name"},
        {"table_name"},
        {"workspace_dir"},
        {"workspace_key_prefix"},
        {"workspaces"},
    };
    struct sf_buf *text = sf_tool_buffer(executor);
    sf_buf_add_text(text, type);
    for (size_t i = 0; i < SF_COUNT_OF(locators); i++) {
        sf_value value = sf_member(settings, locators[i].name);
        const char *given = sf_json_string(&executor->arena, value);
        if (!sf_is_set(value) && sf_same(type, locators[i].backend))
            given = env_value(executor, locators[i].variable);
        sf_buf_printf(text, "\n%s=", locators[i].name);
        if (given && !sf_same(given, "default"))
            add_location(text, sf_arena_strdup(&executor->arena, given));
        else if (!given && sf_is_set(value))
            sf_buf_add_compact(text, value);
    }
    return sf_short_sha256(&executor->arena, text->data, PLACE_DIGITS);
}

/* Whether there is a backend is for the tool to say, which has just read every file. */
static sf_status describe_backend(struct sf_executor *executor, struct sf_backend *backend)
{
    const char *backend_file = executor->setup.inputs->config.backend_file;
    executor->backend =
        sf_at(sf_tool_json(sf_tool_read(executor, "init", "data/terraform.tfstate")), "/backend");
    const char *type = sf_json_string(&executor->arena, sf_at(executor->backend, "/type"));
    if (type) {
        *backend = (struct sf_backend){
            type, place_of(executor, type, sf_at(executor->backend, "/config")),
            backend_file || sf_same(executor->root.backend_file, SF_PROVIDER_CONFIG_FILE)};
        return SF_OK;
    }
    executor->backend = (sf_value){0};
    *backend = (struct sf_backend){.type = SF_BUILT_IN_BACKEND};
    if (backend_file || has_init_argument(executor, "-backend-config"))
        return sf_refuse(executor->setup.failure, "InvalidSpec",
                         "backendFile and -backend-config need a backend block; add one to the "
                         "module or to the ProviderConfig's configuration");
    return SF_OK;
}

static sf_status prepare(struct sf_executor *executor, const struct sf_buf *stored_state)
{
    const struct sf_provider_config *config = &executor->setup.inputs->config;
    sf_tool_set_env(executor, "TF_DATA_DIR", sf_tool_path(executor, "init", "data"));
    sf_tool_set_env(executor, "TF_WORKSPACE", NULL);
    if (config->plugin_cache) {
        sf_tool_set_env(executor, "TF_PLUGIN_CACHE_DIR", sf_tool_path(executor, "init", "plugins"));
        /* Or a module without a lock file would unpack its providers again. */
        sf_tool_set_env(executor, "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE", "1");
    }
    executor->stored_state = stored_state;
    /* A state may name providers that the module no longer does. Beside a backend, though, the tool
     * would want to migrate it. */
    bool shows_state = !executor->root.backend && stored_state->size > 0;
    if (sf_tool_write(executor, executor->directory, "terraform.tfstate",
                      shows_state ? stored_state->data : NULL, stored_state->size) != SF_OK ||
        (config->backend_file &&
         sf_tool_write_text(executor, executor->directory, BACKEND_FILE, config->backend_file)))
        return executor->setup.failure->err.code;
    return SF_OK;
}

sf_status sf_executor_init(struct sf_executor *executor, const struct sf_buf *stored_state,
                           const char *provider_lock, struct sf_initialised *result)
{
    struct sf_error *err = &executor->setup.failure->err;
    if (!executor->own_lock)
        executor->own_lock = sf_buf_text(sf_tool_read(executor, executor->directory, SF_LOCK_FILE));
    const char *own = executor->own_lock;
    const char *kept = has_init_argument(executor, "-lockfile") ? NULL : provider_lock;
    if (prepare(executor, stored_state) != SF_OK)
        return err->code;
    executor->has_skipped_init =
        last_init_holds(executor, sf_lock_merge(&executor->arena, own, kept));
    if (!executor->has_skipped_init && init_in_turn(executor, own, kept) != SF_OK)
        return err->code;

    /* init has checked the providers against the checksums. Doing so again would have each later
     * command read them through, which for AWS is more than a gigabyte. */
    const struct sf_buf *lock = sf_tool_read(executor, "init", "lock");
    result->provider_lock = lock->size ? lock->data : NULL;
    if (sf_tool_write_text(executor, executor->directory, SF_LOCK_FILE,
                           sf_lock_without_hashes(&executor->arena, result->provider_lock)))
        return err->code;
    return describe_backend(executor, &result->backend);
}

bool sf_executor_wants_init(struct sf_executor *executor)
{
    const char *said = sf_buf_text(&executor->last.diagnostics.text);
    if (!executor->has_skipped_init || executor->last.exit_code != 1 ||
        !(strstr(said, "tofu init") || strstr(said, "terraform init")))
        return false;
    sf_remove_tree(sf_tool_path(executor, "init", "digest"));
    return true;
}
