/* Time, chance and the queue of events. */
#include "base/alloc.h"
#include "sim.h"

#include <inttypes.h>
#include <stdio.h>

struct entry {
    int64_t due_ms;
    uint64_t order;
    struct event *event;
};

/* A binary heap. */
struct queue {
    struct entry *entries;
    size_t count, capacity;
    uint64_t added;
    struct event *spare; /* under the sanitizers, malloc would take most of the time */
};

/* SplitMix64. */
static uint64_t next_random(struct sim *sim)
{
    uint64_t z = sim->random += 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

int64_t between(struct sim *sim, int64_t least, int64_t most)
{
    return least + (int64_t)(next_random(sim) % (uint64_t)(most - least + 1));
}

bool chance(struct sim *sim, int percent)
{
    return between(sim, 1, 100) <= percent;
}

int64_t local_ms(const struct sim *sim, const struct process *process)
{
    return process->clock_offset_ms + sim->now_ms * process->clock_permille / 1000;
}

int64_t delay_until(const struct sim *sim, const struct process *process, int64_t local_due_ms)
{
    return sf_max(0, local_due_ms - local_ms(sim, process)) * 1000 / process->clock_permille + 2;
}

static bool precedes(struct entry a, struct entry b)
{
    return a.due_ms != b.due_ms ? a.due_ms < b.due_ms : a.order < b.order;
}

static void push(struct queue *queue, int64_t due_ms, struct event *event)
{
    if (queue->count == queue->capacity) {
        queue->capacity = 2 * queue->capacity + 64;
        queue->entries = sf_realloc(queue->entries, queue->capacity, sizeof *queue->entries);
    }
    struct entry entry = {due_ms, queue->added++, event};
    size_t at = queue->count++;
    for (; at && precedes(entry, queue->entries[(at - 1) / 2]); at = (at - 1) / 2)
        queue->entries[at] = queue->entries[(at - 1) / 2];
    queue->entries[at] = entry;
}

static struct entry pop(struct queue *queue)
{
    struct entry first = queue->entries[0];
    struct entry last = queue->entries[--queue->count];
    size_t at = 0;
    for (size_t child = 1; child < queue->count; at = child, child = 2 * at + 1) {
        child +=
            child + 1 < queue->count && precedes(queue->entries[child + 1], queue->entries[child]);
        if (precedes(last, queue->entries[child]))
            break;
        queue->entries[at] = queue->entries[child];
    }
    queue->entries[at] = last;
    return first;
}

void schedule(struct sim *sim, int64_t delay_ms, const struct event *event)
{
    if (!sim->queue)
        sim->queue = SF_NEW(struct queue);
    struct event *copy = sim->queue->spare;
    if (copy)
        sim->queue->spare = copy->next_spare;
    else
        copy = sf_malloc(sizeof *copy);
    *copy = *event;
    if (copy->process && !copy->incarnation)
        copy->incarnation = copy->process->incarnation;
    push(sim->queue, sim->now_ms + delay_ms, copy);
}

/* A pool's replica goes on watching the Leases from seat to seat. */
static bool still_concerns(const struct event *event, const struct process *process)
{
    if (event->stream == STREAM_LEASES && process->pooled.born)
        return process->incarnation && event->incarnation >= process->pooled.born;
    return process->incarnation == event->incarnation;
}

void run_world(struct sim *sim)
{
    while (sim->queue->count) {
        struct entry entry = pop(sim->queue);
        const struct process *process = entry.event->process;
        bool wanted = !sim->finished && (!process || still_concerns(entry.event, process));
        sim->now_ms = entry.due_ms;
        if (wanted && process && sim->now_ms < process->frozen_until_ms) {
            push(sim->queue, process->frozen_until_ms, entry.event);
            continue;
        }
        if (wanted)
            entry.event->run(sim, entry.event);
        entry.event->next_spare = sim->queue->spare;
        sim->queue->spare = entry.event;
    }
    for (struct event *event = sim->queue->spare, *next; event; event = next) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): no event is in the list twice. */
        next = event->next_spare;
        free(event);
    }
    free(sim->queue->entries);
    free(sim->queue);
}

void note(const struct sim *sim, const struct process *process, const char *format, ...)
{
    if (!sim->trace)
        return;
    printf("%6" PRId64 " ms  ", sim->now_ms);
    if (process && process->shard)
        printf("replica %d of %c: ", process->id, process->shard);
    else if (process)
        printf("webhook %d: ", process->id);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

void violate(struct sim *sim, const char *format, ...)
{
    if (sim->finished)
        return;
    sim->finished = true;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sim->outcome.violation, sizeof sim->outcome.violation, format, arguments);
    va_end(arguments);
    note(sim, NULL, "VIOLATION: %s", sim->outcome.violation);
}
