/* Typed reads from one config file, for its two formats.
 *
 * The first mistake is kept, along with the place of every key that is not supported, so code that
 * reads a file checks once, at the end. After a mistake a read returns a harmless zero or "". */
#ifndef SF_CLI_CONFIG_READER_H
#define SF_CLI_CONFIG_READER_H

#include "base/yaml.h"
#include "cli/config.h"

struct sf_config_reader {
    struct sf_config *config;
    struct sf_arena *arena; /* the config's */
    const struct sf_yaml *yaml;
    const char *path;
    const char *directory; /* of the file; absolute */
    bool failed;
    struct sf_error *err;
    struct sf_buf unsupported; /* "line 7: spec.x, line 9: spec.y", after the first mistake */
    size_t unlisted;           /* how many more there are than fit in a message */
    const char *blamed;        /* where the first mistake is */
};

/* A place in the file, which may hold nothing. */
struct sf_field {
    struct sf_config_reader *reader;
    const char *path; /* as in "spec.hooks.sync" */
    sf_value value;
    sf_value where; /* its key or, if it is missing, the nearest thing around it */
};

/* Records "<file>:<line>: <path>: <message>". */
void sf_field_fail(struct sf_field field, const char *format, ...) SF_PRINTF(2);

/* The same, for what a file may ask and we cannot do. All of these are reported at once. */
void sf_field_unsupported(struct sf_field field, const char *format, ...) SF_PRINTF(2);
/* Adds those to the first mistake, and returns the outcome of the reading. */
sf_status sf_config_reader_finish(struct sf_config_reader *reader);

struct sf_field sf_field_at(struct sf_field mapping, const char *key);
/* As sf_field_at(), and a mistake if it is missing or null. */
struct sf_field sf_field_need(struct sf_field mapping, const char *key);
/* Checks that it is a mapping, if set, and has no keys but these, which end with NULL. */
void sf_field_keys(struct sf_field mapping, const char *const *known);
#define SF_FIELD_KEYS(mapping, ...) sf_field_keys(mapping, (const char *const[]){__VA_ARGS__, NULL})

struct sf_fields {
    struct sf_field *items;
    size_t count;
};
struct sf_fields sf_field_list(struct sf_field list);

/* Each gives "", false or 0 for a field that is not set. Numbers and booleans may be quoted. */
const char *sf_field_text(struct sf_field field);
bool sf_field_bool(struct sf_field field);
int64_t sf_field_int(struct sf_field field, int64_t most);
int64_t sf_field_duration_ms(struct sf_field field);
/* A path, made absolute from the file's directory. */
const char *sf_field_path(struct sf_field field);

#endif
