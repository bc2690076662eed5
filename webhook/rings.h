/* The ShardRings that this process serves: a view of each on every replica, and a rebalancer for
 * each on the leader. For the main loop only. */
#ifndef SF_WEBHOOK_RINGS_H
#define SF_WEBHOOK_RINGS_H

#include "base/flags.h"
#include "webhook/rebalancer.h"

struct sf_rings;

/* All of it outlives the rings. */
struct sf_rings_options {
    struct sf_strings only;                  /* the rings to serve; none means all */
    struct sf_rebalancer_options rebalancer; /* without its view */

    /* A ring began or ceased to be served, or was edited. Also once they have been listed. */
    void (*changed)(void *user);
    /* Some view knows more than it did. */
    void (*learnt)(void *user);
    /* The list or watch failed, and will be tried again. */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

struct sf_rings *sf_rings_start(const struct sf_rings_options *options);
/* Accepts NULL. */
void sf_rings_free(struct sf_rings *rings);

void sf_rings_set_leading(struct sf_rings *rings, bool leading);

/* The worst among their rebalancers. */
enum sf_sight sf_rings_sight(const struct sf_rings *rings);
bool sf_rings_has_synced(const struct sf_rings *rings);
/* True if a ring of this name is this process's to serve, whether or not it exists. */
bool sf_rings_covers(const struct sf_rings *rings, const char *name);

/* True if the ring is served, and also if it cannot be read: its shards may still be working. */
bool sf_rings_needs_guarding(const struct sf_rings *rings, const char *name);

/* These two are valid until control returns to the loop. After an edit that cannot be read, a ring
 * is served as it was before. One that is refused or being deleted is not served. */
struct sf_view *sf_rings_view(const struct sf_rings *rings, const char *name);
/* NULL past the last. */
const struct sf_ring *sf_rings_served(const struct sf_rings *rings, size_t index);

#endif
