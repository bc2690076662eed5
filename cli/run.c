/* shardfleet run: one replica of one shard, with the controllers that --config lists. */
#include "base/alloc.h"
#include "cli/command.h"
#include "cli/config.h"
#include "hook/hook.h"
#include "shard/replica/replica.h"
#include "shard/replica/runtime.h"

#define SUMMARY "Run one replica of one shard"

struct run {
    struct sf_strings paths;
    struct sf_config config;
    struct sf_hook_controller **hooks;
    size_t hook_count;
    struct sf_workspaces *workspaces;
};

static const struct sf_flag run_flags[] = {
    {.name = "config",
     .type = SF_FLAG_STRINGS,
     .offset = offsetof(struct run, paths),
     .placeholder = "FILE",
     .help = "The controllers to run. Without it, the Workspace controller runs."},
    {0},
};

static sf_status add_controllers(sf_manager *manager, void *user, struct sf_error *err)
{
    static const struct sf_workspace_options default_workspaces;
    struct run *run = user;
    struct sf_config *config = &run->config;
    sf_status status = sf_config_load_all(config, run->paths, err);
    if (status != SF_OK)
        return status;
    for (size_t i = 0; i < config->notes.count; i++)
        SF_INFO(config->notes.items[i]);
    for (size_t i = 0; i < config->hook_count; i++)
        SF_PUSH(run->hooks, run->hook_count, sf_hook_controller_add(manager, &config->hooks[i]));
    for (size_t i = 0; i < config->workspace_count; i++)
        run->workspaces = sf_workspaces_add(manager, &config->workspaces[i], run->workspaces);
    if (!run->paths.count)
        run->workspaces = sf_workspaces_add(manager, &default_workspaces, NULL);
    return SF_OK;
}

static int run_replica(int argc, char **argv)
{
    struct run run = {0};
    struct sf_replica_program program = {.command = "shardfleet run",
                                         .summary = SUMMARY,
                                         .flags = {run_flags, &run},
                                         .configure = add_controllers,
                                         .user = &run};
    int exit_status = sf_replica_main(sf_manager_new("shardfleet"), &program, argc, argv);
    for (size_t i = 0; i < run.hook_count; i++)
        sf_hook_controller_free(run.hooks[i]);
    free((void *)run.hooks);
    sf_workspaces_free(run.workspaces);
    sf_config_free(&run.config);
    return exit_status;
}

const struct sf_command sf_run_command = {
    .name = "run",
    .arguments = "",
    .summary = SUMMARY,
    .flags = (const struct sf_flag *const[]){run_flags, sf_replica_flags, sf_runtime_flags,
                                             sf_cluster_flags, NULL},
    .run = run_replica,
};
