/* Allocation that aborts when memory runs out, so that callers have no error path for it.
 * Everything returned here is released with free(). */
#ifndef SF_BASE_ALLOC_H
#define SF_BASE_ALLOC_H

#include <shardfleet/common.h>
#include <stdarg.h>
#include <stdlib.h>

#define SF_NONNULL_RESULT __attribute__((returns_nonnull))
#define SF_NEW(type) ((type *)sf_calloc(1, sizeof(type)))
#define SF_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SF_CONTAINER_OF(pointer, type, member)                                                     \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* For what a library has allocated: aborts if that is NULL, and otherwise returns it. */
void *sf_allocated(void *block) SF_NONNULL_RESULT;
void *sf_malloc(size_t size) SF_NONNULL_RESULT;
void *sf_calloc(size_t count, size_t size) SF_NONNULL_RESULT;
void *sf_realloc(void *block, size_t count, size_t size) SF_NONNULL_RESULT;

/* NULL gives NULL. */
char *sf_strdup(const char *text);
/* Copies exactly `size` bytes and adds a NUL. */
char *sf_strndup(const char *bytes, size_t size) SF_NONNULL_RESULT;
char *sf_format(const char *format, ...) SF_PRINTF(1) SF_NONNULL_RESULT;
char *sf_vformat(const char *format, va_list args) SF_NONNULL_RESULT;

/* A zeroed struct whose last member, a flexible array of char, holds a copy of `text`. */
#define SF_NEW_NAMED(type, member, text)                                                           \
    ((type *)sf_calloc_named(sizeof(type), offsetof(type, member), (text)))
void *sf_calloc_named(size_t size, size_t offset, const char *text) SF_NONNULL_RESULT;

/* Appends to a heap array that only ever grew this way: SF_PUSH(list.items, list.count, item). */
#define SF_PUSH(items, count, ...)                                                                 \
    ((items) = sf_make_room((void *)(items), (count), sizeof(__typeof__(*(items)))),               \
     (items)[(count)] = (__VA_ARGS__), (void)(count)++)
void *sf_make_room(void *items, size_t count, size_t item_size) SF_NONNULL_RESULT;

/* Returns free pages to the system. glibc keeps all that lie below anything still in use. It walks
 * the heap, so call it only after much has been freed. */
void sf_trim_heap(void);

#endif
