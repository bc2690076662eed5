/* Hash tables: uthash, hashing with xxHash. Include this rather than <uthash.h>. */
#ifndef SF_BASE_HASH_H
#define SF_BASE_HASH_H

#include "base/alloc.h"

#include <xxhash.h>

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits((key), (size)))
#define uthash_malloc(size) sf_malloc(size)

#include <uthash.h>
#include <utlist.h>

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
