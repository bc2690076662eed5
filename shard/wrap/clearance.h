/* What the command needs before it may run, beyond its shard's Lease: a ring that is served, the
 * Leases of its own election, and children that all have their label. For the main loop only. */
#ifndef SF_SHARD_WRAP_CLEARANCE_H
#define SF_SHARD_WRAP_CLEARANCE_H

#include "shard/owner/gatekeeper.h"
#include "shard/wrap/holdings.h"
#include "shard/wrap/wrap_flags.h"

struct sf_clearance;

/* What it points to outlives the clearance. */
struct sf_clearance_options {
    struct sf_kube *kube;
    const struct sf_wrap_settings *settings;
    struct sf_territory territory;
    const struct sf_holdings *holdings;
    void (*changed)(void *user);
    /* A mistake that only a person can mend. */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

struct sf_clearance *sf_clearance_new(const struct sf_clearance_options *options);
void sf_clearance_free(struct sf_clearance *clearance);

/* Call it often. It is sought while the shard leads. `has_handoffs`: some are being made. */
void sf_clearance_seek(struct sf_clearance *clearance, bool leading, bool has_handoffs);
void sf_clearance_command_ended(struct sf_clearance *clearance);

/* NULL if the command may run. `has_rival` gets whether an unsharded installation is at work. */
const char *sf_clearance_why_not(const struct sf_clearance *clearance, bool *has_rival);
/* Whether the fleet holds the command's Leases this instant. */
bool sf_clearance_in_term(const struct sf_clearance *clearance);
/* Whether the running command has let a Lease of its own expire, as a frozen one does. */
bool sf_clearance_has_lapsed(const struct sf_clearance *clearance);
/* When an unsharded installation could take one, or SF_NEVER. */
int64_t sf_clearance_expiry_ms(const struct sf_clearance *clearance);

#endif
