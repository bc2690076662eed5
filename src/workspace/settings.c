#include "workspace/settings.h"

#include "base/alloc.h"
#include "base/text.h"
#include "workspace/digest.h"
#include "workspace/executor/memory.h"

#include <limits.h>
#include <string.h>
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

void sf_run_settings_open(struct sf_run_settings *settings, struct sf_arena *arena,
                          sf_controller *controller, const struct sf_workspace_options *options)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    const char *temp = temp_directory(arena);
    *settings = (struct sf_run_settings){
        .executor = {.binary = choose_binary(arena, options->binary),
                     .workdirs = sf_workdirs_new(temp),
                     .providers = sf_providers_new()},
        .admission = sf_run_admission_new(options->memory_limit_bytes ? options->memory_limit_bytes
                                                                      : sf_memory_limit("")),
        .savers = sf_savers_new(controller, temp),
        .temp_directory = temp,
        .host = sf_arena_strdup(arena, host),
        .process = sf_unique_id(arena),
    };
    /* The last two only say where the API server is, as they do in any pod. */
    static const char *const always[] = {"PATH", "KUBERNETES_SERVICE_HOST",
                                         "KUBERNETES_SERVICE_PORT"};
    for (size_t i = 0; i < SF_COUNT_OF(always); i++)
        inherit(arena, &settings->executor.inherited_env, always[i]);
    for (size_t i = 0; i < options->pass_env_count; i++)
        inherit(arena, &settings->executor.inherited_env, options->pass_env[i]);
    sf_savers_adopt(settings->savers, NULL);
}

void sf_run_settings_close(struct sf_run_settings *settings)
{
    sf_savers_free(settings->savers);
    sf_run_admission_free(settings->admission);
    sf_providers_free(settings->executor.providers);
    sf_workdirs_free(settings->executor.workdirs);
    free((void *)settings->executor.inherited_env.items);
}
