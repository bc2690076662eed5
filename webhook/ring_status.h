/* Writes a ring's status, when it changes and until the write lands. For the main loop only. */
#ifndef SF_WEBHOOK_RING_STATUS_H
#define SF_WEBHOOK_RING_STATUS_H

#include "kube/client.h"
#include "shard/ring/placement.h"

/* Reasons that others read. */
#define SF_RING_STARTING "Starting"
#define SF_RING_HANDOFF_OVERDUE "HandoffOverdue"

struct sf_ring_status;

/* One with no reason is left out. */
struct sf_condition {
    enum {
        SF_IS_FALSE,
        SF_IS_TRUE,
        SF_IS_UNKNOWN,
        SF_IS_PENDING, /* True if that is what the last rebalancer found; otherwise Unknown */
    } truth;
    const char *reason;
    const char *message;
};

struct sf_ring_report {
    const struct sf_roster *roster; /* NULL for a ring that is not served */
    int64_t strays;                 /* -1 until they have been counted */
    struct sf_condition ready;
    struct sf_condition assigned;
    struct sf_condition degraded;
    struct sf_condition scaled;
    sf_value pool; /* status.pool; missing leaves it as it is, for as long as the spec has one */
};

struct sf_ring_status *sf_ring_status_new(struct sf_kube *kube);
/* Accepts NULL. */
void sf_ring_status_free(struct sf_ring_status *status);

/* `ring` is the latest version of the ShardRing. Nothing is borrowed past the call. */
void sf_ring_status_report(struct sf_ring_status *status, const sf_object *ring,
                           const struct sf_ring_report *report);

/* A request that changes only the condition Ready. It borrows from `ring` and `arena`. */
struct sf_kube_request sf_ring_readiness_request(const sf_object *ring,
                                                 const struct sf_condition *ready,
                                                 struct sf_arena *arena);

#endif
