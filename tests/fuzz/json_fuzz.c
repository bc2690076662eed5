/* The scanner, checked against cJSON: both accept the same texts and find the same values. */
#include "base/json_scan.h"
#include "fuzz.h"

#include <cJSON.h>
#include <math.h>

static void compare_with_cjson(sf_value value, const cJSON *node);

static void compare_strings(sf_value string, const char *expected)
{
    char *text = sf_to_string(string, NULL);
    assert(strcmp(text, expected) == 0); /* cJSON's ends at the first NUL */
    free(text);
}

static void compare_entries(sf_value container, const cJSON *node)
{
    const cJSON *child = node->child;
    SF_EACH (entry, container) {
        assert(child && is_json(entry.value));
        if (cJSON_IsObject(node))
            compare_strings(entry.key, child->string);
        compare_with_cjson(entry.value, child);
        child = child->next;
    }
    assert(!child);
}

static void compare_with_cjson(sf_value value, const cJSON *node)
{
    assert(sf_is_object(value) == cJSON_IsObject(node));
    assert(sf_is_array(value) == cJSON_IsArray(node));
    assert(sf_is_set(value) != cJSON_IsNull(node));
    assert(sf_to_bool(value, false) == cJSON_IsTrue(node));
    if (cJSON_IsString(node))
        compare_strings(value, node->valuestring);
    if (cJSON_IsNumber(node) && isfinite(node->valuedouble))
        assert(sf_to_double(value, NAN) == node->valuedouble);
    compare_entries(value, node);
}

/* cJSON refuses unpaired surrogates, numbers of 64 characters and 1,000 levels. */
static bool may_be_beyond_cjson(const char *text, size_t size)
{
    size_t brackets = 0;
    size_t longest = 0;
    for (size_t i = 0, run = 0; i < size; i++) {
        brackets += text[i] == '[' || text[i] == '{';
        run = strchr("0123456789+-.eE", text[i]) ? run + 1 : 0;
        longest = run > longest ? run : longest;
    }
    return brackets >= CJSON_NESTING_LIMIT || longest >= 63 || memmem(text, size, "\\ud", 3) ||
           memmem(text, size, "\\uD", 3);
}

/* cJSON takes "01", "1.", "-.5", any \u, and any byte in a string or below 33 outside one. */
static bool may_fool_cjson(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        bool digit_follows = i + 1 < size && text[i + 1] >= '0' && text[i + 1] <= '9';
        if ((signed char)text[i] < ' ' || (text[i] == '0' && digit_follows) ||
            (text[i] == '.' && (!digit_follows || (i && text[i - 1] == '-'))))
            return true;
    }
    return memmem(text, size, "\\u", 2);
}

/* Editing a copy and undoing the edit changes nothing that matters. */
static void check_documents(sf_value value)
{
    sf_doc *doc = sf_doc_new();
    sf_set_value(doc, "/0/-", value);
    sf_doc *edited = sf_doc_from(sf_doc_value(doc));
    sf_set_entry_value(edited, "/0/0", "not in any input", (sf_value){0});
    sf_value copy = sf_at(sf_doc_value(edited), "/0/0");
    assert(is_json(sf_doc_value(edited)));
    if (!sf_member(value, "not in any input").json) {
        assert(sf_equal(copy, value) && sf_json_contains(copy, value));
        assert(sf_json_hash(copy) == sf_json_hash(value));
    }
    sf_doc_free(edited);
    sf_doc_free(doc);
}

static void check_pair(sf_value a, sf_value b)
{
    bool equal = sf_equal(a, b);
    assert(equal == sf_equal(b, a));
    assert(sf_json_contains(a, b) || !equal);
    assert(!equal || sf_json_hash(a) == sf_json_hash(b));
}

/* Single bytes take the portable path, so this also checks the vector one against it. */
static void check_resuming(const char *text, size_t size)
{
    struct sf_json_nesting whole = {.depth = 1};
    struct sf_json_nesting split = {.depth = 1};
    const char *stop = sf_json_skip_nested(text, text + size, &whole);
    const char *at = text;
    while (split.depth && at < text + size)
        at = sf_json_skip_nested(at, at + 1, &split);
    assert(at == stop && split.depth == whole.depth);
    assert(split.in_string == whole.in_string && split.escaped == whole.escaped);
}

void fuzz(const char *text, size_t size)
{
    check_resuming(text, size);
    sf_value value = sf_parse(text, size);
    char *terminated = sf_strndup(text, size);
    cJSON *tree = cJSON_ParseWithLengthOpts(terminated, size + 1, NULL, true);
    if (value.json && tree)
        compare_with_cjson(value, tree);
    else if (value.json)
        assert(may_be_beyond_cjson(text, size));
    else if (tree)
        assert(may_fool_cjson(text, size));
    if (value.json) {
        check_documents(value);
        check_pair(sf_at(value, "/0"), sf_at(value, "/1"));
        sf_value repeated = sf_json_repeated_key(value);
        assert(!repeated.json || sf_is_string(repeated));
    }
    cJSON_Delete(tree);
    free(terminated);
}
