/* An intrusive min-heap. Equal keys come out in the order in which they were set. Pure. */
#ifndef SF_BASE_HEAP_H
#define SF_BASE_HEAP_H

#include <shardfleet/common.h>

/* Embed it in the thing to order. Zeroed, it is in no heap. */
struct sf_heap_node {
    int64_t key;
    uint64_t turn;
    size_t place; /* its index plus one */
};

struct sf_heap {
    struct sf_heap_node **nodes;
    size_t count;
    size_t capacity;
    uint64_t turns;
};

/* Adds the node, or moves it if its key is new. */
void sf_heap_set(struct sf_heap *heap, struct sf_heap_node *node, int64_t key);
/* Does nothing if the node is in no heap. */
void sf_heap_remove(struct sf_heap *heap, struct sf_heap_node *node);
/* The node with the least key, or NULL. */
struct sf_heap_node *sf_heap_first(const struct sf_heap *heap);
void sf_heap_free(struct sf_heap *heap);

#endif
