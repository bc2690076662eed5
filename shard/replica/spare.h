/* Which of a pool's shards a replica should go for, and when it should be a spare again. Pure;
 * pool_member.c does the I/O.
 *
 *            a shard has no leader, or soon will not              it wins the Lease
 *   SPARE ---------------------------------------------> STANDBY <-----------------> LEADER
 *     ^                                                     |       it loses it         |
 *     +------ another has the shard, or it is retired ------+---------------------------+
 *
 * None of this bears on safety. In a shard's seat the replica is an ordinary one, which needs the
 * Lease, and it leaves by an ordinary stop. Spares do not know of each other: each ranks the shards
 * in an order of its own, so that most of those that start together pick different ones. */
#ifndef SF_SHARD_REPLICA_SPARE_H
#define SF_SHARD_REPLICA_SPARE_H

#include "kube/lease.h"
#include "shard/owner/term.h"
#include "shard/ring/membership.h"

enum {
    SF_NO_SHARD = -1
};

struct sf_spare_facts {
    const struct sf_roster *roster;
    const struct sf_membership *membership;
    struct sf_term_standing standing; /* in the present seat */
};

enum sf_spare_action {
    SF_SPARE_WAIT,    /* until the roster changes, or `wake_ms` */
    SF_SPARE_CONTEND, /* for the Lease of `shard` */
    SF_SPARE_LEAVE,   /* end the term and its work, and then call sf_spare_choose() */
};

/* Plain data. Read its fields, but do not write them. */
struct sf_spare {
    const char *identity;
    const struct sf_shard *self; /* its flags */
    int64_t retry_period_ms;

    int64_t shard; /* its index in the pool, or SF_NO_SHARD */
    bool is_able;  /* its caches have been current, and none has failed since */
    bool is_wary;  /* a shard's caches have failed, so it fills the next one's before it contends */
    int64_t wake_ms;
};

/* It borrows `identity`, which is its holderIdentity, and `self`. */
struct sf_spare sf_spare_new(const char *identity, const struct sf_shard *self,
                             const struct sf_lease_timing *timing);
enum sf_spare_action sf_spare_step(struct sf_spare *spare, const struct sf_spare_facts *facts,
                                   int64_t now_ms);
/* Sets `shard` to the seat that it should take next. It does not read the standing. */
void sf_spare_choose(struct sf_spare *spare, const struct sf_spare_facts *facts, int64_t now_ms);

/* What has been seen of the Lease of the pool's shard with that index, or NULL. */
const struct sf_lease_observer *sf_spare_lease(const struct sf_spare_facts *facts, int64_t shard);

#endif
