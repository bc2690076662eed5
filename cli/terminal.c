#include "cli/terminal.h"

#include "base/alloc.h"
#include "base/text.h"

#include <assert.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_COLUMNS = 8,
    GUTTER = 2,
};

struct sf_cell {
    const char *text; /* printable */
    enum sf_style style;
    size_t column;
    bool is_number;
};

static bool locale_is_unicode(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < SF_COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value && value[0])
            return strcasestr(value, "utf-8") || strcasestr(value, "utf8");
    }
    return false;
}

struct sf_page sf_page_for(FILE *file)
{
    bool interactive = isatty(fileno(file)) && !sf_same(getenv("TERM"), "dumb");
    return (struct sf_page){
        .file = file,
        .interactive = interactive,
        .colour = interactive && sf_is_empty(getenv("NO_COLOR")),
        .unicode = locale_is_unicode(),
    };
}

void sf_page_free(struct sf_page *page)
{
    sf_buf_free(&page->text);
    sf_arena_clear(&page->arena);
}

void sf_page_print(struct sf_page *page)
{
    fputs(sf_buf_text(&page->text), page->file);
    fflush(page->file);
    sf_page_free(page);
}

void sf_page_print_progress(struct sf_page *page)
{
    char *line = sf_buf_take(&page->text);
    /* On a terminal, wrapping is off so that \r finds the line's start. */
    if (!sf_same(line, page->progress))
        sf_buf_printf(&page->text, page->interactive ? "\r\033[2K\033[?7l%s\033[?7h" : "%s\n",
                      line);
    sf_page_print(page);
    free(page->progress);
    page->progress = line;
}

void sf_page_end_progress(struct sf_page *page)
{
    if (page->progress && page->interactive)
        fputc('\n', page->file);
    free(page->progress);
    page->progress = NULL;
}

static const char *printable(struct sf_page *page, const char *format, va_list args)
{
    char *raw = sf_vformat(format, args);
    struct sf_buf text = {0};
    sf_buf_add_printable(&text, raw);
    free(raw);
    return sf_arena_keep(&page->arena, sf_buf_take(&text), free);
}

static void add_styled(struct sf_page *page, enum sf_style style, const char *text)
{
    static const char *const codes[] = {[SF_BOLD] = "1",     [SF_DIM] = "2",  [SF_GOOD] = "32",
                                        [SF_WARNING] = "33", [SF_BAD] = "31", [SF_ACCENT] = "36"};
    if (page->colour && style != SF_PLAIN && text[0])
        sf_buf_printf(&page->text, "\033[%sm%s\033[0m", codes[style], text);
    else
        sf_buf_add_text(&page->text, text);
}

void sf_page_add(struct sf_page *page, enum sf_style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_styled(page, style, printable(page, format, args));
    va_end(args);
}

void sf_page_end_line(struct sf_page *page)
{
    size_t size = page->text.size;
    while (size > 0 && page->text.data[size - 1] == ' ')
        size--;
    sf_buf_truncate(&page->text, size);
    sf_buf_add_char(&page->text, '\n');
}

void sf_page_line(struct sf_page *page, enum sf_style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_styled(page, style, printable(page, format, args));
    va_end(args);
    sf_page_end_line(page);
}

/* Tables */

void sf_page_cell(struct sf_page *page, enum sf_style style, const char *format, ...)
{
    assert(page->column < MAX_COLUMNS);
    va_list args;
    va_start(args, format);
    struct sf_cell cell = {printable(page, format, args), style, page->column++};
    va_end(args);
    SF_PUSH(page->cells, page->cell_count, cell);
}

void sf_page_number(struct sf_page *page, size_t number)
{
    sf_page_figure(page, SF_PLAIN, sf_arena_format(&page->arena, "%zu", number));
}

void sf_page_figure(struct sf_page *page, enum sf_style style, const char *text)
{
    sf_page_cell(page, style, "%s", text);
    page->cells[page->cell_count - 1].is_number = true;
}

void sf_page_end_row(struct sf_page *page)
{
    page->column = 0;
}

void sf_page_headings(struct sf_page *page, const char *const *headings)
{
    for (; *headings; headings++)
        sf_page_cell(page, SF_DIM, "%s", *headings);
    sf_page_end_row(page);
}

/* In characters, each taken to be one column wide. */
static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += ((unsigned char)*text & 0xc0) != 0x80;
    return width;
}

void sf_page_end_table(struct sf_page *page)
{
    size_t widths[MAX_COLUMNS] = {0};
    bool numeric[MAX_COLUMNS] = {0};
    for (size_t i = 0; i < page->cell_count; i++) {
        const struct sf_cell *cell = &page->cells[i];
        if (width_of(cell->text) > widths[cell->column])
            widths[cell->column] = width_of(cell->text);
        numeric[cell->column] = numeric[cell->column] || cell->is_number;
    }
    for (size_t i = 0; i < page->cell_count; i++) {
        const struct sf_cell *cell = &page->cells[i];
        int padding = (int)(widths[cell->column] - width_of(cell->text));
        int before = numeric[cell->column] ? padding : 0;
        sf_buf_printf(&page->text, "%*s", GUTTER + before, "");
        add_styled(page, cell->style, cell->text);
        sf_buf_printf(&page->text, "%*s", padding - before, "");
        if (i + 1 == page->cell_count || page->cells[i + 1].column == 0)
            sf_page_end_line(page);
    }
    free(page->cells);
    page->cells = NULL;
    page->cell_count = page->column = 0;
}

const char *sf_page_bar(struct sf_page *page, size_t part, size_t whole, size_t width, bool track)
{
    size_t filled = whole > 0 ? part * width / whole : 0;
    if (filled == 0 && part > 0)
        filled = 1;
    struct sf_buf bar = {0};
    for (size_t i = 0; i < width; i++) {
        if (i < filled)
            sf_buf_add_text(&bar, page->unicode ? "█" : "#");
        else if (track)
            sf_buf_add_text(&bar, page->unicode ? "░" : ".");
    }
    return sf_arena_keep(&page->arena, sf_buf_take(&bar), free);
}

const char *sf_page_count(struct sf_page *page, size_t count, const char *noun)
{
    return sf_arena_format(&page->arena, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}
