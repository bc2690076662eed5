/* Keeps a pool's workload at a number of replicas, through its scale subresource, and has it lose
 * spares rather than leaders. For the main loop only. */
#ifndef SF_WEBHOOK_POOL_WORKLOAD_H
#define SF_WEBHOOK_POOL_WORKLOAD_H

#include "kube/client.h"
#include "shard/ring/pool.h"

struct sf_workload;

struct sf_workload_options {
    struct sf_kube *kube;
    const char *ring;              /* copied, for the log */
    struct sf_scale_target target; /* copied */
    /* True if that pod leads a shard that the pool needs. */
    bool (*is_leader)(void *user, const char *pod);
    /* Its state may be different. This must not free the workload. */
    void (*changed)(void *user);
    void *user;
};

struct sf_workload_state {
    bool is_known;         /* it has been read, and the next three are as they last were */
    int64_t asked;         /* its spec.replicas */
    int64_t replicas;      /* its status.replicas */
    char *selector;        /* of its pods; may be NULL */
    struct sf_error error; /* while its code is set, why it cannot be kept */
};

struct sf_workload *sf_workload_new(const struct sf_workload_options *options);
/* Accepts NULL. */
void sf_workload_free(struct sf_workload *workload);

bool sf_workload_is(const struct sf_workload *workload, const struct sf_scale_target *target);
/* Nothing is read or written before the first call. */
void sf_workload_keep_at(struct sf_workload *workload, int64_t replicas);
/* Valid until control returns to the loop. */
const struct sf_workload_state *sf_workload_state(const struct sf_workload *workload);

#endif
