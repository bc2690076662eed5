/* The validator: RFC 8259, in UTF-8, with nothing added. It builds nothing and does not recurse;
 * one flag for each open container says whether that is an object.
 *
 * Each step takes a position and returns the next one, or NULL once it has recorded a fault. */
#include "base/json_scan.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

struct parser {
    const char *end;
    const char *fault_at;
    const char *fault; /* NULL when the fault is the depth */
    size_t depth;
    bool in_object[SF_JSON_MAX_DEPTH + 1];
};

__attribute__((cold)) static const char *fail(struct parser *parser, const char *at,
                                              const char *fault)
{
    parser->fault_at = at;
    parser->fault = at == parser->end ? "the text ends too soon" : fault;
    return NULL;
}

static inline const char *skip_space(const char *at, const char *end)
{
    while (at < end && sf_json_is_space(*at))
        at++;
    return at;
}

/* Finds a quote, a backslash, a control character or a byte that is not ASCII. */
static inline const char *skip_plain_text(const char *at, const char *end)
{
#ifdef __SSE2__
    for (; end - at >= SF_JSON_BLOCK; at += SF_JSON_BLOCK) {
        __m128i block = sf_json_block(at);
        /* The comparison is signed, so it catches the bytes above 0x7f as well. */
        unsigned stops = (unsigned)_mm_movemask_epi8(_mm_cmplt_epi8(block, _mm_set1_epi8(' '))) |
                         sf_json_block_find(block, '"') | sf_json_block_find(block, '\\');
        if (stops)
            return at + __builtin_ctz(stops);
    }
#endif
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

static const char *parse_escape(struct parser *parser, const char *at)
{
    if (++at == parser->end || !*at || !strchr("\"\\/bfnrtu", *at))
        return fail(parser, at, "unknown escape in a string");
    if (*at++ != 'u')
        return at;
    for (int digits = 0; digits < 4; digits++, at++) {
        if (at == parser->end || !isxdigit((unsigned char)*at))
            return fail(parser, at, "\\u needs four hexadecimal digits");
    }
    return at;
}

static const char *parse_special_character(struct parser *parser, const char *at)
{
    if (at == parser->end || (unsigned char)*at < ' ')
        return fail(parser, at, "a control character in a string must be escaped");
    if (*at == '\\')
        return parse_escape(parser, at);
    size_t length = sf_utf8_length(at, (size_t)(parser->end - at));
    return length ? at + length : fail(parser, at, "a string is not UTF-8");
}

static inline const char *parse_string(struct parser *parser, const char *at, const char *end)
{
    for (at++; at; at = parse_special_character(parser, at)) {
        at = skip_plain_text(at, end);
        if (at < end && *at == '"')
            return at + 1;
    }
    return NULL;
}

static const char *parse_digits(struct parser *parser, const char *at)
{
    const char *first = at;
    while (at < parser->end && sf_json_is_digit(*at))
        at++;
    return at > first ? at : fail(parser, at, "expected a digit");
}

static const char *parse_number(struct parser *parser, const char *at)
{
    const char *end = parser->end;
    at += *at == '-';
    at = at < end && *at == '0' ? at + 1 : parse_digits(parser, at);
    if (at && at < end && *at == '.')
        at = parse_digits(parser, at + 1);
    if (at && at < end && (*at == 'e' || *at == 'E')) {
        at++;
        at = parse_digits(parser, at + (at < end && (*at == '+' || *at == '-')));
    }
    return at;
}

static const char *parse_number_or_word(struct parser *parser, const char *at)
{
    if (at < parser->end && (*at == '-' || sf_json_is_digit(*at)))
        return parse_number(parser, at);
    size_t left = (size_t)(parser->end - at);
    if (left >= 4 && (memcmp(at, "null", 4) == 0 || memcmp(at, "true", 4) == 0))
        return at + 4;
    if (left >= 5 && memcmp(at, "false", 5) == 0)
        return at + 5;
    return fail(parser, at, "expected a value");
}

/* A key and its colon. */
static inline const char *parse_key(struct parser *parser, const char *at, const char *end)
{
    if (at == end || *at != '"')
        return fail(parser, at, "expected a key in double quotes");
    at = parse_string(parser, at, end);
    if (!at)
        return NULL;
    at = skip_space(at, end);
    return at < end && *at == ':' ? skip_space(at + 1, end) : fail(parser, at, "expected a colon");
}

/* What follows a value: any closing brackets, then a comma unless the outermost has closed. */
static inline const char *parse_ending(struct parser *parser, const char *at, const char *end)
{
    for (; parser->depth; parser->depth--, at++) {
        at = skip_space(at, end);
        if (at < end && *at == ',')
            return at + 1;
        bool in_object = parser->in_object[parser->depth];
        if (at == end || *at != (in_object ? '}' : ']'))
            return fail(parser, at, in_object ? "expected , or }" : "expected , or ]");
    }
    return at;
}

/* A value with its ending, or only the opening bracket of one that has contents. */
static inline const char *parse_value(struct parser *parser, const char *at, const char *end)
{
    if (at < end && *at == '"') {
        at = parse_string(parser, at, end);
    } else if (at < end && sf_json_opens(*at)) {
        if (parser->depth == SF_JSON_MAX_DEPTH)
            return fail(parser, at, NULL);
        parser->in_object[++parser->depth] = *at == '{';
        at = skip_space(at + 1, end);
        if (at == end || !sf_json_closes(*at))
            return at;
    } else {
        at = parse_number_or_word(parser, at);
    }
    return at ? parse_ending(parser, at, end) : NULL;
}

static const char *parse_document(struct parser *parser, const char *at, const char *end)
{
    parser->end = end;
    parser->fault = NULL;
    parser->depth = 0;
    parser->in_object[0] = false;
    do {
        at = skip_space(at, end);
        if (parser->in_object[parser->depth])
            at = parse_key(parser, at, end);
        if (at)
            at = parse_value(parser, at, end);
    } while (at && parser->depth);
    if (at && skip_space(at, end) < end)
        return fail(parser, skip_space(at, end), "more text follows the value");
    return at;
}

sf_status sf_json_parse(const char *text, size_t size, sf_value *value, struct sf_error *err)
{
    *value = (sf_value){0};
    const char *first = size ? skip_space(text, text + size) : text;
    if (!size || first == text + size)
        return sf_fail(err, SF_EINVAL, "invalid JSON: the text is empty");

    struct parser parser; /* not zeroed: that would take longer than most documents do */
    const char *last = parse_document(&parser, first, text + size);
    if (last) {
        *value = (sf_value){first, (size_t)(last - first)};
        return SF_OK;
    }
    if (!parser.fault)
        return sf_fail(err, SF_ETOOLARGE, "JSON is nested more than %d deep", SF_JSON_MAX_DEPTH);
    return sf_fail(err, SF_EINVAL, "invalid JSON at byte %td: %s", parser.fault_at - text,
                   parser.fault);
}

sf_value sf_parse(const char *text, size_t size)
{
    sf_value value;
    sf_json_parse(text, size, &value, NULL);
    return value;
}
