/* The rebalancer's work in hand. A planned move judges one object (verdict.h) and carries out the
 * verdict, when schedule.h gives it its turn. None is retried for long: what fails is forgotten,
 * and found again by whoever asked. For the main loop only. */
#ifndef SF_WEBHOOK_MOVE_QUEUE_H
#define SF_WEBHOOK_MOVE_QUEUE_H

#include "shard/ring/verdict.h"
#include "webhook/handoff_watch.h"
#include "webhook/held_leases.h"

struct sf_load_wish;
struct sf_move_queue;

/* Who asked for a move. If two did, it belongs to the earlier of these. */
enum sf_finder {
    SF_FOUND_BY_WATCH,
    SF_FOUND_AS_STRAY,
    SF_FOUND_BY_SWEEP,
    SF_FOUND_BY_BALANCER,
    SF_FINDERS,
};

/* All of it outlives the queue. */
struct sf_move_queue_options {
    const struct sf_rebalancer_options *rebalancer;
    struct sf_held_leases *held_leases;
    /* sf_move_queue_is_busy() may have changed. */
    void (*progressed)(void *user);
    /* Something that this finder asked for was left undone, and must be looked for again. */
    void (*left_undone)(void *user, enum sf_finder finder);
    /* A sweep is needed at that time. */
    void (*wants_sweep)(void *user, int64_t due_ms);
    /* What sf_move_queue_add_for_load() took on is over, whether or not the object moved. */
    void (*load_move_ended)(void *user, const struct sf_resource *resource,
                            const sf_object *object);
    void *user;
};

struct sf_move_queue *sf_move_queue_new(const struct sf_move_queue_options *options);
void sf_move_queue_free(struct sf_move_queue *queue);

/* The resource of the object's controller owner, if that is in the ring; otherwise NULL. */
const struct sf_resource *sf_move_queue_owner_of(const struct sf_move_queue *queue,
                                                 const sf_object *object);
/* The verdict on a main resource, were these its marks, and also its owner's if it has one. Returns
 * false if its Namespace has not been seen yet. */
bool sf_move_queue_judge(const struct sf_move_queue *queue, const struct sf_resource *resource,
                         const sf_object *object, const struct sf_marks *marks,
                         struct sf_verdict *verdict);

/* Queues a move for an object of any of the ring's resources, unless it has one already. When too
 * many wait, the tenant with most loses its last, which counts as left undone. */
void sf_move_queue_add(struct sf_move_queue *queue, enum sf_finder finder,
                       const struct sf_resource *resource, const sf_object *object);
/* Queues a load move, which is made only if the verdict has nothing else for the object. Returns
 * false if it has a move already. */
bool sf_move_queue_add_for_load(struct sf_move_queue *queue, const struct sf_resource *resource,
                                const sf_object *object, const struct sf_load_wish *wish);
/* Queues one that also brings the children after an object that somebody else is moving. */
void sf_move_queue_gather(struct sf_move_queue *queue, const struct sf_resource *resource,
                          const sf_object *object);
/* Offers a later version to the object's move, if it has one. */
void sf_move_queue_refresh(struct sf_move_queue *queue, const sf_object *object);
/* Has the moves that wait for a Lease or a cache look again. */
void sf_move_queue_wake(struct sf_move_queue *queue);

/* True while the finder should wait before it looks again: until its moves have ended, except that
 * handoffs, which may take any time, are waited for only briefly. */
bool sf_move_queue_is_busy(const struct sf_move_queue *queue, enum sf_finder finder);
/* How many objects it has placed or failed over so far. */
uint64_t sf_move_queue_rescued(const struct sf_move_queue *queue);
/* Names a move that keeps failing, and its error; or NULL. Valid until control returns to the loop.
 */
const char *sf_move_queue_problem(const struct sf_move_queue *queue);
struct sf_handoff_watch *sf_move_queue_handoffs(const struct sf_move_queue *queue);

#endif
