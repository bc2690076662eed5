#include "base/flags.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum {
    HELP_INDENT = 8,
    HELP_WIDTH = 80,
};

void sf_flag_add_choices(struct sf_buf *out, const struct sf_flag *flag, const char *separator)
{
    for (size_t i = 0; flag->choices[i]; i++)
        sf_buf_printf(out, "%s%s", i > 0 ? separator : "", flag->choices[i]);
}

void sf_flag_add_synopsis(struct sf_buf *out, const struct sf_flag *flag)
{
    bool has_letter = flag->alias && strlen(flag->alias) == 1;
    if (has_letter)
        sf_buf_printf(out, "-%s, ", flag->alias);
    sf_buf_printf(out, "--%s", flag->name);
    if (flag->alias && !has_letter)
        sf_buf_printf(out, ", --%s", flag->alias);
    if (flag->type == SF_FLAG_CHOICE) {
        sf_buf_add_char(out, ' ');
        sf_flag_add_choices(out, flag, "|");
    } else if (flag->type != SF_FLAG_BOOL) {
        sf_buf_printf(out, " %s", flag->placeholder ? flag->placeholder : "VALUE");
    }
}

void sf_flag_add_meaning(struct sf_buf *out, const struct sf_flag *flag)
{
    const char *help = flag->help;
    if (sf_is_empty(help))
        return;
    sf_buf_printf(out, "%c%s%s", toupper((unsigned char)help[0]), help + 1,
                  help[strlen(help) - 1] == '.' ? "" : ".");
}

static void add_wrapped(struct sf_buf *out, const char *text)
{
    size_t column = HELP_WIDTH;
    while (*text) {
        size_t length = strcspn(text, " ");
        if (column + 1 + length > HELP_WIDTH) {
            sf_buf_printf(out, "\n%*s", HELP_INDENT - 1, "");
            column = HELP_INDENT - 1;
        }
        sf_buf_printf(out, " %.*s", (int)length, text);
        column += 1 + length;
        text += length + strspn(text + length, " ");
    }
    sf_buf_add_char(out, '\n');
}

static void add_flag(struct sf_buf *out, const struct sf_flag *flag)
{
    sf_buf_add_text(out, "  ");
    sf_flag_add_synopsis(out, flag);
    if (flag->fallback && flag->fallback[0])
        sf_buf_printf(out, "  (default %s)", flag->fallback);
    if (flag->type == SF_FLAG_STRINGS)
        sf_buf_add_text(out, "  (repeatable)");
    struct sf_buf meaning = {0};
    sf_flag_add_meaning(&meaning, flag);
    add_wrapped(out, sf_buf_text(&meaning));
    sf_buf_free(&meaning);
}

void sf_flags_help(const struct sf_flag_group *groups, struct sf_buf *out)
{
    for (const struct sf_flag_group *group = groups; group->flags; group++) {
        for (const struct sf_flag *flag = group->flags; flag->name; flag++)
            add_flag(out, flag);
    }
}
