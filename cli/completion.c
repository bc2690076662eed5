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
    sf_buf_printf(out, "    %s:%s%s) ", command->name, dashes(name), name);
    if (takes_path(flag)) {
        sf_buf_add_text(out, "compopt -o default 2>/dev/null; words= ;;\n");
        return;
    }
    sf_buf_add_text(out, "words='");
    if (flag->type == SF_FLAG_CHOICE)
        sf_flag_add_choices(out, flag, " ");
    sf_buf_add_text(out, "' ;;\n");
}

static void add_bash(struct sf_buf *out)
{
    sf_buf_add_text(out, "# source <(shardfleet completion bash)\n"
                         "_shardfleet() {\n"
                         "    local word=${COMP_WORDS[COMP_CWORD]} words=\n"
                         "    local before=${COMP_WORDS[COMP_CWORD - 1]} command=\n"
                         "    ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}\n"
                         "    # bash splits --flag=value into three words.\n"
                         "    [[ $word == = ]] && word=\n"
                         "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
                         "    case $command:$before in\n"
                         "    completion:completion) words='" SHELLS "' ;;\n"
                         "    :*) words='");
    for (const struct sf_command *const *command = sf_commands; *command; command++)
        sf_buf_printf(out, " %s", (*command)->name);
    sf_buf_add_text(out, "' ;;\n");
    for (const struct sf_command *const *command = sf_commands; *command; command++) {
        add_flags(out, *command, add_bash_value);
        sf_buf_printf(out, "    %s:*) words='", (*command)->name);
        add_flags(out, *command, add_bash_name);
        sf_buf_add_text(out, "' ;;\n");
    }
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

static void add_zsh(struct sf_buf *out)
{
    sf_buf_add_text(out, "#compdef shardfleet\n"
                         "# source <(shardfleet completion zsh)\n"
                         "_shardfleet() {\n"
                         "    local -a subcommands=(\n");
    for (const struct sf_command *const *command = sf_commands; *command; command++) {
        sf_buf_printf(out, "        '%s:", (*command)->name);
        add_description(out, (*command)->summary);
        sf_buf_add_text(out, "'\n");
    }
    sf_buf_add_text(out, "    )\n"
                         "    if ((CURRENT == 2)); then\n"
                         "        _describe command subcommands\n"
                         "        return\n"
                         "    fi\n"
                         "    shift words\n"
                         "    ((CURRENT--))\n"
                         "    case $words[1] in\n");
    for (const struct sf_command *const *command = sf_commands; *command; command++) {
        sf_buf_printf(out, "    %s)\n        _arguments", (*command)->name);
        add_flags(out, *command, add_zsh_flag);
        sf_buf_add_text(out, *command == &sf_completion_command ? " '1:shell:(" SHELLS ")' ;;\n"
                                                                : " ;;\n");
    }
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
    sf_buf_printf(out, "complete -c shardfleet -n '__fish_seen_subcommand_from %s' -%c %s",
                  command->name, name[1] ? 'l' : 's', name);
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

static void add_fish(struct sf_buf *out)
{
    sf_buf_add_text(out, "# shardfleet completion fish | source\n"
                         "complete -c shardfleet -f\n"
                         "complete -c shardfleet -n '__fish_seen_subcommand_from completion' "
                         "-a '" SHELLS "'\n");
    for (const struct sf_command *const *command = sf_commands; *command; command++) {
        sf_buf_printf(out, "complete -c shardfleet -n __fish_use_subcommand -a %s -d '",
                      (*command)->name);
        add_description(out, (*command)->summary);
        sf_buf_add_text(out, "'\n");
        add_flags(out, *command, add_fish_flag);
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
