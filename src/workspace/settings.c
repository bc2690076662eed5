#include "workspace/settings.h"

#include "base/alloc.h"
#include "base/text.h"
#include "workspace/digest.h"
#include "workspace/executor/memory.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_in_path(struct sf_arena *arena, const char *program)
{
    char *rest = sf_arena_strdup(arena, getenv("PATH"));
    for (const char *directory; (directory = strsep(&rest, ":"));)
        if (access(sf_arena_format(arena, "%s/%s", directory, program), X_OK) == 0)
            return true;
    return false;
}

static const char *choose_binary(struct sf_arena *arena, const char *given)
{
    if (sf_is_empty(given))
        return !is_in_path(arena, "tofu") && is_in_path(arena, "terraform") ? "terraform" : "tofu";
    if (given[0] == '/' || !strchr(given, '/'))
        return sf_arena_strdup(arena, given);
    /* Runs happen in other directories. */
    const char *here = sf_arena_keep(arena, getcwd(NULL, 0), free);
    return sf_arena_format(arena, "%s/%s", here ? here : ".", given);
}

static void inherit(struct sf_arena *arena, struct sf_strings *env, const char *name)
{
    const char *value = getenv(name);
    if (value)
        SF_PUSH(env->items, env->count, sf_arena_format(arena, "%s=%s", name, value));
}

static const char *temp_directory(struct sf_arena *arena)
{
    const char *given = getenv("TMPDIR");
    given = sf_is_empty(given) ? "/tmp" : given;
    const char *real = sf_arena_keep(arena, realpath(given, NULL), free);
    return real ? real : sf_arena_strdup(arena, given);
}

/* A journal belongs to one controller, so each API's are in a directory of their own. */
static const char *journal_directory(struct sf_arena *arena, const char *temp,
                                     const struct sf_workspace_api *api)
{
    if (!api->provider)
        return temp;
    const char *path = sf_arena_format(arena, "%s/%s", temp, api->group);
    mkdir(path, 0700); /* a run reports it if this has failed */
    return path;
}

void sf_run_settings_open(struct sf_run_settings *settings, struct sf_arena *arena,
                          const struct sf_workspace_options *options,
                          const struct sf_run_settings *first)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    const char *temp = temp_directory(arena);
    const struct sf_workspace_api *api = options->api ? options->api : sf_workspace_apis;
    int64_t memory_bytes =
        options->memory_limit_bytes ? options->memory_limit_bytes : sf_memory_limit("");
    *settings = (struct sf_run_settings){
        .executor = {.binary = choose_binary(arena, options->binary),
                     .temp_directory = temp,
                     .memory_limit_bytes = sf_memory_limit(""),
                     .workdirs = first ? first->executor.workdirs : sf_workdirs_new(temp),
                     .providers = first ? first->executor.providers : sf_providers_new()},
        .isolation = sf_isolation_settle(arena, &options->isolation),
        .admission = first ? first->admission : sf_run_admission_new(memory_bytes),
        .is_borrowed = first != NULL,
        .provider = sf_provider_lookout_new(api, options->provider_namespace),
        .state_namespace = sf_arena_strdup(arena, options->state_namespace),
        .trusts_configs = options->trusts_configs,
        .served =
            first ? first->served : sf_arena_alloc(arena, SF_WORKSPACE_API_COUNT, sizeof(bool)),
        .journal_directory = journal_directory(arena, temp, api),
        .host = sf_arena_strdup(arena, host),
        .process = sf_unique_id(arena),
    };
    settings->isolation.has_pods = sf_is_set(options->runner);
    settings->served[api - sf_workspace_apis] = true;
    /* The last two only say where the API server is, as they do in any pod. */
    static const char *const always[] = {"PATH", "KUBERNETES_SERVICE_HOST",
                                         "KUBERNETES_SERVICE_PORT"};
    for (size_t i = 0; i < SF_COUNT_OF(always); i++)
        inherit(arena, &settings->executor.inherited_env, always[i]);
    for (size_t i = 0; i < options->pass_env_count; i++)
        inherit(arena, &settings->executor.inherited_env, options->pass_env[i]);
}

void sf_run_settings_start_saving(struct sf_run_settings *settings, sf_controller *controller)
{
    settings->controller = controller;
    settings->savers = sf_savers_new(controller, settings->journal_directory);
    sf_savers_adopt(settings->savers, NULL);
}

void sf_run_settings_read_spec(const struct sf_run_settings *settings, sf_reconcile *rc,
                               struct sf_arena *arena, const sf_object *workspace,
                               struct sf_workspace_spec *spec)
{
    sf_workspace_spec_read(arena, workspace, spec);
    spec->served = settings->served;
    spec->trusts_config = settings->trusts_configs;
    if (!spec->state_namespace)
        spec->state_namespace =
            settings->state_namespace ? settings->state_namespace : sf_own_namespace(rc);
}

void sf_run_settings_close(struct sf_run_settings *settings)
{
    if (settings->savers)
        sf_savers_free(settings->savers);
    sf_provider_lookout_free(settings->provider);
    free((void *)settings->executor.inherited_env.items);
    if (settings->is_borrowed)
        return;
    sf_run_admission_free(settings->admission);
    sf_providers_free(settings->executor.providers);
    sf_workdirs_free(settings->executor.workdirs);
}
