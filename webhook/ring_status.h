/* Writes a ring's status, when it changes and until the write lands. For the main loop only. */
#ifndef SF_WEBHOOK_RING_STATUS_H
#define SF_WEBHOOK_RING_STATUS_H

#include "kube/client.h"
#include "shard/ring/placement.h"

struct sf_ring_status;

struct sf_ring_report {
    const struct sf_roster *roster; /* NULL for a ring that is not served */
    int64_t strays;                 /* -1 until they have been counted */
    /* If set, the condition Ready is False with this reason and message. */
    const char *reason;
    const char *message;
};

struct sf_ring_status *sf_ring_status_new(struct sf_kube *kube);
/* Accepts NULL. */
void sf_ring_status_free(struct sf_ring_status *status);

/* `ring` is the latest version of the ShardRing. Nothing is borrowed past the call. */
void sf_ring_status_report(struct sf_ring_status *status, const sf_object *ring,
                           const struct sf_ring_report *report);

#endif
