/* Doing what a page of the manual says, with its fenced blocks as they stand.
 *
 *     sh        commands
 *     console   commands after "$ ", each followed by what it prints
 *     yaml      a file, if its first line is "# NAME.yaml"
 *
 * A test is one reader, so all its pages share a directory and their shell variables. The directory
 * has the pages' files and ./chart, and this build's programs are in PATH. A block is known by a
 * marker, which is a piece of text that no other block of its page has. One thread only. */
#ifndef SUPPORT_PAGE_H
#define SUPPORT_PAGE_H

#include "support/proc.h"

struct page;

/* `path` is a file's, such as source_path("docs/operations.md"). */
struct page *page_open(const char *path);
/* Opens docs/guides/NAME.md, and fails the test at its end if it has left out any block.
 * `scripts/lint guides` checks that each guide is opened so. */
struct page *guide_open(const char *name);
/* The first block that has not been run or read, or whose file no command names. NULL if none. */
const char *page_left_out(const struct page *page);

/* A path in the reader's directory. Programs in its bin/ come first in PATH. */
const char *reader_path(const char *relative);
void reader_set(const char *variable, const char *value);

/* Runs a block, which must succeed and print what the page shows. */
void page_run(struct page *page, const char *marker);
/* The same in two steps, for a test that acts meanwhile. */
struct proc *page_start(struct page *page, const char *marker);
void page_finish(struct page *page, const char *marker, struct proc *commands);

/* Runs a block, and returns whether it exits with `status` and prints what the page shows. Each
 * line shown must begin a line printed, in order. Spacing may differ, as may an age and a word with
 * many digits, such as a time or an id. "..." stands for lines that are not shown. */
bool page_try(struct page *page, const char *marker, int status);

/* The text of a block that is neither commands nor a file. */
const char *page_read(struct page *page, const char *marker);

#endif
