/* Skipping over values. A container ends at the bracket that balances its first, so only quotes,
 * backslashes and brackets matter, and those can be found sixteen bytes at a time. */
#include "base/json_scan.h"

const char *sf_json_skip_string(const char *at, const char *end)
{
    at++;
#ifdef __SSE2__
    while (end - at > SF_JSON_BLOCK) {
        __m128i block = sf_json_block(at);
        unsigned stops = sf_json_block_find(block, '"') | sf_json_block_find(block, '\\');
        if (!stops) {
            at += SF_JSON_BLOCK;
            continue;
        }
        at += __builtin_ctz(stops);
        if (*at == '"')
            return at + 1;
        at += 2;
    }
#endif
    for (; at < end; at++) {
        if (*at == '"')
            return at + 1;
        if (*at == '\\' && at + 1 < end)
            at++;
    }
    return end;
}

#ifdef __SSE2__
/* Sets each bit that has an odd number of set bits at or below it. */
static unsigned running_parity(unsigned bits)
{
    bits ^= bits << 1;
    bits ^= bits << 2;
    bits ^= bits << 4;
    return bits ^ bits << 8;
}

/* Takes in one block, up to and including its first escape. Returns the bytes that it used, which
 * are fewer if the container ended, and at most one more than a block. */
static int skip_block(const char *at, struct sf_json_nesting *nesting)
{
    __m128i block = sf_json_block(at);
    __m128i braces = _mm_or_si128(block, _mm_set1_epi8(0x20)); /* makes [ and ] into { and } */
    unsigned backslashes = sf_json_block_find(block, '\\');
    int plain = backslashes ? __builtin_ctz(backslashes) : SF_JSON_BLOCK;
    unsigned quoted =
        running_parity(sf_json_block_find(block, '"')) ^ -(unsigned)nesting->in_string;
    unsigned opens = sf_json_block_find(braces, '{');
    unsigned brackets = (opens | sf_json_block_find(braces, '}')) & ~quoted & ((1U << plain) - 1);
    for (; brackets; brackets &= brackets - 1) {
        int bit = __builtin_ctz(brackets);
        nesting->depth += (size_t)(opens >> bit & 1) * 2 - 1;
        if (!nesting->depth) {
            nesting->in_string = false;
            return bit + 1;
        }
    }
    nesting->in_string = quoted >> (backslashes ? plain : SF_JSON_BLOCK - 1) & 1;
    return backslashes ? plain + 2 : plain;
}
#endif

const char *sf_json_skip_nested(const char *at, const char *end, struct sf_json_nesting *state)
{
    struct sf_json_nesting nesting = *state; /* a copy can stay in registers */
    if (nesting.escaped && at < end) {
        nesting.escaped = false;
        at++;
    }
#ifdef __SSE2__
    while (nesting.depth && end - at > SF_JSON_BLOCK)
        at += skip_block(at, &nesting);
#endif
    for (; nesting.depth && at < end; at++) {
        if (nesting.escaped)
            nesting.escaped = false;
        else if (*at == '\\')
            nesting.escaped = true;
        else if (*at == '"')
            nesting.in_string = !nesting.in_string;
        else if (!nesting.in_string && sf_json_opens(*at))
            nesting.depth++;
        else if (!nesting.in_string && sf_json_closes(*at))
            nesting.depth--;
    }
    *state = nesting;
    return at;
}

const char *sf_json_skip_value(const char *at, const char *end)
{
    if (*at == '"')
        return sf_json_skip_string(at, end);
    if (sf_json_opens(*at))
        return sf_json_skip_nested(at + 1, end, &(struct sf_json_nesting){.depth = 1});
    do
        at++;
    while (at < end && *at != ',' && !sf_json_closes(*at) && (unsigned char)*at > ' ');
    return at;
}
