#include "base/text.h"
#include "cli/command.h"

#include <stdio.h>

static void print_usage(FILE *out)
{
    fputs("shardfleet runs a Kubernetes controller as a fleet of shards.\n\n"
          "Usage: shardfleet COMMAND [FLAGS]\n\nCommands:\n",
          out);
    for (const struct sf_command *const *command = sf_commands; *command; command++)
        fprintf(out, "  %-12s%s\n", (*command)->name, (*command)->summary);
    fputs("\nRun 'shardfleet COMMAND --help' for a command's flags.\n", out);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return SF_EXIT_USAGE;
    }
    const char *name = sf_same(argv[1], "--version") ? "version" : argv[1];
    if (sf_same(name, "--help") || sf_same(name, "-h") || sf_same(name, "help")) {
        print_usage(stdout);
        return 0;
    }
    for (const struct sf_command *const *command = sf_commands; *command; command++) {
        if (sf_same((*command)->name, name))
            return (*command)->run(argc - 1, argv + 1);
    }
    struct sf_error err;
    sf_fail(&err, SF_EINVAL, "unknown command \"%s\"; 'shardfleet --help' lists them", name);
    sf_print_error("shardfleet", &err);
    return SF_EXIT_USAGE;
}
