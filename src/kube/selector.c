/* A selector is kept as a sorted list of requirements, each with sorted values, and with `=` and
 * `!=` stored as sets of one. That makes its canonical spelling a plain walk. */
#include "kube/selector.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>

enum operation {
    OP_IN,
    OP_NOT_IN,
    OP_EXISTS,
    OP_ABSENT,
    OP_GREATER,
    OP_LESS,
};

struct requirement {
    const char *key;
    enum operation operation;
    const char **values;
    size_t value_count;
    const char *text;
};

struct sf_selector {
    struct requirement *requirements;
    size_t count;
    const char *text;
    struct sf_arena arena;
};

bool sf_is_label_value(const char *text)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    if (!text)
        return false;
    size_t length = strlen(text);
    return length == 0 || (length <= 63 && strspn(text, allowed) == length &&
                           !strchr("-_.", text[0]) && !strchr("-_.", text[length - 1]));
}

bool sf_is_label_key(const char *text)
{
    if (!text)
        return false;
    const char *slash = strchr(text, '/');
    const char *name = slash ? slash + 1 : text;
    char *prefix = slash ? sf_strndup(text, (size_t)(slash - text)) : NULL;
    bool valid = name[0] && sf_is_label_value(name) && (!prefix || sf_is_dns_subdomain(prefix));
    free(prefix);
    return valid;
}

static bool to_integer(const char *text, long long *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return text[0] && !*end && !errno;
}

/* Building */

static int by_string(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int by_key_and_text(const void *a, const void *b)
{
    const struct requirement *left = a;
    const struct requirement *right = b;
    int order = strcmp(left->key, right->key);
    return order ? order : strcmp(left->text, right->text);
}

/* Sorts an array and drops its repeats. Returns how many items are left. */
static size_t sort_unique(void *items, size_t count, size_t size,
                          int (*compare)(const void *, const void *))
{
    if (count == 0)
        return 0;
    qsort(items, count, size, compare);
    char *bytes = items;
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (compare(bytes + (kept - 1) * size, bytes + i * size) != 0)
            memmove(bytes + kept++ * size, bytes + i * size, size);
    }
    return kept;
}

static char *spell(const struct requirement *requirement)
{
    static const char *const signs[] = {
        [OP_IN] = "=", [OP_NOT_IN] = "!=", [OP_GREATER] = ">", [OP_LESS] = "<"};
    enum operation operation = requirement->operation;
    if (operation == OP_EXISTS || operation == OP_ABSENT)
        return sf_format("%s%s", operation == OP_ABSENT ? "!" : "", requirement->key);
    if (requirement->value_count == 1)
        return sf_format("%s%s%s", requirement->key, signs[operation], requirement->values[0]);

    struct sf_buf text = {0};
    sf_buf_printf(&text, "%s %s (", requirement->key, operation == OP_IN ? "in" : "notin");
    for (size_t i = 0; i < requirement->value_count; i++)
        sf_buf_printf(&text, "%s%s", i > 0 ? "," : "", requirement->values[i]);
    sf_buf_add_char(&text, ')');
    return sf_buf_take(&text);
}

static sf_status check(const struct requirement *requirement, struct sf_error *err)
{
    if (!sf_is_label_key(requirement->key))
        return sf_fail(err, SF_EINVAL,
                       "\"%s\" is not a label key: use an optional DNS name and \"/\", then up to "
                       "63 letters and digits, with \"-\", \"_\" and \".\" between them",
                       requirement->key ? requirement->key : "");
    for (size_t i = 0; i < requirement->value_count; i++) {
        const char *value = requirement->values[i];
        long long number;
        if (!value)
            return sf_fail(err, SF_EINVAL, "the values for \"%s\" must be strings; quote them",
                           requirement->key);
        if (!sf_is_label_value(value))
            return sf_fail(err, SF_EINVAL,
                           "\"%s\" is not a label value: use up to 63 letters and digits, with "
                           "\"-\", \"_\" and \".\" between them",
                           value);
        if (requirement->operation >= OP_GREATER && !to_integer(value, &number))
            return sf_fail(err, SF_EINVAL, "\"<\" and \">\" need a whole number, not \"%s\"",
                           value);
    }
    return SF_OK;
}

/* Takes over the requirement's array of values, even on failure. */
static sf_status add(struct sf_selector *selector, struct requirement requirement,
                     struct sf_error *err)
{
    sf_arena_keep(&selector->arena, (void *)requirement.values, free);
    if (check(&requirement, err) != SF_OK)
        return SF_EINVAL;
    requirement.value_count =
        sort_unique((void *)requirement.values, requirement.value_count, sizeof(char *), by_string);
    requirement.text = sf_arena_keep(&selector->arena, spell(&requirement), free);
    SF_PUSH(selector->requirements, selector->count, requirement);
    return SF_OK;
}

