/* An arena for one test. */
#ifndef UNIT_WORKSPACE_SCOPE_H
#define UNIT_WORKSPACE_SCOPE_H

#include "base/arena.h"
#include "support/e2e.h"

#include <string.h>

static inline void clear_test_arena(void *arena)
{
    sf_arena_clear(arena);
}

static inline struct sf_arena *test_arena(void)
{
    struct sf_arena *arena = test_alloc(sizeof *arena);
    test_defer(clear_test_arena, arena);
    return arena;
}

static inline sf_value parsed(const char *text)
{
    return sf_parse(text, strlen(text));
}

#endif
