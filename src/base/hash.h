/* Hash tables: uthash, hashing with xxHash. Include this rather than <uthash.h>. */
#ifndef SF_BASE_HASH_H
#define SF_BASE_HASH_H

#include "base/alloc.h"

#include <xxhash.h>

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits((key), (size)))
#define uthash_malloc(size) sf_malloc(size)

#include <uthash.h>
#include <utlist.h>

#endif