static sf_status finish(struct sf_selector *selector, sf_status status, struct sf_selector **out)
{
    *out = NULL;
    if (status != SF_OK) {
        sf_selector_free(selector);
        return status;
    }
    selector->count = sort_unique(selector->requirements, selector->count,
                                  sizeof(struct requirement), by_key_and_text);
    struct sf_buf text = {0};
    for (size_t i = 0; i < selector->count; i++)
        sf_buf_printf(&text, "%s%s", i > 0 ? "," : "", selector->requirements[i].text);
    selector->text = sf_arena_keep(&selector->arena, sf_buf_take(&text), free);
    *out = selector;
    return SF_OK;
}

void sf_selector_free(struct sf_selector *selector)
{
    if (!selector)
        return;
    sf_arena_clear(&selector->arena);
    free(selector->requirements);
    free(selector);
}

static void release_selector(void *selector)
{
    sf_selector_free(selector);
}

struct sf_selector *sf_selector_keep(struct sf_arena *arena, struct sf_selector *selector)
{
    return sf_arena_keep(arena, selector, release_selector);
}

/* The text form */

#define SPACES " \t\r\n"

struct parser {
    struct sf_selector *selector;
    const char *start;
    const char *at; /* never at a space */
    struct sf_error *err;
};

static void advance(struct parser *parser, size_t length)
{
    parser->at += length;
    parser->at += strspn(parser->at, SPACES);
}

static bool take(struct parser *parser, const char *symbol)
{
    bool found = sf_has_prefix(parser->at, symbol);
    if (found)
        advance(parser, strlen(symbol));
    return found;
}

static size_t word_length(const struct parser *parser)
{
    return strcspn(parser->at, SPACES "=!(),<>");
}

static bool take_keyword(struct parser *parser, const char *keyword)
{
    return word_length(parser) == strlen(keyword) && take(parser, keyword);
}

/* May be empty, as a value may. */
static const char *take_word(struct parser *parser)
{
    size_t length = word_length(parser);
    char *word = sf_arena_keep(&parser->selector->arena, sf_strndup(parser->at, length), free);
    advance(parser, length);
    return word;
}

static sf_status expected(const struct parser *parser, const char *what)
{
    if (!*parser->at)
        return sf_fail(parser->err, SF_EINVAL, "expected %s at the end", what);
    return sf_fail(parser->err, SF_EINVAL, "expected %s at column %td, before \"%.20s\"", what,
                   parser->at - parser->start + 1, parser->at);
}

static sf_status parse_set(struct parser *parser, const char *key, enum operation operation)
{
    struct requirement requirement = {key, operation};
    if (!take(parser, "("))
        return expected(parser, "\"(\"");
    do
        SF_PUSH(requirement.values, requirement.value_count, take_word(parser));
    while (take(parser, ","));
    if (take(parser, ")"))
        return add(parser->selector, requirement, parser->err);
    free((void *)requirement.values);
    return expected(parser, "\",\" or \")\"");
}

static sf_status parse_requirement(struct parser *parser)
{
    static const struct {
        const char *symbol;
        enum operation operation;
    } signs[] = {{"==", OP_IN}, {"=", OP_IN}, {"!=", OP_NOT_IN}, {">", OP_GREATER}, {"<", OP_LESS}};

    bool negated = take(parser, "!");
    if (word_length(parser) == 0)
        return expected(parser, "a label key");
    struct requirement requirement = {take_word(parser), negated ? OP_ABSENT : OP_EXISTS};
    if (negated || !*parser->at || *parser->at == ',')
        return add(parser->selector, requirement, parser->err);
    if (take_keyword(parser, "in"))
        return parse_set(parser, requirement.key, OP_IN);
    if (take_keyword(parser, "notin"))
        return parse_set(parser, requirement.key, OP_NOT_IN);
    for (size_t i = 0; i < SF_COUNT_OF(signs); i++) {
        if (take(parser, signs[i].symbol)) {
            requirement.operation = signs[i].operation;
            SF_PUSH(requirement.values, requirement.value_count, take_word(parser));
            return add(parser->selector, requirement, parser->err);
        }
    }
    return expected(parser, "=, !=, in, notin, < or >");
}

sf_status sf_selector_parse(const char *text, struct sf_selector **selector, struct sf_error *err)
{
    text = text ? text : "";
    struct parser parser = {SF_NEW(struct sf_selector), text, text, err};
    advance(&parser, 0);
    sf_status status = *parser.at ? parse_requirement(&parser) : SF_OK;
    while (status == SF_OK && *parser.at)
        status = take(&parser, ",") ? parse_requirement(&parser) : expected(&parser, "\",\"");
    return finish(parser.selector, status, selector);
}

/* The JSON form */

/* NULL unless it is a string. One with a NUL inside must not pass for its first part. */
static const char *whole_string(struct sf_selector *selector, sf_value value)
{
    const char *text = sf_json_string(&selector->arena, value);
    return text && sf_string_is(value, text) ? text : NULL;
}

static sf_status add_labels(struct sf_selector *selector, sf_value labels, struct sf_error *err)
{
    if (sf_is_set(labels) && !sf_is_object(labels))
        return sf_fail(err, SF_EINVAL, "matchLabels must map label keys to values");
    SF_EACH (label, labels) {
        struct requirement requirement = {whole_string(selector, label.key), OP_IN};
        SF_PUSH(requirement.values, requirement.value_count, whole_string(selector, label.value));
        if (add(selector, requirement, err) != SF_OK)
            return SF_EINVAL;
    }
    return SF_OK;
}

