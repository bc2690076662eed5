#include "base/arena.h"

#include "base/alloc.h"

struct sf_arena_item {
    void *thing;
    void (*release)(void *);
};

void *sf_arena_keep(struct sf_arena *arena, void *thing, void (*release)(void *))
{
    if (thing)
        SF_PUSH(arena->items, arena->count, (struct sf_arena_item){thing, release});
    return thing;
}

void *sf_arena_alloc(struct sf_arena *arena, size_t count, size_t size)
{
    return sf_arena_keep(arena, sf_calloc(count, size), free);
}

char *sf_arena_strdup(struct sf_arena *arena, const char *text)
{
    return sf_arena_keep(arena, sf_strdup(text), free);
}

char *sf_arena_format(struct sf_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = sf_vformat(format, args);
    va_end(args);
    return sf_arena_keep(arena, text, free);
}

void sf_arena_release(struct sf_arena *arena, const void *thing)
{
    for (size_t i = arena->count; i-- > 0;) {
        struct sf_arena_item *item = &arena->items[i];
        if (item->thing == thing) {
            item->release(item->thing);
            *item = (struct sf_arena_item){NULL, free};
            return;
        }
    }
}

void sf_arena_clear(struct sf_arena *arena)
{
    for (size_t i = arena->count; i-- > 0;)
        arena->items[i].release(arena->items[i].thing);
    free(arena->items);
    *arena = (struct sf_arena){0};
}
