/* What is made from the tables, or must keep up with them: --help, completion and the docs. */
#include "command.h"

#include "cli/command.h"

#include <string.h>

E2E_SUITE(reference);

static struct run_result run_with(const struct sf_command *command, const char *flag)
{
    return RUN("sh", "-c", "exec \"$0\" $1 $2", binary_path("shardfleet"), command->name, flag);
}

Test(reference, every_command_has_help_and_a_place_on_the_page)
{
    const char *page = file_read(source_path("docs/reference.md"));
    for (const struct sf_command *const *command = sf_commands; *command; command++) {
        const char *help = expect_exit(0, run_with(*command, "--help"));
        expect_text(help, (*command)->summary);
        if (!(*command)->run)
            continue;
        expect_text(help, "--kubeconfig FILE");
        for (const struct sf_flag *const *table = (*command)->flags; *table; table++)
            expect_text(help, textf("--%s", (*table)->name));
        expect_refusal(2, "unknown flag --frobnicate", run_with(*command, "--frobnicate"));
        expect_text(page, textf("| `%s", (*command)->name));
    }
}

Test(reference, version_needs_no_cluster)
{
    expect_text(EXITS(0, "version", "--kubeconfig=/nonexistent"),
                textf("shardfleet %s\n", sf_version()));
    expect_json(JSON_OF(0, "version"), "/version", sf_version());
}

Test(reference, the_page_has_the_flags_of_today)
{
    const char *page = file_read(source_path("docs/reference.md"));
    const char *copy = temp_file("reference.md", textf("%sleft over", page));
    RUN_OK(binary_path("tests/reference"), copy);
    if (strcmp(file_read(copy), page) != 0)
        test_fail("stale: run build/tests/reference docs/reference.md");
}

Test(reference, the_metrics_page_has_every_metric_and_no_other)
{
    /* A struct sf_metric starts with its name and then its type. */
    const char *pattern = "\"\\K\\w+(?=\",\\s*(\\.type = )?SF_(COUNTER|GAUGE|HISTOGRAM)\\b)";
    const char *search = "cd \"$0\" && grep -rhzoP \"$1\" src shard webhook cli | tr '\\0' ' '";
    char *names = textf("%s", RUN_OK("sh", "-c", search, source_path(""), pattern));
    const char *page = file_read(source_path("docs/metrics.md"));
    int count = 0;
    for (const char *name; (name = strsep(&names, " ")) && name[0]; count++) {
        if (!text_contains(page, textf("\n| `%s` |", name)))
            test_fail("docs/metrics.md has no row for %s", name);
    }
    if (count != text_count(page, "\n| `"))
        test_fail("docs/metrics.md has rows beyond the %d metrics in the source", count);
}

static const char *script_for(const char *shell)
{
    return temp_file("script", EXITS(0, "completion", shell));
}

Test(reference, bash_completes_commands_flags_and_choices)
{
    const char *program = "source \"$0\"; COMP_WORDS=(\"$@\"); COMP_CWORD=$(($# - 1)); _shardfleet;"
                          "echo \"[${COMPREPLY[*]}]\"";
    const char *script = script_for("bash");
#define BASH(...) RUN_OK("bash", "-c", program, script, "shardfleet", __VA_ARGS__)
    expect_text(BASH("un"), "[undrain]");
    expect_text(BASH("run", "--debounce"), "[--debounce --debounce-max]");
    expect_text(BASH("status", "-o", ""), "[text json yaml]");
    expect_text(BASH("run", "--kube-api-budget-scope", "=", "f"), "[fleet]");
    expect_text(BASH("workspace", "ap"), "[approve]");
    expect_text(BASH("-n", "team", "workspace", "state", "pu"), "[pull push]");
    expect_text(BASH("workspace", "logs", "plan", "--fo"), "[--follow]");
    expect_text(BASH("completion", "z"), "[zsh]");
    REFUSES(2, "is not one of bash, zsh, fish", "completion", "csh");
}

Test(reference, fish_completes_commands_flags_and_choices)
{
    const char *script = script_for("fish");
    const char *const *env = ARGV(textf("HOME=%s", temp_dir()));
    const char *program = "source $argv[1]; for line in $argv[2..]; complete -C $line; end";
    const char *offered = proc_output(&(struct proc_options){
        ARGV("fish", "--no-config", "-c", program, script, "shardfleet un",
             "shardfleet explain --na", "shardfleet run --kube-api-budget-scope f",
             "shardfleet workspace state pul", "shardfleet workspace logs w --fo"),
        env});
    expect_text(offered, "undrain\tLet a drained shard");
    expect_text(offered, "--namespace\tThe object's namespace\n");
    expect_text(offered, "\nfleet");
    expect_text(offered, "\npull\tPrint the state\n--follow\t");
}

Test(reference, zsh_completes_commands_flags_and_choices)
{
    /* zsh completes only in its line editor, so type at one, and have it echo the lines. */
    const char *program = "zmodload zsh/zpty; zpty shell zsh -f -i;"
                          "zpty -w shell \"autoload compinit; compinit -u -D; source $0\";"
                          "zpty -w shell 'shardfleet() { echo \"[$*]\" }; echo re\"\"ady';"
                          "zpty -r shell out '*ready*';"
                          "zpty -w shell $'shardfleet ru\\t--kube-api-budget-s\\tf\\t';"
                          "zpty -r shell out '*\\[run*\\]*'; print -r -- $out;"
                          "zpty -w shell $'shardfleet wo\\tst\\tpus\\t--forc\\t';"
                          "zpty -r shell out '*\\[workspace*\\]*'; print -r -- $out; zpty -d shell";
    const char *echoed = proc_output(&(struct proc_options){
        ARGV("zsh", "-f", "-c", program, script_for("zsh")), ARGV("TERM=xterm")});
    expect_text(echoed, "[run --kube-api-budget-scope=fleet]");
    expect_text(echoed, "[workspace state push --force]");
}
