#include "base/usage.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>

static int print_help(const struct sf_usage *usage, const struct sf_flag_group *groups)
{
    bool takes_some = !sf_is_empty(usage->arguments);
    struct sf_buf flags = {0};
    sf_flags_help(groups, &flags);
    printf("Usage: %s %s%s[FLAGS]\n\n%s\n\nFlags:\n%s", usage->command,
           takes_some ? usage->arguments : "", takes_some ? " " : "", usage->summary,
           sf_buf_text(&flags));
    sf_buf_free(&flags);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : SF_EXIT_FAILURE;
}

static sf_status check_count(const struct sf_usage *usage, struct sf_strings given,
                             struct sf_error *err)
{
    if (given.count < usage->least_arguments)
        return sf_fail(err, SF_EINVAL, "too few arguments; give %s", usage->arguments);
    if (given.count > usage->most_arguments)
        return sf_fail(err, SF_EINVAL, "unexpected argument \"%s\"; it takes %s",
                       given.items[usage->most_arguments],
                       sf_is_empty(usage->arguments) ? "only flags" : usage->arguments);
    return SF_OK;
}

bool sf_usage_parse(const struct sf_usage *usage, const struct sf_flag_group *groups, int argc,
                    char **argv, struct sf_strings *arguments, int *exit_status)
{
    struct sf_arguments parsed = {0};
    struct sf_error err;
    sf_status status = sf_flags_parse(groups, argc, argv, &parsed, &err);
    if (status == SF_OK && !parsed.help)
        status = check_count(usage, parsed.positional, &err);
    if (arguments)
        *arguments = parsed.positional;
    else
        free((void *)parsed.positional.items);

    if (status != SF_OK) {
        sf_print_error(usage->command, &err);
        *exit_status = SF_EXIT_USAGE;
    } else if (parsed.help) {
        *exit_status = print_help(usage, groups);
    }
    return status == SF_OK && !parsed.help;
}
