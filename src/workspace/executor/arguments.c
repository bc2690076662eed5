#include "workspace/executor/arguments.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

static const struct option {
    const char *name;
    enum sf_argument_kind kind;
    bool takes_value;
} OPTIONS[] = {
    {"-var", SF_ARGUMENT_VARIABLE, true},      {"-var-file", SF_ARGUMENT_VARIABLE, true},
    {"-target", SF_ARGUMENT_PLANNING, true},   {"-target-file", SF_ARGUMENT_PLANNING, true},
    {"-exclude", SF_ARGUMENT_PLANNING, true},  {"-exclude-file", SF_ARGUMENT_PLANNING, true},
    {"-replace", SF_ARGUMENT_PLANNING, true},  {"-refresh", SF_ARGUMENT_PLANNING},
    {"-refresh-only", SF_ARGUMENT_PLANNING},   {"-destroy", SF_ARGUMENT_PLANNING},
    {"-auto-approve", SF_ARGUMENT_APPLYING},   {"-suppress-forget-errors", SF_ARGUMENT_APPLYING},
    {"-parallelism", SF_ARGUMENT_OTHER, true}, {"-lock-timeout", SF_ARGUMENT_OTHER, true},
    {"-state", SF_ARGUMENT_STATE, true},       {"-state-out", SF_ARGUMENT_STATE, true},
    {"-backup", SF_ARGUMENT_STATE, true},      {"-out", SF_ARGUMENT_STATE, true},
};

static bool is_option(const char *word, const char *name)
{
    return sf_has_prefix(word, name) && strchr("=", word[strlen(name)]);
}

static const struct option *find(const char *word)
{
    for (size_t i = 0; i < SF_COUNT_OF(OPTIONS); i++)
        if (is_option(word, OPTIONS[i].name))
            return &OPTIONS[i];
    return NULL;
}

struct sf_strings sf_arguments_of(struct sf_arena *arena, struct sf_strings given, int kinds)
{
    struct sf_strings chosen = {sf_arena_alloc(arena, given.count, sizeof(char *))};
    for (size_t i = 0; i < given.count; i++) {
        const char *word = given.items[i] + sf_has_prefix(given.items[i], "--");
        const struct option *option = find(word);
        if (option && option->takes_value && !strchr(word, '=') && i + 1 < given.count)
            word = sf_arena_format(arena, "%s=%s", word, given.items[++i]);
        if (kinds & (int)(option ? option->kind : SF_ARGUMENT_OTHER))
            chosen.items[chosen.count++] = word;
    }
    return chosen;
}

bool sf_arguments_have(struct sf_arena *arena, struct sf_strings given, const char *option)
{
    struct sf_strings words = sf_arguments_of(arena, given, ~0);
    for (size_t i = 0; i < words.count; i++)
        if (is_option(words.items[i], option) &&
            !sf_same(words.items[i] + strlen(option), "=false"))
            return true;
    return false;
}

bool sf_arguments_change_plan(struct sf_arena *arena, struct sf_strings plan,
                              struct sf_strings apply)
{
    plan = sf_arguments_of(arena, plan, SF_ARGUMENT_VARIABLE | SF_ARGUMENT_PLANNING);
    apply = sf_arguments_of(arena, apply, SF_ARGUMENT_VARIABLE | SF_ARGUMENT_PLANNING);
    for (size_t i = 0; i < apply.count; i++) {
        size_t match = 0;
        while (match < plan.count && !sf_same(plan.items[match], apply.items[i]))
            match++;
        if (match == plan.count)
            return true;
    }
    return false;
}
