#include "workspace/executor/confinement.h"

#include "base/alloc.h"
#include "base/file.h"
#include "workspace/executor/files.h"
#include "workspace/isolation.h"
#include "workspace/sandbox/sandbox.h"

#include <sys/stat.h>

const char *sf_confined_provider_store(struct sf_executor *executor)
{
    const struct sf_executor_setup *setup = &executor->setup;
    if (!setup->is_sandboxed)
        return setup->workdir->provider_store;
    return sf_arena_format(&executor->arena, "%s-of-%s", setup->workdir->provider_store,
                           setup->spec->namespace_name);
}

/* Anew each time, since a renewed token is a new file. */
static struct sf_file_rules rules_of(struct sf_executor *executor)
{
    const struct sf_executor_setup *setup = &executor->setup;
    const char **own = sf_arena_alloc(&executor->arena, 3, sizeof *own);
    own[0] = sf_confined_provider_store(executor);
    own[1] = setup->workdir->path;
    own[2] = executor->state_path;
    return (struct sf_file_rules){
        sf_isolation_hidden_paths(&executor->arena, setup->rc, setup->settings->temp_directory),
        .readable = {own, 1}, .writable = {own + 1, executor->state_path ? 2 : 1}};
}

/* We go on to write in these, and must not be led into another run's. */
static bool has_redirected_a_directory(struct sf_executor *executor)
{
    const char *paths[] = {sf_tool_path(executor, "init", ""), sf_tool_path(executor, "run", ""),
                           sf_tool_path(executor, "run/home", ""), executor->directory};
    struct stat status;
    for (size_t i = 0; i < SF_COUNT_OF(paths); i++)
        if (lstat(paths[i], &status) == 0 && !sf_is_real_directory(paths[i]))
            return true;
    return false;
}

sf_status sf_confined_run(struct sf_executor *executor, const struct sf_process *process,
                          struct sf_process_result *result)
{
    struct sf_error *err = &executor->setup.failure->err;
    if (!executor->setup.is_sandboxed)
        return sf_process_run(process, result, err);
    struct sf_file_rules rules = rules_of(executor);
    sf_status status = sf_sandbox_run(&rules, *process, result, err);
    if (!has_redirected_a_directory(executor))
        return status;
    sf_remove_tree(executor->setup.workdir->path);
    return sf_fail(err, SF_EINVAL, "the module replaced one of its run's directories with a link");
}

sf_status sf_confined_read(struct sf_executor *executor, const char *path, size_t max_size,
                           struct sf_buf *out)
{
    if (!executor->setup.is_sandboxed)
        return sf_file_read(path, max_size, out, NULL);
    struct sf_file_rules rules = rules_of(executor);
    return sf_sandbox_read(&rules, path, max_size, out);
}
