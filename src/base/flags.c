#include "base/flags.h"

#include "base/alloc.h"
#include "base/duration.h"
#include "base/edit_distance.h"
#include "base/text.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

/* A flag and the field that it fills. */
struct slot {
    const struct sf_flag *flag;
    void *field;
};

/* Walks the flags of all groups. Start with a zeroed walk but for `group`. */
struct walk {
    const struct sf_flag_group *group;
    size_t index;
    struct slot slot;
};

static bool next_slot(struct walk *walk)
{
    for (; walk->group->flags; walk->group++, walk->index = 0) {
        const struct sf_flag *flag = &walk->group->flags[walk->index];
        if (flag->name) {
            walk->index++;
            walk->slot = (struct slot){flag, (char *)walk->group->settings + flag->offset};
            return true;
        }
    }
    return false;
}

/* Values */

static sf_status set_bool(struct slot slot, const char *value, struct sf_error *err)
{
    bool yes = strcasecmp(value, "true") == 0 || sf_same(value, "1");
    if (!yes && strcasecmp(value, "false") != 0 && !sf_same(value, "0"))
        return sf_fail(err, SF_EINVAL, "\"%s\" is neither true nor false", value);
    *(bool *)slot.field = yes;
    return SF_OK;
}

static sf_status set_number(struct slot slot, const char *value, struct sf_error *err)
{
    const struct sf_flag *flag = slot.flag;
    bool whole = flag->type == SF_FLAG_INT;
    char *end;
    errno = 0;
    int64_t integer = strtoll(value, &end, 10);
    double number = whole ? (double)integer : strtod(value, &end);
    bool spelled = value[0] && !*end && !errno && strspn(value, "0123456789+-.eE") == strlen(value);
    if (!spelled || number < (double)flag->min || number > (double)flag->max)
        return sf_fail(err, SF_EINVAL, "\"%s\" is not a %snumber from %lld to %lld", value,
                       whole ? "whole " : "", (long long)flag->min, (long long)flag->max);
    if (whole)
        *(int64_t *)slot.field = integer;
    else
        *(double *)slot.field = number;
    return SF_OK;
}

static sf_status set_choice(struct slot slot, const char *value, struct sf_error *err)
{
    for (int i = 0; slot.flag->choices[i]; i++) {
        if (sf_same(slot.flag->choices[i], value)) {
            *(int *)slot.field = i;
            return SF_OK;
        }
    }
    struct sf_buf choices = {0};
    sf_flag_add_choices(&choices, slot.flag, ", ");
    sf_fail(err, SF_EINVAL, "\"%s\" is not one of %s", value, sf_buf_text(&choices));
    sf_buf_free(&choices);
    return SF_EINVAL;
}

static sf_status set_value(struct slot slot, const char *value, struct sf_error *err)
{
    switch (slot.flag->type) {
    case SF_FLAG_STRING:
        *(const char **)slot.field = value;
        break;
    case SF_FLAG_STRINGS: {
        struct sf_strings *strings = slot.field;
        SF_PUSH(strings->items, strings->count, value);
        break;
    }
    case SF_FLAG_BOOL:
        return set_bool(slot, value, err);
    case SF_FLAG_INT:
    case SF_FLAG_NUMBER:
        return set_number(slot, value, err);
    case SF_FLAG_DURATION:
        return sf_duration_parse(value, slot.field, err);
    case SF_FLAG_CHOICE:
        return set_choice(slot, value, err);
    }
    return SF_OK;
}

static sf_status set_slot(struct slot slot, const char *value, struct sf_error *err)
{
    struct sf_error cause;
    if (set_value(slot, value, &cause) != SF_OK)
        return sf_fail(err, SF_EINVAL, "--%s: %s", slot.flag->name, cause.message);
    return SF_OK;
}

static void clear_strings(struct sf_strings *strings)
{
    free((void *)strings->items);
    *strings = (struct sf_strings){0};
}

void sf_flags_reset(const struct sf_flag_group *groups)
{
    static const size_t sizes[] = {
        [SF_FLAG_STRING] = sizeof(char *), [SF_FLAG_STRINGS] = sizeof(struct sf_strings),
        [SF_FLAG_BOOL] = sizeof(bool),     [SF_FLAG_INT] = sizeof(int64_t),
        [SF_FLAG_NUMBER] = sizeof(double), [SF_FLAG_DURATION] = sizeof(int64_t),
        [SF_FLAG_CHOICE] = sizeof(int),
    };
    for (struct walk walk = {groups}; next_slot(&walk);) {
        const struct sf_flag *flag = walk.slot.flag;
        memset(walk.slot.field, 0, sizes[flag->type]);
        sf_status status = flag->fallback ? set_slot(walk.slot, flag->fallback, NULL) : SF_OK;
        assert(status == SF_OK);
    }
}

void sf_flags_free(const struct sf_flag_group *groups)
{
    for (struct walk walk = {groups}; next_slot(&walk);) {
        if (walk.slot.flag->type == SF_FLAG_STRINGS)
            clear_strings(walk.slot.field);
    }
}

