/* A replica's part in a ring: it follows the ring, names its tenants, gates its objects and hands
 * them over. For the main loop only. */
#ifndef SF_SHARD_REPLICA_MEMBER_H
#define SF_SHARD_REPLICA_MEMBER_H

#include "controller/partition.h"
#include "kube/selector.h"

struct sf_budget;
struct sf_member;

/* What the replica must run the manager with. Lent for the callback. */
struct sf_seat {
    const char *lease_namespace;
    const char *lease_name;
    sf_value lease_labels;
    sf_value lease_annotations;
    struct sf_partition partition;
};

/* Everything here outlives the member. */
struct sf_member_options {
    sf_manager *manager;
    struct sf_kube *kube;
    struct sf_budget *budget; /* is told how many shards are live */
    const char *ring;
    const struct sf_selector *selector;
    bool dedicated;
    const char *const *namespaces;
    size_t namespace_count;

    /* Called once, when the ring has been read. The manager starts inside this callback. */
    void (*joined)(void *user, const struct sf_seat *seat);
    /* A mistake that only a person can mend, before or after joining. The replica exits. */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

struct sf_member *sf_member_start(const struct sf_member_options *options);
/* Call once the loop has stopped, before the manager is freed. Accepts NULL. */
void sf_member_free(struct sf_member *member);

#endif
