/* Skipping over values. A container ends at the bracket that balances its first, so only quotes,
 * backslashes and brackets matter, and those can be found many bytes at a time. */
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
enum {
    STRIDE = 4 * SF_JSON_BLOCK
};

/* One bit for each byte of a stride. */
struct landmarks {
    uint64_t quotes, backslashes, brackets;
};

static struct landmarks find_landmarks(const char *at)
{
    struct landmarks found = {0};
#pragma GCC unroll 4
    for (int offset = 0; offset < STRIDE; offset += SF_JSON_BLOCK) {
        __m128i block = sf_json_block(at + offset);
        __m128i braces = _mm_or_si128(block, _mm_set1_epi8(0x20)); /* makes [ and ] into { and } */
        unsigned brackets = sf_json_block_find(braces, '{') | sf_json_block_find(braces, '}');
        found.quotes |= (uint64_t)sf_json_block_find(block, '"') << offset;
        found.backslashes |= (uint64_t)sf_json_block_find(block, '\\') << offset;
        found.brackets |= (uint64_t)brackets << offset;
    }
    return found;
}

/* Clears the backslashes that are themselves escaped. */
static uint64_t escapes_among(uint64_t backslashes)
{
    uint64_t escapes = 0;
    while (backslashes) {
        uint64_t first = backslashes & -backslashes;
        escapes |= first;
        backslashes &= ~(first | first << 1);
    }
    return escapes;
}

/* Sets each bit that has an odd number of set bits at or below it. */
static uint64_t running_parity(uint64_t bits)
{
#pragma GCC unroll 6
    for (int shift = 1; shift < STRIDE; shift *= 2)
        bits ^= bits << shift;
    return bits;
}

/* Returns the bytes that it used: fewer than a stride if the container ended, and one more if the
 * last was an escape. */
static int skip_stride(const char *at, struct sf_json_nesting *nesting)
{
    struct landmarks found = find_landmarks(at);
    uint64_t escapes = escapes_among(found.backslashes);
    uint64_t unescaped = ~(escapes << 1);
    uint64_t quoted = running_parity(found.quotes & unescaped) ^ -(uint64_t)nesting->in_string;
    for (uint64_t rest = found.brackets & unescaped & ~quoted; rest; rest &= rest - 1) {
        int bit = __builtin_ctzll(rest);
        nesting->depth += sf_json_opens(at[bit]) ? 1 : (size_t)-1;
        if (!nesting->depth) {
            nesting->in_string = false;
            return bit + 1;
        }
    }
    nesting->in_string = quoted >> (STRIDE - 1);
    return escapes >> (STRIDE - 1) ? STRIDE + 1 : STRIDE;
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
    while (nesting.depth && end - at > STRIDE)
        at += skip_stride(at, &nesting);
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
