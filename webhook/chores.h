/* The rebalancer's work in hand. A chore judges one object (verdict.h) and carries out the
 * verdict. Chores wait in lanes, start at the configured pace, and are never retried for long:
 * what fails is forgotten, and found again by whoever asked. For the main loop only. */
#ifndef SF_WEBHOOK_CHORES_H
#define SF_WEBHOOK_CHORES_H

#include "shard/ring/verdict.h"
#include "webhook/custody.h"

struct sf_chores;

/* In order of priority. */
enum sf_chore_lane {
    SF_CHORE_FRESH, /* seen on a watch just now; not paced */
    SF_CHORE_STRAY,
    SF_CHORE_SWEEP,
    SF_CHORE_LANES,
};

/* All of it outlives the chores. */
struct sf_chores_options {
    const struct sf_rebalancer_options *rebalancer;
    struct sf_custody *custody;
    /* A chore has ended. */
    void (*progressed)(void *user);
    /* Something of that lane was left undone, and must be looked for again. */
    void (*left_undone)(void *user, enum sf_chore_lane lane);
    void *user;
};

struct sf_chores *sf_chores_new(const struct sf_chores_options *options);
void sf_chores_free(struct sf_chores *chores);

/* The resource of the object's controller owner, if that is in the ring; otherwise NULL. */
const struct sf_resource *sf_chores_owner_of(const struct sf_chores *chores,
                                             const sf_object *object);
/* The verdict on a main resource, were these its marks, and also its owner's if it has one. Returns
 * false if its Namespace has not been seen yet. */
bool sf_chores_judge(const struct sf_chores *chores, const struct sf_resource *resource,
                     const sf_object *object, const struct sf_marks *marks,
                     struct sf_verdict *verdict);

/* Queues a chore for an object of any of the ring's resources, unless it has one already. */
void sf_chores_add(struct sf_chores *chores, enum sf_chore_lane lane,
                   const struct sf_resource *resource, const sf_object *object);
/* Queues one that also brings the children after an object that somebody else is moving. */
void sf_chores_gather(struct sf_chores *chores, const struct sf_resource *resource,
                      const sf_object *object);
/* Offers a later version to the object's chore, if it has one. */
void sf_chores_refresh(struct sf_chores *chores, const sf_object *object);

/* How many of a lane are queued or running. */
size_t sf_chores_backlog(const struct sf_chores *chores, enum sf_chore_lane lane);
/* True if that lane could use another page of objects. */
bool sf_chores_have_room(const struct sf_chores *chores, enum sf_chore_lane lane);

#endif