static sf_status add_expression(struct sf_selector *selector, sf_value json, struct sf_error *err)
{
    static const char *const names[] = {[OP_IN] = "In",
                                        [OP_NOT_IN] = "NotIn",
                                        [OP_EXISTS] = "Exists",
                                        [OP_ABSENT] = "DoesNotExist"};
    size_t index = 0;
    while (index < SF_COUNT_OF(names) && !sf_string_is(sf_member(json, "operator"), names[index]))
        index++;
    if (index == SF_COUNT_OF(names))
        return sf_fail(err, SF_EINVAL,
                       "each of matchExpressions needs an operator: In, NotIn, Exists or "
                       "DoesNotExist");

    sf_value values = sf_member(json, "values");
    bool takes_values = index == OP_IN || index == OP_NOT_IN;
    if (takes_values && (!sf_is_array(values) || sf_count(values) == 0))
        return sf_fail(err, SF_EINVAL, "the operator %s needs a list of values", names[index]);
    if (!takes_values && sf_count(values) > 0)
        return sf_fail(err, SF_EINVAL, "the operator %s takes no values", names[index]);

    struct requirement requirement = {whole_string(selector, sf_member(json, "key")), index};
    SF_EACH (item, values)
        SF_PUSH(requirement.values, requirement.value_count, whole_string(selector, item.value));
    return add(selector, requirement, err);
}

static sf_status add_json(struct sf_selector *selector, sf_value json, struct sf_error *err)
{
    bool well_formed = !sf_is_set(json) || sf_is_object(json);
    /* A bare map of labels would otherwise select everything. */
    SF_EACH (field, json)
        well_formed = well_formed && (sf_string_is(field.key, "matchLabels") ||
                                      sf_string_is(field.key, "matchExpressions"));
    if (!well_formed)
        return sf_fail(err, SF_EINVAL, "a selector has only matchLabels and matchExpressions");

    sf_value expressions = sf_member(json, "matchExpressions");
    if (sf_is_set(expressions) && !sf_is_array(expressions))
        return sf_fail(err, SF_EINVAL, "matchExpressions must be a list");
    SF_EACH (expression, expressions) {
        if (add_expression(selector, expression.value, err) != SF_OK)
            return SF_EINVAL;
    }
    return add_labels(selector, sf_member(json, "matchLabels"), err);
}

sf_status sf_selector_from_json(sf_value json, struct sf_selector **selector, struct sf_error *err)
{
    struct sf_selector *made = SF_NEW(struct sf_selector);
    return finish(made, add_json(made, json, err), selector);
}

/* Using one */

static bool is_among(const struct requirement *requirement, sf_value label)
{
    for (size_t i = 0; i < requirement->value_count; i++) {
        if (sf_string_is(label, requirement->values[i]))
            return true;
    }
    return false;
}

static bool compares(const struct requirement *requirement, sf_value label)
{
    char text[64];
    long long number;
    long long bound;
    if (!sf_json_copy_string(label, text, sizeof text) || !to_integer(text, &number) ||
        !to_integer(requirement->values[0], &bound))
        return false;
    return requirement->operation == OP_GREATER ? number > bound : number < bound;
}

static bool holds(const struct requirement *requirement, sf_value labels)
{
    sf_value label = sf_member(labels, requirement->key);
    switch (requirement->operation) {
    case OP_IN:
        return is_among(requirement, label);
    case OP_NOT_IN:
        return !is_among(requirement, label);
    case OP_EXISTS:
        return sf_is_set(label);
    case OP_ABSENT:
        return !sf_is_set(label);
    default:
        return compares(requirement, label);
    }
}

bool sf_selector_matches(const struct sf_selector *selector, sf_value labels)
{
    for (size_t i = 0; i < selector->count; i++) {
        if (!holds(&selector->requirements[i], labels))
            return false;
    }
    return true;
}

const char *sf_selector_text(const struct sf_selector *selector)
{
    return selector->text;
}

const char *sf_selector_key(const struct sf_selector *selector, size_t index)
{
    const struct requirement *all = selector->requirements;
    for (size_t i = 0; i < selector->count; i++) {
        bool is_new = i == 0 || !sf_same(all[i].key, all[i - 1].key);
        if (is_new && index-- == 0)
            return all[i].key;
    }
    return NULL;
}

const char *sf_selector_only_value(const struct sf_selector *selector)
{
    const struct requirement *only = selector->count == 1 ? selector->requirements : NULL;
    return only && only->operation == OP_IN && only->value_count == 1 ? only->values[0] : NULL;
}

const char *sf_selector_first_value(const struct sf_selector *selector, const char *key)
{
    for (size_t i = 0; i < selector->count; i++) {
        const struct requirement *requirement = &selector->requirements[i];
        if (requirement->operation == OP_IN && sf_same(requirement->key, key))
            return requirement->values[0];
    }
    return NULL;
}
