/* Comparing and hashing values by meaning.
 *
 * Walking two texts with cursors would scan each level again for every level above it. So a value
 * is first laid out as a flat list of nodes, in one pass, and pairs of nodes are then taken from a
 * work list. That is O(n log n) whatever the shape, and uses no stack however deep the value. */
#include "base/alloc.h"
#include "base/json_scan.h"

#include <string.h>
#include <xxhash.h>

/* A key, a scalar or a container. What a container holds follows it, each key before its value. */
struct node {
    sf_value text; /* of a container, only its opening bracket */
    size_t extent; /* this node and all inside it; while a container is open, its parent's index */
};

static const struct node *after(const struct node *node)
{
    return node + node->extent;
}

/* The first node is the value itself. The caller frees the list. */
static struct node *lay_out(sf_value value)
{
    size_t capacity = 64;
    struct node *nodes = sf_realloc(NULL, capacity, sizeof *nodes);
    size_t count = 0;
    size_t open = 0;
    const char *end = value.json + value.size;
    const char *at = value.json;
    do {
        if (count && sf_json_closes(*at)) {
            size_t parent = nodes[open].extent;
            nodes[open].extent = count - open;
            open = parent;
            at++;
            continue;
        }
        if (count == capacity)
            nodes = sf_realloc(nodes, capacity *= 2, sizeof *nodes);
        bool opens = sf_json_opens(*at);
        size_t size = opens ? 1 : (size_t)(sf_json_skip_value(at, end) - at);
        nodes[count] = (struct node){{at, size}, opens ? open : 1};
        open = opens ? count : open;
        count++;
        at += size;
    } while ((at = sf_json_next_token(at, end)) < end);
    return nodes;
}

/* An object's keys, sorted. The node after a key is its value. */
struct keys {
    const struct node **items;
    size_t count;
};

static int compare_keys(const void *left, const void *right)
{
    const struct node *a = *(const struct node *const *)left;
    const struct node *b = *(const struct node *const *)right;
    int order = sf_json_compare_strings(a->text, b->text);
    return order ? order : (a > b) - (a < b);
}

/* `object` may be NULL. The caller frees `items`. */
static struct keys sorted_keys(const struct node *object)
{
    struct keys keys = {0};
    if (!object)
        return keys;
    keys.items = sf_realloc(NULL, object->extent / 2, sizeof(const struct node *));
    for (const struct node *key = object + 1; key < after(object); key = after(key + 1))
        keys.items[keys.count++] = key;
    qsort((void *)keys.items, keys.count, sizeof(const struct node *), compare_keys);
    return keys;
}

struct pair {
    const struct node *whole; /* NULL for a member that only `part` has */
    const struct node *part;
};

struct comparison {
    bool exact; /* or else `whole` need only contain `part` */
    struct pair *pending;
    size_t count;
    size_t capacity;
};

static void defer(struct comparison *comparison, const struct node *whole, const struct node *part)
{
    if (comparison->count == comparison->capacity) {
        comparison->capacity = comparison->capacity ? comparison->capacity * 2 : 32;
        comparison->pending =
            sf_realloc(comparison->pending, comparison->capacity, sizeof(struct pair));
    }
    comparison->pending[comparison->count++] = (struct pair){whole, part};
}

static bool pair_items(struct comparison *comparison, struct pair arrays)
{
    const struct node *have = arrays.whole + 1;
    const struct node *want = arrays.part + 1;
    for (; have < after(arrays.whole) && want < after(arrays.part); have = after(have)) {
        defer(comparison, have, want);
        want = after(want);
    }
    return have == after(arrays.whole) && want == after(arrays.part);
}

static bool pair_members(struct comparison *comparison, struct pair objects)
{
    struct keys have = sorted_keys(objects.whole);
    struct keys want = sorted_keys(objects.part);
    size_t next = 0;
    size_t paired = 0;
    for (size_t i = 0; i < want.count; i++) {
        int order = -1;
        while (order < 0 && next < have.count) {
            order = sf_json_compare_strings(have.items[next]->text, want.items[i]->text);
            next += order <= 0;
        }
        defer(comparison, order ? NULL : have.items[next - 1] + 1, want.items[i] + 1);
        paired += !order;
    }
    free((void *)have.items);
    free((void *)want.items);
    return !comparison->exact || (paired == have.count && paired == want.count);
}

static bool same_text(sf_value a, sf_value b)
{
    return a.size == b.size && (!a.size || memcmp(a.json, b.json, a.size) == 0);
}

static bool same_scalar(sf_value a, sf_value b)
{
    if (sf_is_string(a) && sf_is_string(b))
        return sf_json_compare_strings(a, b) == 0;
    if (same_text(a, b))
        return true;
    if (!sf_is_number(a) || !sf_is_number(b))
        return false;
    struct sf_json_number x = sf_json_number(a);
    struct sf_json_number y = sf_json_number(b);
    return x.is_whole == y.is_whole && x.whole == y.whole && x.real == y.real;
}

