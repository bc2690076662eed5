/* Sums up what the rebalancer's parts know as a ring's three conditions. For the main loop only. */
#ifndef SF_WEBHOOK_RING_HEALTH_H
#define SF_WEBHOOK_RING_HEALTH_H

#include "webhook/admission_probe.h"
#include "webhook/ring_status.h"
#include "webhook/sweep.h"

struct sf_health_sources {
    const struct sf_rebalancer_options *options;
    const struct sf_admission_probe *probe;
    const struct sf_move_queue *queue;
    const struct sf_strays *strays;
    const struct sf_sweep *sweep;
};

/* The report belongs to `arena`, and borrows from the sources. */
struct sf_ring_report sf_ring_health(const struct sf_health_sources *sources,
                                     struct sf_arena *arena);

#endif
