/* Fills the manager's partition for a shard of a ring: it names tenants, gates objects and hands
 * them over, as handoff.h decides. For the main loop only. */
#ifndef SF_SHARD_OWNER_GATEKEEPER_H
#define SF_SHARD_OWNER_GATEKEEPER_H

#include "shard/replica/member.h"
#include "shard/ring/view.h"

struct sf_gatekeeper;

/* All three outlive it. */
struct sf_gatekeeper *sf_gatekeeper_new(const struct sf_member_options *options,
                                        struct sf_view *view, const struct sf_shard *self);
/* Accepts NULL. */
void sf_gatekeeper_free(struct sf_gatekeeper *keeper);

struct sf_partition sf_gatekeeper_partition(struct sf_gatekeeper *keeper);

#endif
