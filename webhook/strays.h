/* Finds the objects that no running shard has, sees to them, counts those that remain, and deletes
 * the Leases that nothing needs any more. For the main loop only. */
#ifndef SF_WEBHOOK_STRAYS_H
#define SF_WEBHOOK_STRAYS_H

#include "webhook/move_queue.h"
#include "webhook/pool/retirement.h"

struct sf_strays;

/* What the finders of work (rebalancer.c) have in common. It outlives them. */
struct sf_finder_options {
    struct sf_kube *kube;
    struct sf_view *view;
    struct sf_held_leases *held_leases;
    struct sf_move_queue *queue;
    void (*counted)(void *user); /* its count has changed */
    void *user;
};

struct sf_strays *sf_strays_new(const struct sf_finder_options *options);
void sf_strays_free(struct sf_strays *strays);

/* The ring or `only_shards` have changed, or are known for the first time. */
void sf_strays_rewatch(struct sf_strays *strays, bool only_shards);
/* Has it look at them all now; or later, because something was left undone. */
void sf_strays_look(struct sf_strays *strays);
void sf_strays_retry(struct sf_strays *strays);
void sf_strays_namespace_seen(struct sf_strays *strays);
/* Call when a planned move has ended. */
void sf_strays_resume(struct sf_strays *strays);

/* The objects that have no live shard; -1 until they have been counted. */
int64_t sf_strays_count(const struct sf_strays *strays);
/* Why the last search failed, or NULL. Valid until control returns to the loop. */
const char *sf_strays_error(const struct sf_strays *strays);
/* What the last search that was whole found on shards past the pool's size. */
const struct sf_remnants *sf_strays_remnants(const struct sf_strays *strays);

#endif
