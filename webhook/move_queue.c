#include "webhook/move_queue.h"

#include "base/hash.h"
#include "base/loop.h"
#include "kube/bucket.h"
#include "shard/owner/relabel.h"
#include "webhook/planned_move.h"

#include <stdio.h>

enum {
    MAX_CALLS = 16,
    MAX_RUNNING = 256, /* of one lane; most wait for a read of children, which they share */
    MAX_FRESH = 1024,  /* the rest of a larger burst is found by a scan, at the usual pace */
    BURST_MS = 100,    /* so that a timer which fires late does not slow the pace */
};

struct entry {
    struct sf_planned_move move;
    char uid[SF_UID_CAPACITY];
    enum sf_finder lane;
    bool running;
    bool outdated; /* there was news while it ran */
    UT_hash_handle hh;
    struct entry *prev, *next;
};

struct lane {
    struct entry *queue;
    size_t backlog;
    size_t running;
};

struct sf_move_queue {
    struct sf_move_queue_options options;
    struct sf_move_context context;
    struct entry *by_uid;
    struct lane lanes[SF_FINDERS];
    struct sf_bucket pace;
    struct sf_timer pump;
};

static struct sf_move_queue *queue_of(struct sf_move_context *context)
{
    return SF_CONTAINER_OF(context, struct sf_move_queue, context);
}

/* Running */

static void free_entry(struct sf_move_queue *queue, struct entry *entry)
{
    HASH_DEL(queue->by_uid, entry);
    sf_planned_move_clear(&entry->move);
    free(entry);
}

static void on_call_ended(struct sf_move_context *context)
{
    sf_timer_after(&queue_of(context)->pump, 0);
}

static void on_ended(struct sf_planned_move *move, enum sf_planned_move_end end)
{
    struct sf_move_queue *queue = queue_of(move->context);
    struct entry *entry = SF_CONTAINER_OF(move, struct entry, move);
    const struct sf_move_queue_options *options = &queue->options;
    if (end != SF_PLANNED_MOVE_DONE)
        options->left_undone(options->user,
                             end == SF_PLANNED_MOVE_UNDONE ? entry->lane : SF_FOUND_BY_SWEEP);
    if (end == SF_PLANNED_MOVE_UNDONE && move->gather) /* only a sweep looks for children */
        options->left_undone(options->user, SF_FOUND_BY_SWEEP);
    if (entry->outdated && end != SF_PLANNED_MOVE_UNDONE) {
        entry->outdated = false;
        sf_planned_move_run(move, true);
        return;
    }
    queue->lanes[entry->lane].running--;
    queue->lanes[entry->lane].backlog--;
    free_entry(queue, entry);
    sf_timer_after(&queue->pump, 0);
    options->progressed(options->user);
}

static void start(struct lane *lane)
{
    struct entry *entry = lane->queue;
    DL_DELETE(lane->queue, entry);
    lane->running++;
    entry->running = true;
    sf_planned_move_run(&entry->move, entry->move.gather);
}

/* Takes a turn from the pace if one is due. */
static bool take_turn(struct sf_move_queue *queue)
{
    if (queue->options.rebalancer->moves_per_second <= 0 ||
        sf_bucket_take(&queue->pace, sf_now_us()))
        return true;
    sf_timer_at(&queue->pump, sf_bucket_ready_ms(&queue->pace));
    return false;
}

static void pump(void *user)
{
    struct sf_move_queue *queue = user;
    for (int i = 0; i < SF_FINDERS; i++) {
        struct lane *lane = &queue->lanes[i];
        while (lane->queue && lane->running < MAX_RUNNING && queue->context.calls < MAX_CALLS &&
               (i == SF_FOUND_BY_WATCH || take_turn(queue)))
            start(lane);
    }
}

/* Queueing */

static struct entry *find_entry(const struct sf_move_queue *queue, const sf_object *object)
{
    struct entry *entry;
    HASH_FIND_STR(queue->by_uid, sf_uid(object), entry);
    return entry;
}

/* NULL if the lane is full. */
static struct entry *enqueue(struct sf_move_queue *queue, enum sf_finder lane,
                             const struct sf_resource *resource, const sf_object *object)
{
    if (lane == SF_FOUND_BY_WATCH && queue->lanes[lane].backlog >= MAX_FRESH)
        return NULL;
    struct entry *entry = SF_NEW(struct entry);
    entry->move = (struct sf_planned_move){&queue->context, resource, sf_object_ref(object)};
    entry->lane = lane;
    snprintf(entry->uid, sizeof entry->uid, "%s", sf_uid(object));
    HASH_ADD_STR(queue->by_uid, uid, entry);
    DL_APPEND(queue->lanes[lane].queue, entry);
    queue->lanes[lane].backlog++;
    sf_timer_after(&queue->pump, 0);
    return entry;
}

