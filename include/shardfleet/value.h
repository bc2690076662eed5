/* Reading JSON in place. A value is a view of validated text that something else owns, so reading
 * allocates nothing and copying keeps numbers and strings exact. Every function accepts a missing
 * value or one of the wrong type, and is safe on any thread. */
#ifndef SHARDFLEET_VALUE_H
#define SHARDFLEET_VALUE_H

#include <shardfleet/common.h>

/* `json` spans exactly one value, is not NUL-terminated, and is NULL for a missing value. */
typedef struct sf_value {
    const char *json;
    size_t size;
} sf_value;

typedef enum sf_type {
    SF_MISSING,
    SF_NULL,
    SF_BOOL,
    SF_NUMBER,
    SF_STRING,
    SF_ARRAY,
    SF_OBJECT,
} sf_type;

/* Returns a view of `text`, or a missing value if it is not exactly one valid JSON value. */
SF_API sf_value sf_parse(const char *text, size_t size);

/* The value at a JSON Pointer; "" is the value itself. */
SF_API sf_value sf_at(sf_value value, const char *path);
/* The member of an object with exactly this key, which may hold any character. */
SF_API sf_value sf_member(sf_value object, const char *key);
/* The number of an array's items or an object's members; otherwise 0. */
SF_API size_t sf_count(sf_value container);

SF_API sf_type sf_type_of(sf_value value);
/* True unless the value is missing or null, which Kubernetes treats alike. */
SF_API bool sf_is_set(sf_value value);
SF_API bool sf_is_string(sf_value value);
SF_API bool sf_is_number(sf_value value);
SF_API bool sf_is_array(sf_value value);
SF_API bool sf_is_object(sf_value value);

/* Each returns `fallback` if the value has another type or does not fit. */
SF_API bool sf_to_bool(sf_value value, bool fallback);
SF_API int64_t sf_to_int(sf_value value, int64_t fallback);
SF_API double sf_to_double(sf_value value, double fallback);

/* Returns the decoded, NUL-terminated string for the caller to free(), or NULL if the value is not
 * a string. `size`, if not NULL, gets its length, which counts any \u0000 inside it. */
SF_API char *sf_to_string(sf_value value, size_t *size);
/* The same for a string of base64, such as a value of a Secret's data: its bytes and then a NUL,
 * or NULL if it is anything else. */
SF_API char *sf_from_base64(sf_value value, size_t *size);
/* True if the value is a string that decodes to `text`. */
SF_API bool sf_string_is(sf_value value, const char *text);

/* Compares meaning: member order, white space and the spelling of escapes do not matter. Two
 * missing values are equal. */
SF_API bool sf_equal(sf_value a, sf_value b);

/* Walks an array or an object. `key` is a string value, and is missing for an array's items. */
typedef struct sf_cursor {
    sf_value key;
    sf_value value;
    sf_value rest; /* private */
} sf_cursor;

SF_API sf_cursor sf_each(sf_value container);
/* Moves to the next entry, or returns false at the end. */
SF_API bool sf_next(sf_cursor *cursor);

/* SF_EACH (port, sf_get(site, "/spec/ports")) total += sf_to_int(port.value, 0); */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `cursor` is a name being declared. */
#define SF_EACH(cursor, container) for (sf_cursor cursor = sf_each(container); sf_next(&(cursor));)

#endif
