/* A replica's part in a ring: it follows the ring, and finds its seat there.
 * For the main loop only. */
#ifndef SF_SHARD_REPLICA_MEMBER_H
#define SF_SHARD_REPLICA_MEMBER_H

#include "shard/replica/replica_flags.h"
#include "shard/replica/seat.h"

struct sf_budget;
struct sf_member;

/* Everything here outlives the member. */
struct sf_member_options {
    struct sf_kube *kube;
    struct sf_budget *budget; /* is told how many shards are live */
    const struct sf_replica_settings *settings;
    bool wrapped;

    /* Called once. The seat lasts as long as the member, and in a pool is a spare's. */
    void (*joined)(void *user, const struct sf_seat *seat);
    /* A mistake that only a person can mend, before or after joining. The replica exits. */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

struct sf_member *sf_member_start(const struct sf_member_options *options);
/* Call once the loop has stopped, after its territory's last use. Accepts NULL. */
void sf_member_free(struct sf_member *member);

#endif
