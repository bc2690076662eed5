/* A cache's objects, by the strings that each has in some field. One thread changes an index, and
 * any may read it. */
#ifndef SF_CONTROLLER_INDEX_H
#define SF_CONTROLLER_INDEX_H

#include "kube/change.h"

#include <shardfleet/object.h>

struct sf_index;

/* The string, or the array of strings, under which an object is found. */
typedef sf_value sf_indexer(const sf_object *object, const char *path);

/* `path` outlives the index. sf_get() is an indexer. */
struct sf_index *sf_index_new(sf_indexer *indexer, const char *path);
void sf_index_free(struct sf_index *index);
/* Nothing may be reading it. */
void sf_index_clear(struct sf_index *index);
void sf_index_update(struct sf_index *index, const struct sf_change *change);

/* Appends new references to an SF_PUSH array: to the objects under `value`, or with NULL to all. */
void sf_index_collect(struct sf_index *index, const char *value, const sf_object ***items,
                      size_t *count);

#endif
