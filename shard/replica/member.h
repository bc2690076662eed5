/* A replica's part in a ring: it follows the ring, and finds its seat there.
 * For the main loop only. */
#ifndef SF_SHARD_REPLICA_MEMBER_H
#define SF_SHARD_REPLICA_MEMBER_H

#include "shard/owner/gatekeeper.h"
#include "shard/replica/replica_flags.h"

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

/* One that lasts as long as `arena`. */
struct sf_seat sf_seat_copy(const struct sf_seat *seat, struct sf_arena *arena);

/* Everything here outlives the member. */
struct sf_member_options {
    struct sf_kube *kube;
    struct sf_budget *budget; /* is told how many shards are live */
    const char *ring;
    const struct sf_selector *selector;
    bool dedicated;
    bool wrapped;
    const char *const *namespaces;
    size_t namespace_count;

    /* Called once, when the ring has been read.  */
    void (*joined)(void *user, const struct sf_seat *seat);
    /* A mistake that only a person can mend, before or after joining. The replica exits. */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

/* What the flags say of them. The caller adds the callbacks. */
struct sf_member_options sf_member_options_of(const struct sf_replica_settings *settings,
                                              struct sf_kube *kube, struct sf_budget *budget);

struct sf_member *sf_member_start(const struct sf_member_options *options);
/* Call once the loop has stopped, after its territory's last use. Accepts NULL. */
void sf_member_free(struct sf_member *member);

#endif
