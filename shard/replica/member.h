/* A replica's part in a ring: it follows the ring, and finds its seat there.
 * For the main loop only. */
#ifndef SF_SHARD_REPLICA_MEMBER_H
#define SF_SHARD_REPLICA_MEMBER_H

#include "shard/owner/gatekeeper.h"

struct sf_budget;
struct sf_member;

/* What the replica must run with. All but the territory is lent for the callback. */
struct sf_seat {
    const char *lease_namespace;
    const char *lease_name;
    sf_value lease_labels;
    sf_value lease_annotations;
    struct sf_territory territory;
};

/* Everything here outlives the member. */
struct sf_member_options {
    struct sf_kube *kube;
    struct sf_budget *budget; /* is told how many shards are live */
    const char *ring;
    const struct sf_selector *selector;
    bool dedicated;
    const char *const *namespaces;
    size_t namespace_count;

    /* Called once, when the ring has been read.  */
    void (*joined)(void *user, const struct sf_seat *seat);
    /* A mistake that only a person can mend, before or after joining. The replica exits. */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

struct sf_member *sf_member_start(const struct sf_member_options *options);
/* Call once the loop has stopped, after its territory's last use. Accepts NULL. */
void sf_member_free(struct sf_member *member);

#endif
