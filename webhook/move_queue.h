/* The rebalancer's work in hand. A planned move judges one object (verdict.h) and carries out the
 * verdict. Planned moves wait in lanes, start at the configured pace, and are never retried for
 * long: what fails is forgotten, and found again by whoever asked. For the main loop only. */
#ifndef SF_WEBHOOK_MOVE_QUEUE_H
#define SF_WEBHOOK_MOVE_QUEUE_H

#include "shard/ring/verdict.h"
#include "webhook/held_leases.h"

struct sf_move_queue;

/* In order of priority. */
enum sf_finder {
    SF_FOUND_BY_WATCH, /* seen on a watch just now; not paced */
    SF_FOUND_AS_STRAY,
    SF_FOUND_BY_SWEEP,
    SF_FINDERS,
};

/* All of it outlives the planned moves. */
struct sf_move_queue_options {
    const struct sf_rebalancer_options *rebalancer;
    struct sf_held_leases *held_leases;
    /* A planned move has ended. */
    void (*progressed)(void *user);
    /* Something of that lane was left undone, and must be looked for again. */
    void (*left_undone)(void *user, enum sf_finder lane);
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

/* Queues a planned move for an object of any of the ring's resources, unless it has one already. */
void sf_move_queue_add(struct sf_move_queue *queue, enum sf_finder lane,
                       const struct sf_resource *resource, const sf_object *object);
/* Queues one that also brings the children after an object that somebody else is moving. */
void sf_move_queue_gather(struct sf_move_queue *queue, const struct sf_resource *resource,
                          const sf_object *object);
/* Offers a later version to the object's planned move, if it has one. */
void sf_move_queue_refresh(struct sf_move_queue *queue, const sf_object *object);

/* How many of a lane are queued or running. */
size_t sf_move_queue_backlog(const struct sf_move_queue *queue, enum sf_finder lane);
/* True if that lane could use another page of objects. */
bool sf_move_queue_have_room(const struct sf_move_queue *queue, enum sf_finder lane);

#endif
