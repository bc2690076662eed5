/* YAML, and so JSON, as people save it: with a BOM, CRLF, comments, anchors, merge keys and
 * several documents. Each document is converted to JSON, and remembers its lines for errors. */
#ifndef SF_BASE_YAML_H
#define SF_BASE_YAML_H

#include "base/arena.h"
#include "base/json.h"

enum {
    SF_YAML_MAX_SIZE = 16 << 20,
    SF_YAML_MAX_DEPTH = 256,
    SF_YAML_MAX_COPIED = 16 << 20, /* bytes of JSON that anchors, aliases and merge keys copy */
};

struct sf_yaml;

/* An error starts with "<name>:<line>: ", and leaves `yaml` NULL. A repeated key is an error. */
sf_status sf_yaml_parse(const char *name, const char *text, size_t size, struct sf_yaml **yaml,
                        struct sf_error *err);
sf_status sf_yaml_load(const char *path, struct sf_yaml **yaml, struct sf_error *err);
void sf_yaml_free(struct sf_yaml *yaml);
/* Has the arena free it. Returns it, and accepts NULL. */
struct sf_yaml *sf_yaml_keep(struct sf_arena *arena, struct sf_yaml *yaml);

/* Empty documents are left out. A document lives as long as `yaml`. */
size_t sf_yaml_count(const struct sf_yaml *yaml);
sf_value sf_yaml_document(const struct sf_yaml *yaml, size_t index);

/* The line where a key or a value of one of the documents starts. */
size_t sf_yaml_line(const struct sf_yaml *yaml, sf_value where);
/* Fails with SF_EINVAL and "<name>:<line>: <message>", for the line where `where` starts. That is
 * any key or value inside one of the documents. */
sf_status sf_yaml_fail(const struct sf_yaml *yaml, sf_value where, struct sf_error *err,
                       const char *format, ...) SF_PRINTF(4);

#endif
