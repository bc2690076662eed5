/* The Lease of the command's own leader election. For the main loop only.
 *
 * The command is given a Lease of its shard's in place of that one (proxy/proxy.h). The original
 * then belongs to the fleet: a leader waits until an unsharded installation has let go of it, and
 * runs the command only while it keeps that installation out. All the shards hold it together,
 * under one identity, and each counts its own term from its own last renewal. None releases it,
 * as it cannot know that it is the last. */
#ifndef SF_SHARD_WRAP_CONTROLLER_LEASE_H
#define SF_SHARD_WRAP_CONTROLLER_LEASE_H

#include "kube/client.h"
#include "kube/lease.h"
#include "shard/wrap/proxy/proxy.h"

struct sf_controller_lease;

/* What it points to outlives it. */
struct sf_controller_lease_options {
    struct sf_kube *kube;
    struct sf_lease_alias name;
    const char *identity; /* the fleet's */
    struct sf_lease_timing timing;
    void (*changed)(void *user);
    /* A mistake that only a person can mend. */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

/* It does nothing until it is wanted. */
struct sf_controller_lease *
sf_controller_lease_new(const struct sf_controller_lease_options *options);
void sf_controller_lease_free(struct sf_controller_lease *lease);

void sf_controller_lease_want(struct sf_controller_lease *lease, bool wanted);
/* The command has ended. Its next run is not to wait for this one's Lease to expire. */
void sf_controller_lease_vacate(struct sf_controller_lease *lease);

bool sf_controller_lease_in_term(const struct sf_controller_lease *lease);
/* Whether this run of the command took the shard's Lease, and then let it expire. */
bool sf_controller_lease_has_lapsed(const struct sf_controller_lease *lease);
/* The earliest sf_now_ms() at which an unsharded installation could take it. */
int64_t sf_controller_lease_expiry_ms(const struct sf_controller_lease *lease);
/* NULL if the command may start. `has_rival` gets whether somebody else is at work meanwhile. */
const char *sf_controller_lease_why_unready(const struct sf_controller_lease *lease,
                                            bool *has_rival);

#endif
