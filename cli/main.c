#include "base/alloc.h"
#include "base/text.h"
#include "cli/command.h"

#include <stdio.h>
#include <string.h>

static void print_usage(FILE *out)
{
    fputs("shardfleet runs a Kubernetes controller as a fleet of shards.\n\n"
          "Usage: shardfleet COMMAND [FLAGS]\n\nCommands:\n",
          out);
    for (const struct sf_command *const *command = sf_commands; *command; command++)
        fprintf(out, "  %-12s%s\n", (*command)->name, (*command)->summary);
    fputs("\nRun 'shardfleet help COMMAND' for a command's flags.\n", out);
}

static bool asks_for_help(const char *word)
{
    return sf_same(word, "help") || sf_same(word, "--help") || sf_same(word, "-h");
}

/* How many words the flag that starts with this one takes up; 0 if it is not a flag. Those that
 * may stand before the command all have a value. */
static int flag_width(const char *word)
{
    if (word[0] != '-' || !word[1] || asks_for_help(word) || sf_same(word, "--version"))
        return 0;
    bool is_joined = strchr(word, '=') || (strchr("no", word[1]) && word[2]); /* as in -nteam */
    return is_joined ? 1 : 2;
}

static bool takes_namespace(const struct sf_command *command)
{
    for (const struct sf_flag *const *table = command->flags; *table; table++) {
        for (const struct sf_flag *flag = *table; flag->name; flag++) {
            if (sf_same(flag->name, "namespace"))
                return true;
        }
    }
    return false;
}

/* As with kubectl, flags may come first. They are moved to just before the command's own, which
 * therefore win. A namespace means nothing to a command about rings, and is dropped. */
static int run(const struct sf_command *command, char **early, char **words, bool help)
{
    char **argv = NULL;
    size_t argc = 0;
    char **rest = words;
    do
        SF_PUSH(argv, argc, *rest++);
    while (*rest && **rest != '-');
    while (flag_width(*early)) {
        bool keep = takes_namespace(command) ||
                    !(sf_has_prefix(*early, "-n") || sf_has_prefix(*early, "--namespace"));
        for (int left = flag_width(*early); left > 0; left--, early++) {
            if (keep)
                SF_PUSH(argv, argc, *early);
        }
    }
    if (help)
        SF_PUSH(argv, argc, (char *)"--help");
    while (*rest)
        SF_PUSH(argv, argc, *rest++);
    SF_PUSH(argv, argc, NULL);
    int status = command->run((int)argc - 1, argv);
    free((void *)argv);
    return status;
}

int main(int argc, char **argv)
{
    int at = 1;
    while (at < argc && flag_width(argv[at]))
        at += flag_width(argv[at]);
    if (argc < 2) {
        print_usage(stderr);
        return SF_EXIT_USAGE;
    }
    bool help = at < argc && asks_for_help(argv[at]);
    at += help;
    if (help && (at == argc || asks_for_help(argv[at]))) {
        print_usage(stdout);
        return 0;
    }
    const char *name = at < argc ? argv[at] : argv[1];
    name = sf_same(name, "--version") ? "version" : name;
    for (const struct sf_command *const *command = sf_commands; *command; command++) {
        if (sf_same((*command)->name, name))
            return run(*command, argv + 1, argv + at, help);
    }
    struct sf_error err;
    sf_fail(&err, SF_EINVAL, "unknown command \"%s\"; 'shardfleet --help' lists them", name);
    sf_print_error("shardfleet", &err);
    return SF_EXIT_USAGE;
}
