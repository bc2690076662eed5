/* The ring of a wrapped controller, and the rights that its shards and the webhook need for it.
 * Pure. */
#ifndef SF_CLI_INJECT_RING_H
#define SF_CLI_INJECT_RING_H

#include "cli/roles.h"
#include "shard/wrap/wrap_flags.h"

/* Sets the ring's resources, from texts such as "sites.example.com=configmaps,deployments.apps",
 * and then the members of `spec`, which is YAML or NULL. The arena owns `parsed`. */
sf_status sf_inject_ring(struct sf_arena *arena, struct sf_strings resources, const char *spec,
                         sf_doc *ring, const struct sf_ring **parsed, struct sf_error *err);

/* Each appends roles and bindings to `objects`. */
void sf_inject_shard_roles(const struct sf_ring *ring, const struct sf_wrap_settings *wrap,
                           struct sf_account account, sf_doc *objects);
void sf_inject_webhook_roles(const struct sf_ring *ring, struct sf_account account,
                             sf_doc *objects);

#endif
