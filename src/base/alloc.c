#include "base/alloc.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>

void *sf_allocated(void *block)
{
    if (!block) {
        fputs("shardfleet: out of memory; raise the memory limit or add shards\n", stderr);
        abort();
    }
    return block;
}

void *sf_malloc(size_t size)
{
    return sf_allocated(malloc(size ? size : 1));
}

void *sf_calloc(size_t count, size_t size)
{
    return sf_allocated(calloc(count ? count : 1, size ? size : 1));
}

void *sf_realloc(void *block, size_t count, size_t size)
{
    return sf_allocated(reallocarray(block, count ? count : 1, size ? size : 1));
}

char *sf_strdup(const char *text)
{
    return text ? sf_strndup(text, strlen(text)) : NULL;
}

char *sf_strndup(const char *bytes, size_t size)
{
    char *copy = sf_malloc(size + 1);
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *sf_vformat(const char *format, va_list args)
{
    char *text = NULL;
    return sf_allocated(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *sf_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = sf_vformat(format, args);
    va_end(args);
    return text;
}

void *sf_calloc_named(size_t size, size_t offset, const char *text)
{
    size_t text_size = strlen(text) + 1;
    char *block = sf_calloc(1, size + text_size);
    memcpy(block + offset, text, text_size);
    return block;
}

void *sf_make_room(void *items, size_t count, size_t item_size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    bool full = (count & (count - 1)) == 0;
    return full ? sf_realloc(items, count ? count * 2 : 1, item_size) : items;
}

void sf_trim_heap(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
