/* shardfleet wrap: one replica of one shard, whose controller is any program. */
#include "shard/wrap/wrap.h"

#include "cli/command.h"

#include <stdlib.h>

static int run(int argc, char **argv)
{
    struct sf_wrap_settings settings = {0};
    const struct sf_flag_group groups[] = {{sf_wrap_flags, &settings},
                                           {sf_runtime_flags, &settings.replica.runtime},
                                           {sf_cluster_flags, &settings.replica.cluster},
                                           {0}};
    const struct sf_usage usage = {"shardfleet wrap", sf_wrap_command.summary,
                                   sf_wrap_command.arguments, 1, SIZE_MAX};
    struct sf_strings command = {0};
    struct sf_error err = {SF_OK};
    int exit_status = SF_EXIT_USAGE;
    sf_flags_reset(groups);
    if (sf_usage_parse(&usage, groups, argc, argv, &command, &exit_status) &&
        sf_wrap_settings_settle(&settings, command, &err) == SF_OK)
        exit_status = sf_wrap_run(&settings, &err);
    if (err.code != SF_OK)
        sf_print_error(usage.command, &err);
    free((void *)command.items);
    sf_flags_free(groups);
    sf_wrap_settings_clear(&settings);
    return exit_status;
}

const struct sf_command sf_wrap_command = {
    .name = "wrap",
    .arguments = "-- COMMAND...",
    .summary = "Run any controller, unmodified, as one replica of one shard",
    .flags =
        (const struct sf_flag *const[]){sf_wrap_flags, sf_runtime_flags, sf_cluster_flags, NULL},
    .run = run,
};
