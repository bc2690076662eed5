/* shardfleet completion: a script for a shell, made from the tables of commands and flags. */
#include "base/alloc.h"
#include "base/text.h"
#include "cli/operator.h"

#include <string.h>

#define SHELLS "bash zsh fish"

typedef void flag_writer(struct sf_buf *out, const struct sf_command *command,
                         const struct sf_flag *flag, const char *name);

/* Calls `write` for each name of each flag: its own, and its alias. */
static void add_flags(struct sf_buf *out, const struct sf_command *command, flag_writer *write)
{
    static const struct sf_flag help = {"help", SF_FLAG_BOOL, .help = "Show the flags."};
    for (const struct sf_flag *const *table = command->flags; *table; table++) {
        for (const struct sf_flag *flag = *table; flag->name; flag++) {
            write(out, command, flag, flag->name);
            if (flag->alias)
                write(out, command, flag, flag->alias);
        }
    }
    write(out, command, &help, help.name);
}

/* Every command's name, in quotes. */
static void add_names(struct sf_buf *out, const char *separator)
{
    for (const struct sf_command *const *command = sf_commands; *command; command++)
        sf_buf_printf(out, "%s'%s'", command == sf_commands ? "" : separator, (*command)->name);
}

typedef void member_writer(struct sf_buf *out, const struct sf_command *command, const char *group,
                           const char *word);

static void add_members(struct sf_buf *out, const char *group, member_writer *write)
{
    for (const struct sf_command *const *command = sf_commands; *command; command++) {
        const char *word = sf_command_word_in(*command, group);
        if (word)
            write(out, *command, group, word);
    }
}

static const char *dashes(const char *name)
{
    return name[1] ? "--" : "-";
}

static bool takes_path(const struct sf_flag *flag)
{
    return sf_same(flag->placeholder, "FILE") || sf_same(flag->placeholder, "DIR");
}

/* The first sentence, fit for single quotes in any of the shells, and for zsh's brackets. */
static void add_description(struct sf_buf *out, const char *text)
{
    for (; *text && !(text[0] == '.' && (text[1] == ' ' || !text[1])); text++) {
        if (*text == '\'')
            sf_buf_add_text(out, "'\\''");
        else if (!strchr("[]\\", *text))
            sf_buf_add_char(out, *text);
    }
}

/* bash */

static void add_bash_name(struct sf_buf *out, const struct sf_command *command,
                          const struct sf_flag *flag, const char *name)
{
    (void)command, (void)flag;
    sf_buf_printf(out, " %s%s", dashes(name), name);
}

static void add_bash_value(struct sf_buf *out, const struct sf_command *command,
                           const struct sf_flag *flag, const char *name)
{
    if (flag->type == SF_FLAG_BOOL)
        return;
    sf_buf_printf(out, "    '%s':%s%s) ", command->name, dashes(name), name);
    if (takes_path(flag)) {
        sf_buf_add_text(out, "compopt -o default 2>/dev/null; words= ;;\n");
        return;
    }
    sf_buf_add_text(out, "words='");
    if (flag->type == SF_FLAG_CHOICE)
        sf_flag_add_choices(out, flag, " ");
    sf_buf_add_text(out, "' ;;\n");
}

static void add_bash_member(struct sf_buf *out, const struct sf_command *command, const char *group,
                            const char *word)
{
    (void)command, (void)group;
    sf_buf_printf(out, " %s", word);
}

static void add_bash_case(struct sf_buf *out, const struct sf_command *command)
{
    if (command->run)
        add_flags(out, command, add_bash_value);
    sf_buf_printf(out, "    '%s':*) words='", command->name);
    if (command->run)
        add_flags(out, command, add_bash_name);
    else
        add_members(out, command->name, add_bash_member);
    sf_buf_add_text(out, "' ;;\n");
}

static void add_bash(struct sf_buf *out)
{
    sf_buf_add_text(out, "# source <(shardfleet completion bash)\n"
                         "_shardfleet() {\n"
                         "    local word=${COMP_WORDS[COMP_CWORD]} words=\n"
                         "    local before=${COMP_WORDS[COMP_CWORD - 1]} command= each\n"
                         "    for each in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
                         "        each=${command:+$command }$each\n"
                         "        case $each in ");
    add_names(out, "|");
    sf_buf_add_text(out, ") command=$each ;; esac\n"
                         "    done\n"
                         "    # bash splits --flag=value into three words.\n"
                         "    [[ $word == = ]] && word=\n"
                         "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
                         "    case $command:$before in\n"
                         "    completion:completion) words='" SHELLS "' ;;\n");
    add_bash_case(out, &(struct sf_command){""});
    for (const struct sf_command *const *command = sf_commands; *command; command++)
        add_bash_case(out, *command);
    sf_buf_add_text(out, "    esac\n"
                         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
                         "}\n"
                         "complete -F _shardfleet shardfleet\n");
}

/* zsh */

static void add_zsh_flag(struct sf_buf *out, const struct sf_command *command,
                         const struct sf_flag *flag, const char *name)
{
    (void)command;
    bool has_value = flag->type != SF_FLAG_BOOL;
    sf_buf_printf(out, " \\\n            '%s%s%s%s[", flag->type == SF_FLAG_STRINGS ? "*" : "",
                  dashes(name), name, has_value && name[1] ? "=" : "");
    add_description(out, flag->help);
    sf_buf_add_char(out, ']');
    if (flag->type == SF_FLAG_CHOICE) {
        sf_buf_add_text(out, ":value:(");
        sf_flag_add_choices(out, flag, " ");
        sf_buf_add_char(out, ')');
    } else if (has_value) {
        sf_buf_add_text(out, takes_path(flag) ? ":path:_files" : ":value: ");
    }
    sf_buf_add_char(out, '\'');
}