static bool matches_missing(struct comparison *comparison, const struct node *part)
{
    switch (sf_type_of(part->text)) {
    case SF_OBJECT:
        return pair_members(comparison, (struct pair){NULL, part});
    case SF_ARRAY:
        return part->extent == 1;
    case SF_STRING:
        return part->text.size == 2;
    default:
        return !sf_is_set(part->text);
    }
}

/* Compares two nodes, and leaves what is inside them for later. */
static bool compare_pair(struct comparison *comparison, struct pair pair)
{
    if (!pair.whole || (!comparison->exact && !sf_is_set(pair.whole->text)))
        return matches_missing(comparison, pair.part);
    if (!same_scalar(pair.whole->text, pair.part->text))
        return false;
    if (sf_is_object(pair.part->text))
        return pair_members(comparison, pair);
    return pair_items(comparison, pair);
}

static bool compare(sf_value whole, sf_value part, bool exact)
{
    struct comparison comparison = {.exact = exact};
    struct node *have = lay_out(whole);
    struct node *want = lay_out(part);
    bool same = compare_pair(&comparison, (struct pair){have, want});
    while (same && comparison.count)
        same = compare_pair(&comparison, comparison.pending[--comparison.count]);
    free(comparison.pending);
    free(have);
    free(want);
    return same;
}

bool sf_equal(sf_value a, sf_value b)
{
    sf_type type = sf_type_of(a);
    if (type != sf_type_of(b))
        return false;
    if (type == SF_MISSING || same_text(a, b))
        return true;
    return type == SF_OBJECT || type == SF_ARRAY ? compare(a, b, true) : same_scalar(a, b);
}

bool sf_json_contains(sf_value whole, sf_value part)
{
    if (sf_type_of(part) == SF_MISSING || same_text(whole, part))
        return true;
    return compare(sf_is_set(whole) ? whole : SF_JSON("null"), part, false);
}

sf_value sf_json_repeated_key(sf_value value)
{
    sf_value repeated = {0};
    if (!sf_is_set(value))
        return repeated;
    struct node *nodes = lay_out(value);
    for (const struct node *node = nodes; node < after(nodes) && !repeated.json; node++) {
        struct keys keys = sorted_keys(sf_is_object(node->text) ? node : NULL);
        for (size_t i = 1; i < keys.count && !repeated.json; i++) {
            if (sf_json_compare_strings(keys.items[i - 1]->text, keys.items[i]->text) == 0)
                repeated = keys.items[i]->text;
        }
        free((void *)keys.items);
    }
    free(nodes);
    return repeated;
}

/* Hashes are stored, so they must not depend on the machine's byte order. */
static uint64_t mix(uint64_t seed, uint64_t number)
{
    XXH64_canonical_t bytes;
    XXH64_canonicalFromHash(&bytes, number);
    return XXH3_64bits_withSeed(&bytes, sizeof bytes, seed);
}

static uint64_t hash_scalar(sf_value scalar, struct sf_buf *scratch)
{
    if (sf_is_string(scalar)) {
        sf_buf_reserve(scratch, scalar.size);
        return XXH3_64bits_withSeed(scratch->data, sf_json_decode(scalar, scratch->data), '"');
    }
    if (!sf_is_number(scalar))
        return mix((uint64_t)*scalar.json, 0);
    struct sf_json_number number = sf_json_number(scalar);
    uint64_t bits;
    memcpy(&bits, &number.real, sizeof bits);
    return number.is_whole ? mix('0', (uint64_t)number.whole) : mix('.', bits);
}

/* `hashes[i]` is that of `container[i]`, for each node inside it. */
static uint64_t hash_container(const struct node *container, const uint64_t *hashes)
{
    uint64_t hash = 0;
    bool is_object = sf_is_object(container->text);
    for (size_t i = 1; i < container->extent; i += container[i].extent) {
        /* Members are summed, so that their order does not count. */
        hash = is_object ? hash + mix(hashes[i], hashes[i + 1]) : mix(hash, hashes[i]);
        i += is_object;
    }
    return mix((uint64_t)*container->text.json, hash);
}

uint64_t sf_json_hash(sf_value value)
{
    if (sf_type_of(value) == SF_MISSING)
        return 0;
    struct sf_buf scratch = {0};
    struct node *nodes = lay_out(value);
    uint64_t *hashes = sf_calloc(nodes->extent, sizeof *hashes);
    for (size_t i = nodes->extent; i-- > 0;) {
        hashes[i] = sf_json_opens(*nodes[i].text.json) ? hash_container(&nodes[i], &hashes[i])
                                                       : hash_scalar(nodes[i].text, &scratch);
    }
    uint64_t hash = hashes[0];
    free(hashes);
    free(nodes);
    sf_buf_free(&scratch);
    return hash;
}