void sf_move_queue_add(struct sf_move_queue *queue, enum sf_finder lane,
                       const struct sf_resource *resource, const sf_object *object)
{
    struct entry *entry = find_entry(queue, object);
    if (entry) {
        bool later = sf_planned_move_refresh(&entry->move, object);
        entry->outdated = entry->outdated || (entry->running && later);
        if (entry->lane > lane) /* whoever asked cannot wait for it by its own lane's backlog */
            queue->options.left_undone(queue->options.user, lane);
    } else if (!enqueue(queue, lane, resource, object)) {
        queue->options.left_undone(queue->options.user, lane);
    }
}

void sf_move_queue_gather(struct sf_move_queue *queue, const struct sf_resource *resource,
                          const sf_object *object)
{
    struct entry *entry = find_entry(queue, object);
    if (!entry)
        entry = enqueue(queue, SF_FOUND_BY_WATCH, resource, object);
    if (!entry) {
        queue->options.left_undone(queue->options.user, SF_FOUND_BY_SWEEP);
        return;
    }
    entry->move.gather = true;
    entry->outdated = entry->running;
}

void sf_move_queue_refresh(struct sf_move_queue *queue, const sf_object *object)
{
    struct entry *entry = find_entry(queue, object);
    if (entry)
        sf_planned_move_refresh(&entry->move, object);
}

size_t sf_move_queue_backlog(const struct sf_move_queue *queue, enum sf_finder lane)
{
    return queue->lanes[lane].backlog;
}

bool sf_move_queue_have_room(const struct sf_move_queue *queue, enum sf_finder lane)
{
    return queue->lanes[lane].backlog - queue->lanes[lane].running < MAX_RUNNING / 2;
}

/* Judging ahead, which spares most objects a planned move */

const struct sf_resource *sf_move_queue_owner_of(const struct sf_move_queue *queue,
                                                 const sf_object *object)
{
    return sf_view_owner_resource(queue->options.rebalancer->view, sf_controller_owner(object));
}

bool sf_move_queue_judge(const struct sf_move_queue *queue, const struct sf_resource *resource,
                         const sf_object *object, const struct sf_marks *marks,
                         struct sf_verdict *verdict)
{
    const struct sf_view *view = queue->options.rebalancer->view;
    struct sf_subject subject;
    if (!sf_view_subject(view, resource, object, &subject))
        return false;
    *verdict = sf_judge(sf_view_roster(view), &subject, marks,
                        sf_move_queue_owner_of(queue, object) ? marks : NULL);
    return true;
}

/* Life */

static const struct sf_resource *owned(void *user, const struct sf_resource *main, size_t index)
{
    const struct sf_view *view = user;
    const struct sf_ring_resource *listed =
        sf_ring_main(sf_view_ring(view), main->group, main->plural);
    for (size_t i = 0; listed && i < listed->owns_count; i++) {
        const struct sf_resource *resource = sf_view_resource(view, &listed->owns[i]);
        if (resource && index-- == 0)
            return resource;
    }
    return NULL;
}

struct sf_move_queue *sf_move_queue_new(const struct sf_move_queue_options *options)
{
    const struct sf_rebalancer_options *rebalancer = options->rebalancer;
    struct sf_mover_options mover = {rebalancer->kube, rebalancer->view, owned, rebalancer->view};
    struct sf_move_queue *queue = SF_NEW(struct sf_move_queue);
    queue->options = *options;
    queue->context = (struct sf_move_context){
        .options = rebalancer,
        .held_leases = options->held_leases,
        .mover = sf_mover_new(&mover),
        .call_ended = on_call_ended,
        .ended = on_ended,
    };
    double rate = rebalancer->moves_per_second;
    if (rate > 0)
        queue->pace = sf_bucket_full(rate, rate * BURST_MS / 1000, sf_now_us());
    sf_timer_init(&queue->pump, sf_kube_loop(rebalancer->kube), pump, queue);
    return queue;
}

void sf_move_queue_free(struct sf_move_queue *queue)
{
    struct entry *entry, *next;
    HASH_ITER (hh, queue->by_uid, entry, next)
        free_entry(queue, entry);
    sf_mover_free(queue->context.mover);
    sf_timer_stop(&queue->pump);
    free(queue);
}