/* Names */

static const char *nearest_name(const struct sf_flag_group *groups, const char *typed)
{
    const char *nearest = NULL;
    size_t least = strlen(typed) / 3 + 2;
    for (struct walk walk = {groups}; next_slot(&walk);) {
        const char *name = walk.slot.flag->name;
        size_t distance = sf_edit_distance(typed, name);
        if (strlen(typed) >= 3 && strstr(name, typed)) /* as "qps" is of "kube-api-qps" */
            distance = (size_t)sf_min((int64_t)distance, 2);
        if (distance < least) {
            least = distance;
            nearest = name;
        }
    }
    return nearest;
}

/* Returns a slot with no flag, and fills `err`, if the name is unknown. */
static struct slot find_slot(const struct sf_flag_group *groups, const char *name,
                             struct sf_error *err)
{
    for (struct walk walk = {groups}; next_slot(&walk);) {
        if (sf_same(walk.slot.flag->name, name) || sf_same(walk.slot.flag->alias, name))
            return walk.slot;
    }
    const char *dashes = strlen(name) == 1 ? "-" : "--";
    const char *nearest = nearest_name(groups, name);
    if (nearest)
        sf_fail(err, SF_EINVAL, "unknown flag %s%s; did you mean --%s?", dashes, name, nearest);
    else
        sf_fail(err, SF_EINVAL, "unknown flag %s%s; --help lists the flags", dashes, name);
    return (struct slot){0};
}

bool sf_flags_have(const struct sf_flag_group *groups, const char *name)
{
    return find_slot(groups, name, NULL).flag != NULL;
}

sf_status sf_flags_set(const struct sf_flag_group *groups, const char *name, const char *value,
                       struct sf_error *err)
{
    struct slot slot = find_slot(groups, name, err);
    return slot.flag ? set_slot(slot, value, err) : SF_EINVAL;
}

/* The command line */

struct parser {
    const struct sf_flag_group *groups;
    char **next;
    char **end;
    void **replaced; /* the fields of the repeatable flags met so far */
    size_t replaced_count;
};

/* Finds the flag that `word` names, and the value that is joined to it, if any. */
static struct slot split_word(const struct parser *parser, const char *word, const char **value,
                              struct sf_error *err)
{
    bool is_long = word[1] == '-';
    const char *start = word + (is_long ? 2 : 1);
    size_t length = strcspn(start, "=");
    char *name = sf_strndup(start, length);
    /* Go's own flag package takes long names after one dash, so manifests have them. */
    struct slot slot = find_slot(parser->groups, name, err);
    free(name);
    *value = start[length] ? start + length + 1 : NULL;
    if (!slot.flag && !is_long && length > 1) { /* -ojson */
        slot = find_slot(parser->groups, (char[]){start[0], '\0'}, NULL);
        *value = start + 1;
    }
    return slot;
}

/* Takes the next word if it can be this flag's value. */
static const char *take_value(struct parser *parser, const struct sf_flag *flag)
{
    const char *word = parser->next < parser->end ? *parser->next : "--";
    if (flag->type == SF_FLAG_BOOL && !sf_same(word, "true") && !sf_same(word, "false"))
        return "true";
    if (sf_has_prefix(word, "--"))
        return NULL;
    parser->next++;
    return word;
}

static void replace_once(struct parser *parser, struct sf_strings *strings)
{
    for (size_t i = 0; i < parser->replaced_count; i++) {
        if (parser->replaced[i] == strings)
            return;
    }
    SF_PUSH(parser->replaced, parser->replaced_count, strings);
    clear_strings(strings);
}

static sf_status parse_flag(struct parser *parser, const char *word, struct sf_error *err)
{
    const char *value;
    struct slot slot = split_word(parser, word, &value, err);
    if (!slot.flag)
        return SF_EINVAL;
    if (!value)
        value = take_value(parser, slot.flag);
    if (!value)
        return sf_fail(err, SF_EINVAL, "--%s needs a value", slot.flag->name);
    if (slot.flag->type == SF_FLAG_STRINGS)
        replace_once(parser, slot.field);
    return set_slot(slot, value, err);
}

sf_status sf_flags_parse(const struct sf_flag_group *groups, int argc, char **argv,
                         struct sf_arguments *arguments, struct sf_error *err)
{
    *arguments = (struct sf_arguments){0};
    struct parser parser = {.groups = groups, .next = argv + (argc > 0), .end = argv + argc};
    sf_status status = SF_OK;
    bool flags_ended = false;
    while (status == SF_OK && !arguments->help && parser.next < parser.end) {
        const char *word = *parser.next++;
        if (flags_ended || word[0] != '-' || !word[1])
            SF_PUSH(arguments->positional.items, arguments->positional.count, word);
        else if (sf_same(word, "--"))
            flags_ended = true;
        else if (sf_same(word, "--help") || sf_same(word, "-h"))
            arguments->help = true;
        else
            status = parse_flag(&parser, word, err);
    }
    free(parser.replaced);
    if (status != SF_OK)
        clear_strings(&arguments->positional);
    return status;
}
