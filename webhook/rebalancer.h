/* The rebalancer of one ring: it places strays, starts handoffs, fails shards over, cleans up their
 * Leases and writes the ring's status. For the main loop only.
 *
 * Run one while this process leads the webhook's replicas. Two at once waste work but do no harm,
 * as every write has a precondition. */
#ifndef SF_WEBHOOK_REBALANCER_H
#define SF_WEBHOOK_REBALANCER_H

#include "kube/elector.h"
#include "shard/ring/view.h"
#include "webhook/succession.h"

struct sf_rebalancer;

/* All of it outlives the rebalancer. */
struct sf_rebalancer_options {
    struct sf_kube *kube; /* with no budget: moves have a pace of their own */
    struct sf_view *view; /* with `placing`; it need not be ready, and edits to it are followed */
    struct sf_elections *elections;
    struct sf_lease_timing timing;
    double moves_per_second; /* 0: no limit */
    /* While its code is set, it says why the view is behind the ring. */
    const struct sf_error *rejected_edit;
    /* Likewise, why the registrations may be missing. */
    const struct sf_error *registration_error;
};

struct sf_rebalancer *sf_rebalancer_start(const struct sf_rebalancer_options *options);
enum sf_sight sf_rebalancer_sight(const struct sf_rebalancer *rebalancer);
/* Stops at once. A shard's Lease that it holds is left to expire. Accepts NULL. */
void sf_rebalancer_free(struct sf_rebalancer *rebalancer);

#endif
