/* Stepping through JSON text that is known to be valid. Most code wants base/json.h instead.
 * Nothing here reads at or past `end`. */
#ifndef SF_BASE_JSON_SCAN_H
#define SF_BASE_JSON_SCAN_H

#include "base/json.h"

#ifdef __SSE2__
#include <emmintrin.h>

enum {
    SF_JSON_BLOCK = sizeof(__m128i)
};

static inline __m128i sf_json_block(const char *at)
{
    return _mm_loadu_si128((const __m128i *)(const void *)at);
}

/* One bit for each byte of the block that is `c`. */
static inline unsigned sf_json_block_find(__m128i block, char c)
{
    return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(block, _mm_set1_epi8(c)));
}
#endif

static inline bool sf_json_is_space(char c)
{
    return (unsigned char)c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t');
}

static inline bool sf_json_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool sf_json_opens(char c)
{
    return c == '{' || c == '[';
}

static inline bool sf_json_closes(char c)
{
    return c == '}' || c == ']';
}

/* Skips white space, commas and colons: in valid text they say nothing that order does not. */
static inline const char *sf_json_next_token(const char *at, const char *end)
{
    while (at < end && (*at == ',' || *at == ':' || (unsigned char)*at <= ' '))
        at++;
    return at;
}

/* Each takes the first byte of a value and returns the byte after its last. */
const char *sf_json_skip_string(const char *at, const char *end);
const char *sf_json_skip_value(const char *at, const char *end);

/* How far a container has been read. Begin just past its bracket, with a depth of 1. */
struct sf_json_nesting {
    size_t depth;
    bool in_string;
    bool escaped; /* the last byte was a backslash */
};
/* Returns the byte after the bracket that brings the depth to 0, or else `end`, from which it can
 * resume. It takes any bytes, valid or not, and where they are split makes no difference. */
const char *sf_json_skip_nested(const char *at, const char *end, struct sf_json_nesting *state);

/* Writes a string's characters to `out`, which has room for `string.size` bytes, and returns how
 * many there are. Half of a surrogate pair becomes U+FFFD, as it does in the API server. */
size_t sf_json_decode(sf_value string, char *out);
/* Orders strings by their decoded bytes, as memcmp() would. */
int sf_json_compare_strings(sf_value a, sf_value b);
/* True if the string decodes to exactly these bytes. */
bool sf_json_string_equals(sf_value string, const char *bytes, size_t size);

/* A number as Kubernetes holds it: an int64 if it can be one, and otherwise a double. */
struct sf_json_number {
    bool is_whole;
    int64_t whole;
    double real;
};
struct sf_json_number sf_json_number(sf_value number);

/* Reads the segment of a JSON Pointer that starts at `*path`, just past its slash, into `key`,
 * which it empties first. Leaves `*path` at the next slash or the end. */
void sf_json_read_segment(const char **path, struct sf_buf *key);
/* The array index that a segment spells, or SIZE_MAX. */
size_t sf_json_index(const char *segment, size_t size);

#endif