static void add_zsh_member(struct sf_buf *out, const struct sf_command *command, const char *group,
                           const char *word)
{
    (void)group;
    sf_buf_printf(out, "            '%s:", word);
    add_description(out, command->summary);
    sf_buf_add_text(out, "'\n");
}

static void add_zsh_case(struct sf_buf *out, const struct sf_command *command)
{
    sf_buf_printf(out, "    '%s')\n        %s", command->name,
                  command->run ? "_arguments" : "local -a subcommands=(\n");
    if (command->run) {
        add_flags(out, command, add_zsh_flag);
    } else {
        add_members(out, command->name, add_zsh_member);
        sf_buf_add_text(out, "        )\n        _describe command subcommands");
    }
    sf_buf_add_text(out,
                    command == &sf_completion_command ? " '1:shell:(" SHELLS ")' ;;\n" : " ;;\n");
}

static void add_zsh(struct sf_buf *out)
{
    sf_buf_add_text(out, "#compdef shardfleet\n"
                         "# source <(shardfleet completion zsh)\n"
                         "_shardfleet() {\n"
                         "    local name=\n"
                         "    local -a names=(");
    add_names(out, " ");
    sf_buf_add_text(out, ")\n"
                         "    while local longer=\"${name:+$name }$words[2]\"\n"
                         "        ((CURRENT > 2 && $names[(Ie)$longer])); do\n"
                         "        name=$longer\n"
                         "        shift words\n"
                         "        ((CURRENT--))\n"
                         "    done\n"
                         "    case $name in\n");
    add_zsh_case(out, &(struct sf_command){""});
    for (const struct sf_command *const *command = sf_commands; *command; command++)
        add_zsh_case(out, *command);
    sf_buf_add_text(out, "    esac\n"
                         "}\n"
                         "if [[ $funcstack[1] == _shardfleet ]]; then\n"
                         "    _shardfleet \"$@\"\n"
                         "else\n"
                         "    compdef _shardfleet shardfleet\n"
                         "fi\n");
}

/* fish */

static void add_fish_flag(struct sf_buf *out, const struct sf_command *command,
                          const struct sf_flag *flag, const char *name)
{
    sf_buf_printf(out, "complete -c shardfleet -n '__shardfleet_is %s' -%c %s", command->name,
                  name[1] ? 'l' : 's', name);
    if (flag->type != SF_FLAG_BOOL)
        sf_buf_add_text(out, takes_path(flag) ? " -rF" : " -x");
    if (flag->type == SF_FLAG_CHOICE) {
        sf_buf_add_text(out, " -a '");
        sf_flag_add_choices(out, flag, " ");
        sf_buf_add_char(out, '\'');
    }
    sf_buf_add_text(out, " -d '");
    add_description(out, flag->help);
    sf_buf_add_text(out, "'\n");
}

static void add_fish_member(struct sf_buf *out, const struct sf_command *command, const char *group,
                            const char *word)
{
    sf_buf_printf(out, "complete -c shardfleet -n '__shardfleet_is %s' -a %s -d '", group, word);
    add_description(out, command->summary);
    sf_buf_add_text(out, "'\n");
}

static void add_fish(struct sf_buf *out)
{
    sf_buf_add_text(out, "# shardfleet completion fish | source\n"
                         "function __shardfleet_is\n"
                         "    set -l name\n"
                         "    for word in (commandline -opc)\n"
                         "        contains -- (string join -- ' ' $name $word) ");
    add_names(out, " ");
    sf_buf_add_text(out, "; and set -a name $word\n"
                         "    end\n"
                         "    test \"$name\" = \"$argv\"\n"
                         "end\n"
                         "complete -c shardfleet -f\n"
                         "complete -c shardfleet -n '__shardfleet_is completion' "
                         "-a '" SHELLS "'\n");
    add_members(out, "", add_fish_member);
    for (const struct sf_command *const *command = sf_commands; *command; command++) {
        if ((*command)->run)
            add_flags(out, *command, add_fish_flag);
        else
            add_members(out, (*command)->name, add_fish_member);
    }
}

static int act(struct sf_task *task)
{
    static const struct {
        const char *name;
        void (*add)(struct sf_buf *out);
    } shells[] = {{"bash", add_bash}, {"zsh", add_zsh}, {"fish", add_fish}};

    for (size_t i = 0; i < SF_COUNT_OF(shells); i++) {
        if (sf_same(task->arguments.items[0], shells[i].name)) {
            shells[i].add(&task->page.text);
            return 0;
        }
    }
    sf_fail(&task->err, SF_EINVAL, "\"%s\" is not one of bash, zsh, fish",
            task->arguments.items[0]);
    return SF_EXIT_USAGE;
}

static int run(int argc, char **argv)
{
    struct sf_operation operation = {&sf_completion_command, .least_arguments = 1,
                                     .most_arguments = 1, .offline = true, .act = act};
    return sf_operate(&operation, argc, argv);
}

const struct sf_command sf_completion_command = {
    .name = "completion",
    .arguments = "bash|zsh|fish",
    .summary = "Print a script that completes commands and flags in a shell",
    .flags = (const struct sf_flag *const[]){sf_cluster_flags, NULL},
    .run = run,
};
