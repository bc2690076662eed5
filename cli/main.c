#include "base/alloc.h"
#include "base/text.h"
#include "cli/command.h"

#include <stdio.h>
#include <string.h>

static const struct sf_command everything = {
    .name = "",
    .summary = "shardfleet runs a Kubernetes controller as a fleet of shards",
};

static void print_usage(FILE *out, const struct sf_command *group)
{
    const char *space = *group->name ? " " : "";
    fprintf(out, "%s.\n\nUsage: shardfleet %s%sCOMMAND [FLAGS]\n\nCommands:\n", group->summary,
            group->name, space);
    for (const struct sf_command *const *command = sf_commands; *command; command++) {
        const char *word = sf_command_word_in(*command, group->name);
        if (word)
            fprintf(out, "  %-12s%s\n", word, (*command)->summary);
    }
    fprintf(out, "\nRun 'shardfleet help %s%sCOMMAND' for a command's flags.\n", group->name,
            space);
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

/* As with kubectl, flags may come before the command, or between its words. They are moved to just
 * before the command's own, which therefore win. A namespace means nothing to a command about
 * rings, and is dropped. `words` starts at the command's last word. */
static int run(const struct sf_command *command, char **early, char **words, bool help)
{
    char **argv = NULL;
    size_t argc = 0;
    char **rest = words;
    do
        SF_PUSH(argv, argc, *rest++);
    while (*rest && **rest != '-');
    for (; early < words; early += flag_width(*early) ? flag_width(*early) : 1) {
        bool keep = takes_namespace(command) ||
                    !(sf_has_prefix(*early, "-n") || sf_has_prefix(*early, "--namespace"));
        for (int i = 0; keep && i < flag_width(*early); i++)
            SF_PUSH(argv, argc, early[i]);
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

static const struct sf_command *find(const struct sf_command *group, const char *word)
{
    const struct sf_command *const *command = sf_commands;
    word = sf_same(word, "--version") ? "version" : word;
    while (*command && !sf_same(sf_command_word_in(*command, group->name), word))
        command++;
    return *command;
}

static int refuse(const struct sf_command *group, const char *word)
{
    struct sf_error err;
    sf_fail(&err, SF_EINVAL, "unknown command \"%s\"; 'shardfleet %s%s--help' lists them", word,
            group->name, *group->name ? " " : "");
    sf_print_error("shardfleet", &err);
    return SF_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    const struct sf_command *group = &everything;
    const char *first_flag = NULL; /* since the last word */
    bool help = false;
    for (int at = 1; at < argc; at += flag_width(argv[at]) ? flag_width(argv[at]) : 1) {
        if (flag_width(argv[at])) {
            first_flag = first_flag ? first_flag : argv[at];
        } else if (asks_for_help(argv[at])) {
            help = true;
        } else {
            const struct sf_command *command = find(group, argv[at]);
            if (!command)
                return refuse(group, argv[at]);
            if (command->run)
                return run(command, argv + 1, argv + at, help);
            group = command;
            first_flag = NULL;
        }
    }
    if (first_flag && !help)
        return refuse(group, first_flag);
    print_usage(help ? stdout : stderr, group);
    return help ? 0 : SF_EXIT_USAGE;
}
