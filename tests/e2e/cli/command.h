/* Running the operator's commands, and setting the scene for them. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "support/e2e.h"
#include "support/webhook.h"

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

/* A Widget with these marks, as in "a,b,-". With an `owner`, a Widget's path, it is its child. */
const char *put_widget(const struct widget_ring *ring, const char *name, const char *marks,
                       const char *owner);
/* A Lease of 15 s, last renewed long ago. `labels_json` may be NULL. Returns its path. */
const char *put_old_lease(const char *name, const char *holder, const char *labels_json);
const char *put_dead_shard(const struct widget_ring *ring, const char *shard);

#endif
