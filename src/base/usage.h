/* Reading a command line the same way in every command: flags, --help and arguments. */
#ifndef SF_BASE_USAGE_H
#define SF_BASE_USAGE_H

#include "base/flags.h"

enum {
    SF_EXIT_FAILURE = 1,
    SF_EXIT_USAGE = 2,
};

struct sf_usage {
    const char *command; /* as a user types it */
    const char *summary;
    const char *arguments; /* as in "RING SHARD"; NULL or "" if it takes none */
    size_t least_arguments;
    size_t most_arguments;
};

/* Returns true if the command should go on. Otherwise it has printed the help or a usage error,
 * and `exit_status` is set. `arguments` may be NULL if the command takes none; the caller frees
 * its `items`. */
bool sf_usage_parse(const struct sf_usage *usage, const struct sf_flag_group *groups, int argc,
                    char **argv, struct sf_strings *arguments, int *exit_status);

#endif
