/* Hash tables: uthash, hashing with xxHash. Include this rather than <uthash.h>. */
#ifndef SF_BASE_HASH_H
#define SF_BASE_HASH_H

#include "base/alloc.h"

#include <xxhash.h>

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits((key), (size)))
#define uthash_malloc(size) sf_malloc(size)

#include <uthash.h>
#include <utlist.h>

/* clang's analyzer does not know that a list's first entry is its head. Following these macros, it
 * spends minutes on paths that cannot happen and reports them, so it is shown calls instead. */
#ifdef __clang_analyzer__
void *sf_analyzer_new_head(void *head, void *entry);
#undef HASH_ADD_KEYPTR_BYHASHVALUE
#undef HASH_DELETE
#undef DL_DELETE
#define HASH_ADD_KEYPTR_BYHASHVALUE(hh, head, key, size, hash, entry)                              \
    ((void)(hash), (head) = sf_analyzer_new_head((head), (entry)))
#define HASH_DELETE(hh, head, entry) ((head) = sf_analyzer_new_head((head), (entry)))
#define DL_DELETE(head, entry) ((head) = sf_analyzer_new_head((head), (entry)))
#endif

/* Empties a table whose handles are called `hh`, passing each entry to `release`. */
#define SF_HASH_FREE_ALL(head, release)                                                            \
    do {                                                                                           \
        __typeof__(head) sf_entry = (head);                                                        \
        HASH_CLEAR(hh, head);                                                                      \
        for (__typeof__(head) sf_after; sf_entry; sf_entry = sf_after) {                           \
            sf_after = sf_entry->hh.next;                                                          \
            release(sf_entry);                                                                     \
        }                                                                                          \
    } while (0)

#endif
