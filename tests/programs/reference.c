/* Rewrites the generated part of the reference page from the tables of commands and flags:
 *
 *     build/tests/reference docs/reference.md */
#include "base/file.h"
#include "base/text.h"
#include "cli/workspace/operand.h"

#include <string.h>

#define MARKER "<!-- Generated below: build/tests/reference docs/reference.md -->\n"

/* A bar would end the cell, even inside backticks. */
static void add_cell(struct sf_buf *out, const char *text, bool is_code)
{
    sf_buf_add_text(out, is_code ? " `" : " ");
    for (; *text; text++) {
        if (*text == '|' || (!is_code && strchr("<*", *text)))
            sf_buf_add_char(out, '\\');
        sf_buf_add_char(out, *text);
    }
    sf_buf_add_text(out, is_code ? "` |" : " |");
}

static void add_rows(struct sf_buf *out, const struct sf_flag *table)
{
    for (const struct sf_flag *flag = table; flag->name; flag++) {
        struct sf_buf synopsis = {0};
        struct sf_buf meaning = {0};
        sf_flag_add_synopsis(&synopsis, flag);
        sf_flag_add_meaning(&meaning, flag);
        if (flag->type == SF_FLAG_STRINGS)
            sf_buf_add_text(&meaning, " Repeatable.");

        sf_buf_add_char(out, '|');
        add_cell(out, synopsis.data, true);
        add_cell(out, flag->fallback ? flag->fallback : "", !sf_is_empty(flag->fallback));
        add_cell(out, meaning.data, false);
        sf_buf_add_char(out, '\n');
        sf_buf_free(&synopsis);
        sf_buf_free(&meaning);
    }
}

#define HEADINGS "\n| Flag | Default | Meaning |\n|---|---|---|\n"

static const struct {
    const char *title;
    const struct sf_flag *table;
} shared[] = {
    {"Every command", sf_cluster_flags},
    {"`run`, `wrap` and `webhook`", sf_runtime_flags},
    {"`status`, `explain`, `plan`, `drain`, `undrain`, "
     "`validate`, `inject`, `try`, `version` and `workspace`",
     sf_output_flags},
    {"`workspace` commands that name one", sf_operand_flags},
    {0},
};

static bool is_shared(const struct sf_flag *table)
{
    size_t i = 0;
    while (shared[i].table && shared[i].table != table)
        i++;
    return shared[i].table != NULL;
}

static void add_command(struct sf_buf *out, const struct sf_command *command)
{
    bool has_own = false;
    for (const struct sf_flag *const *table = command->flags; table && *table; table++) {
        if (is_shared(*table))
            continue;
        if (!has_own)
            sf_buf_printf(out, "\n### `%s`\n" HEADINGS, command->name);
        has_own = true;
        add_rows(out, *table);
    }
}

int main(int argc, char **argv)
{
    struct sf_error err = {SF_EINVAL, "give it the path of the page, with its marker in it"};
    struct sf_buf page = {0};
    bool was_read = argc == 2 && sf_file_read(argv[1], 1 << 20, &page, &err) == SF_OK;
    const char *marker = was_read ? strstr(sf_buf_text(&page), MARKER) : NULL;
    if (marker) {
        sf_buf_truncate(&page, (size_t)(marker - page.data) + strlen(MARKER));
        for (size_t i = 0; shared[i].table; i++) {
            sf_buf_printf(&page, "\n### %s\n" HEADINGS, shared[i].title);
            add_rows(&page, shared[i].table);
        }
        for (const struct sf_command *const *command = sf_commands; *command; command++)
            add_command(&page, *command);
    }
    bool written = marker && sf_file_write(argv[1], page.data, page.size, &err) == SF_OK;
    sf_buf_free(&page);
    if (!written)
        sf_print_error("reference", &err);
    return !written;
}
