#include "base/heap.h"

#include "base/alloc.h"

static bool precedes(const struct sf_heap_node *a, const struct sf_heap_node *b)
{
    return a->key != b->key ? a->key < b->key : a->turn < b->turn;
}

static void put(struct sf_heap *heap, struct sf_heap_node *node, size_t index)
{
    heap->nodes[index] = node;
    node->place = index + 1;
}

/* Puts `node` into the hole at `index`, moving the hole up or down until it fits. */
static void settle(struct sf_heap *heap, struct sf_heap_node *node, size_t index)
{
    for (; index > 0 && precedes(node, heap->nodes[(index - 1) / 2]); index = (index - 1) / 2)
        put(heap, heap->nodes[(index - 1) / 2], index);
    for (size_t child; (child = 2 * index + 1) < heap->count; index = child) {
        if (child + 1 < heap->count && precedes(heap->nodes[child + 1], heap->nodes[child]))
            child++;
        if (!precedes(heap->nodes[child], node))
            break;
        put(heap, heap->nodes[child], index);
    }
    put(heap, node, index);
}

void sf_heap_set(struct sf_heap *heap, struct sf_heap_node *node, int64_t key)
{
    if (node->place && node->key == key)
        return;
    if (!node->place) {
        if (heap->count == heap->capacity) {
            heap->capacity = heap->capacity * 2 + 8;
            heap->nodes = sf_realloc(heap->nodes, heap->capacity, sizeof(struct sf_heap_node *));
        }
        node->place = ++heap->count;
    }
    node->key = key;
    node->turn = heap->turns++;
    settle(heap, node, node->place - 1);
}

void sf_heap_remove(struct sf_heap *heap, struct sf_heap_node *node)
{
    if (!node->place)
        return;
    struct sf_heap_node *last = heap->nodes[--heap->count];
    if (last != node)
        settle(heap, last, node->place - 1);
    node->place = 0;
}

struct sf_heap_node *sf_heap_first(const struct sf_heap *heap)
{
    return heap->count ? heap->nodes[0] : NULL;
}

void sf_heap_free(struct sf_heap *heap)
{
    free(heap->nodes);
    *heap = (struct sf_heap){0};
}
