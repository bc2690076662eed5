/* What the product needs of JSON beyond <shardfleet/value.h>. Pure. */
#ifndef SF_BASE_JSON_H
#define SF_BASE_JSON_H

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"

#include <shardfleet/doc.h>

enum {
    /* The API server allows 10,000 levels, and events, lists and reviews add a few around them. */
    SF_JSON_MAX_DEPTH = 10240
};

/* A view of a string literal that is known to be JSON. */
#define SF_JSON(literal) ((sf_value){"" literal, sizeof(literal) - 1})

/* As sf_parse(), with the offset and the cause of a failure. */
sf_status sf_json_parse(const char *text, size_t size, sf_value *value, struct sf_error *err);

/* Finds several members of an object in one pass: values[i] is the member named keys[i]. */
void sf_json_pick(sf_value object, size_t count, const char *const *keys, sf_value *values);
/* The same for the object at `path`, which saves the pass that sf_at() makes to find its end. */
void sf_json_pick_at(sf_value value, const char *path, size_t count, const char *const *keys,
                     sf_value *values);

/* Decodes a string into `out`. If it is not a string, holds a NUL or does not fit, `out` is ""
 * and the result is false. */
bool sf_json_copy_string(sf_value value, char *out, size_t capacity);
/* The decoded string, owned by the arena, or NULL if the value is not a string. */
char *sf_json_string(struct sf_arena *arena, sf_value value);
/* An empty document, owned by the arena. */
sf_doc *sf_json_doc(struct sf_arena *arena);

/* A copy that owns its text; a missing value stays missing. Release it with sf_json_free(). */
sf_value sf_json_clone(sf_value value);
void sf_json_free(sf_value *clone);

/* True if `whole` has all that `part` says: objects may have more members, arrays match item by
 * item, and a member of `part` that is null, "", [] or {} matches a missing or null one, as does
 * an object that holds only such members. */
bool sf_json_contains(sf_value whole, sf_value part);
/* A hash on which values that are sf_equal() agree. It is stored in objects: never change it. */
uint64_t sf_json_hash(sf_value value);
/* A key that some object in the value has twice, or a missing value. Readers here take the first
 * of the two and the API server takes the last, so check text that passes from users to it. */
sf_value sf_json_repeated_key(sf_value value);

/* Appends a value's text; a missing one is written as null. */
void sf_buf_add_value(struct sf_buf *buf, sf_value value);
/* The same, without the white space between its tokens. */
void sf_buf_add_compact(struct sf_buf *buf, sf_value value);
/* A view of a buffer that the caller filled with valid JSON. */
sf_value sf_buf_value(const struct sf_buf *buf);

#endif
