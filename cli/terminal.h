/* Text for people: colour where it is wanted, tables and bars. Whatever passes through here is made
 * printable, so a name or message from the cluster cannot move the cursor. */
#ifndef SF_CLI_TERMINAL_H
#define SF_CLI_TERMINAL_H

#include "base/arena.h"
#include "base/buf.h"

#include <stdio.h>

enum sf_style {
    SF_PLAIN,
    SF_BOLD,
    SF_DIM,
    SF_GOOD,
    SF_WARNING,
    SF_BAD,
    SF_ACCENT,
};

/* Output being put together. Show it with sf_page_print(), and end it with sf_page_free(). */
struct sf_page {
    FILE *file;
    bool interactive; /* a terminal that can be redrawn */
    bool colour;      /* and NO_COLOR is not set */
    bool unicode;
    struct sf_buf text;
    struct sf_arena arena; /* for the strings that go into it */

    struct sf_cell *cells; /* of the table under way */
    size_t cell_count;
    size_t column;
    char *progress; /* the line that was last shown as that */
};

struct sf_page sf_page_for(FILE *file);
/* Writes the text, and empties the page for the next use. */
void sf_page_print(struct sf_page *page);
void sf_page_free(struct sf_page *page);
/* Shows the text, a line with no end, in place of the last such. Where that cannot be redrawn, it
 * adds the line if it differs. */
void sf_page_print_progress(struct sf_page *page);
void sf_page_end_progress(struct sf_page *page);

/* Adds to the current line, or adds and ends it. */
void sf_page_add(struct sf_page *page, enum sf_style style, const char *format, ...) SF_PRINTF(3);
void sf_page_line(struct sf_page *page, enum sf_style style, const char *format, ...) SF_PRINTF(3);
void sf_page_end_line(struct sf_page *page);

/* A table is cells, row by row, and is laid out when it ends. A column that has a number in it is
 * aligned to the right. */
void sf_page_cell(struct sf_page *page, enum sf_style style, const char *format, ...) SF_PRINTF(3);
void sf_page_number(struct sf_page *page, size_t number);
/* A number that has a fraction or a unit. */
void sf_page_figure(struct sf_page *page, enum sf_style style, const char *text);
void sf_page_end_row(struct sf_page *page);
/* A whole row of headings, ending with NULL. */
void sf_page_headings(struct sf_page *page, const char *const *headings);
void sf_page_end_table(struct sf_page *page);

/* These belong to the page. A bar for more than nothing is never empty. */
const char *sf_page_bar(struct sf_page *page, size_t part, size_t whole, size_t width, bool track);
/* "1 object", "2 objects". */
const char *sf_page_count(struct sf_page *page, size_t count, const char *noun);

#endif
