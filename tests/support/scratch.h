/* Strings, names, files and ports that last for one test. */
#ifndef SUPPORT_SCRATCH_H
#define SUPPORT_SCRATCH_H

#include <stdarg.h>

#include "support/harness.h"

char *textf(const char *format, ...) PRINTF_LIKE(1, 2);
char *vtextf(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* Like textf, but each ' in the format (not in the arguments) becomes ":
 *     jsonf("{'spec': {'size': %d}}", 3) */
char *jsonf(const char *format, ...) PRINTF_LIKE(1, 2);

bool text_contains(const char *text, const char *needle);
int text_count(const char *text, const char *needle);

/* The text with every `old` replaced. */
const char *text_replace(const char *text, const char *old, const char *replacement);

/* "PREFIX-" and eight random characters: a DNS label if the prefix is one. */
const char *unique_name(const char *prefix);

/* A loopback TCP port that is free, and that no other running test will be given. */
int free_port(void);

/* A new, empty directory. It is removed when the test ends, unless KEEP_TEST_FILES is set. */
const char *temp_dir(void);

/* Writes a file of that name in a new directory, and returns its path. A file that starts with
 * "#!" is made executable, here and in file_write(). */
const char *temp_file(const char *name, const char *content);

/* Replaces the file atomically. */
void file_write(const char *path, const char *content);

/* The file's content, or "" if it does not exist. */
char *file_read(const char *path);
bool file_exists(const char *path);

/* A path in the checkout, such as source_path("examples/c"). */
const char *source_path(const char *relative);

/* A program that the build made: binary_path("shardfleet"), binary_path("tests/probe").
 * SHARDFLEET_BINARY_DIR selects another build than the runner's own. */
const char *binary_path(const char *relative);

#endif
