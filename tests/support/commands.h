/* Running the program's commands, and judging what they print. */
#ifndef SUPPORT_COMMANDS_H
#define SUPPORT_COMMANDS_H

#include "support/http.h"
#include "support/proc.h"
#include "support/scratch.h"

#define SHARDFLEET(...) RUN(binary_path("shardfleet"), __VA_ARGS__)

/* Fail the test unless it exits with that status. They return its stdout, as text or as JSON. */
#define EXITS(status, ...) expect_exit((status), SHARDFLEET(__VA_ARGS__))
#define JSON_OF(status, ...) json_of(EXITS((status), __VA_ARGS__, "-o", "json"))
const char *expect_exit(int status, struct run_result result);
sf_value json_of(const char *text);

/* Fails the test unless it exits with that status, and says just one line, holding `text`. */
#define REFUSES(status, text, ...) expect_refusal((status), (text), SHARDFLEET(__VA_ARGS__))
void expect_refusal(int status, const char *text, struct run_result result);

/* Any run of spaces in `text` counts as one. */
void expect_text(const char *text, const char *part);
void expect_json(sf_value root, const char *pointer, const char *expected);

#endif
