#include "support/page.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "support/scratch.h"

enum {
    DIGITS_OF_AN_ID = 6,
    BLOCK_LIMIT_SECONDS = 300
};

struct block {
    struct block *next;
    const char *text;
    const char *commands, *shown; /* "" if it has none */
    const char *file;             /* its name, or NULL */
    bool is_used;
};

struct page {
    const char *path;
    struct block *blocks;
};

/* ---- The reader ---- */

const char *reader_path(const char *relative)
{
    static const char *directory;
    if (!directory) {
        directory = temp_dir();
        REQUIRE(symlink(source_path("chart"), textf("%s/chart", directory)) == 0);
        REQUIRE(mkdir(textf("%s/bin", directory), 0700) == 0);
        file_write(
            textf("%s/.variables", directory),
            textf("export PATH='%s/bin:%s:%s'\n", directory, binary_path(""), getenv("PATH")));
    }
    return textf("%s/%s", directory, relative);
}

void reader_set(const char *variable, const char *value)
{
    const char *path = reader_path(".variables");
    file_write(path, textf("%sexport %s='%s'\n", file_read(path), variable, value));
}

/* ---- Reading a page ---- */

static void split_console(struct block *block)
{
    bool continues = false;
    char *rest = textf("%s", block->text);
    for (char *line; (line = strsep(&rest, "\n")) && rest;) {
        if (continues || sf_has_prefix(line, "$ ")) {
            block->commands = textf("%s%s\n", block->commands, continues ? line : line + 2);
            continues = *line && strchr("\\|", line[strlen(line) - 1]);
        } else if (strcmp(line, "...") != 0) {
            block->shown = textf("%s%s\n", block->shown, line);
        }
    }
}

static struct block *new_block(const char *language, const char *text)
{
    struct block *block = test_alloc(sizeof *block);
    *block = (struct block){.text = text, .commands = "", .shown = ""};
    const char *title = textf("%.*s", (int)strcspn(text, "\n"), text);
    if (strcmp(language, "sh") == 0) {
        block->commands = text;
    } else if (strcmp(language, "console") == 0) {
        split_console(block);
    } else if (sf_has_prefix(title, "# ") && sf_has_suffix(title, ".yaml")) {
        block->file = title + 2;
        file_write(reader_path(block->file), text);
    }
    return block;
}

struct page *page_open(const char *path)
{
    REQUIRE(file_exists(path));
    struct page *page = test_alloc(sizeof *page);
    page->path = path;
    struct block **last = &page->blocks;
    const char *language = NULL, *text = "";
    size_t indent = 0; /* of the fence, which may be in a list */
    for (char *rest = file_read(path), *line; (line = strsep(&rest, "\n"));) {
        size_t spaces = strspn(line, " ");
        if (!sf_has_prefix(line + spaces, "```")) {
            text = textf("%s%s\n", text, line + (spaces < indent ? spaces : indent));
        } else if (language) {
            *last = new_block(language, text);
            last = &(*last)->next;
            language = NULL;
        } else {
            language = line + spaces + strlen("```");
            indent = spaces;
            text = "";
        }
    }
    return page;
}

static bool is_named(const struct page *page, const char *file)
{
    for (const struct block *block = page->blocks; block; block = block->next) {
        if (text_contains(block->commands, file))
            return true;
    }
    return false;
}

const char *page_left_out(const struct page *page)
{
    for (const struct block *block = page->blocks; block; block = block->next) {
        if (block->file ? !is_named(page, block->file) : !block->is_used)
            return block->text;
    }
    return NULL;
}

static void require_all_used(void *opened)
{
    const struct page *page = opened;
    if (page_left_out(page))
        test_fail("the test has not run this block of %s:\n%s", page->path, page_left_out(page));
}

struct page *guide_open(const char *name)
{
    struct page *page = page_open(source_path(textf("docs/guides/%s.md", name)));
    test_defer(require_all_used, page);
    return page;
}

static struct block *use_block(struct page *page, const char *marker)
{
    struct block *found = NULL;
    for (struct block *block = page->blocks; block; block = block->next) {
        if (block->file || !text_contains(block->text, marker))
            continue;
        if (found)
            test_fail("%s has several blocks with \"%s\"", page->path, marker);
        found = block;
    }
    if (!found)
        test_fail("%s has no block with \"%s\"", page->path, marker);
    found->is_used = true;
    return found;
}

const char *page_read(struct page *page, const char *marker)
{
    const struct block *block = use_block(page, marker);
    REQUIRE(!*block->commands);
    return block->text;
}

/* ---- Comparing what is printed ---- */

static bool varies(const char *word)
{
    int digits = 0;
    for (const char *c = word; *c; c++)
        digits += isdigit((unsigned char)*c) != 0;
    bool is_age = digits && !word[strspn(word, "0123456789smh")] && strpbrk(word, "smh");
    return is_age || digits >= DIGITS_OF_AN_ID;
}

static bool begins_with(char *printed, char *shown)
{
    for (const char *word; (word = strtok_r(NULL, " ", &shown));) {
        const char *actual = strtok_r(NULL, " ", &printed);
        if (!actual || !(varies(word) || sf_same(actual, word)))
            return false;
    }
    return true;
}

static bool prints(const char *printed, const char *shown)
{
    char *lines = textf("%s", printed), *wanted = textf("%s", shown);
    for (const char *line; (line = strtok_r(NULL, "\n", &wanted));) {
        while (lines &&
               !begins_with(textf("%.*s", (int)strcspn(lines, "\n"), lines), textf("%s", line)))
            strsep(&lines, "\n");
        if (!strsep(&lines, "\n"))
            return false;
    }
    return true;
}

/* ---- Running ---- */

struct proc *page_start(struct page *page, const char *marker)
{
    const struct block *block = use_block(page, marker);
    REQUIRE(*block->commands);
    /* The last line of a block may be `a && b`, whose failure `set -e` would pass over. */
    const char *script = textf("source .variables; set -aeuo pipefail\n%s"
                               "block_status=$?; export -p >.variables; exit $block_status",
                               block->commands);
    return proc_start(&(struct proc_options){
        .argv = ARGV("bash", "-c", script), .directory = reader_path(""), .name = marker});
}

static bool ends_as_shown(const struct block *block, struct proc *commands, int status)
{
    EVENTUALLY_WITHIN(BLOCK_LIMIT_SECONDS, !proc_running(commands));
    return proc_wait(commands) == status && prints(proc_log(commands), block->shown);
}

void page_finish(struct page *page, const char *marker, struct proc *commands)
{
    const struct block *block = use_block(page, marker);
    if (!ends_as_shown(block, commands, 0))
        test_fail("%s has\n%sbut that exits %d, and prints\n%s", page->path, block->text,
                  proc_wait(commands), proc_log(commands));
}

void page_run(struct page *page, const char *marker)
{
    page_finish(page, marker, page_start(page, marker));
}

bool page_try(struct page *page, const char *marker, int status)
{
    return ends_as_shown(use_block(page, marker), page_start(page, marker), status);
}
