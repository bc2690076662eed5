/* Things that are released together. A zeroed arena is ready to use. */
#ifndef SF_BASE_ARENA_H
#define SF_BASE_ARENA_H

#include <shardfleet/common.h>

struct sf_arena {
    struct sf_arena_item *items;
    size_t count;
};

/* Takes over `thing`, which may be NULL, and returns it. */
void *sf_arena_keep(struct sf_arena *arena, void *thing, void (*release)(void *));
/* Zeroed memory. */
void *sf_arena_alloc(struct sf_arena *arena, size_t count, size_t size);
/* NULL gives NULL. */
char *sf_arena_strdup(struct sf_arena *arena, const char *text);
char *sf_arena_format(struct sf_arena *arena, const char *format, ...) SF_PRINTF(2);
/* Releases one thing early, if the arena holds it. */
void sf_arena_release(struct sf_arena *arena, const void *thing);
/* Releases everything, newest first. The arena can be used again. */
void sf_arena_clear(struct sf_arena *arena);

#endif
