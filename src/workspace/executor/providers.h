/* One copy of each provider, for all runs of a process. Safe on any thread.
 *
 * Terraform's plugin cache is not safe to share, and in either tool an init that is killed leaves a
 * half-unpacked provider that later ones trust. So each init has a cache of its own, which holds
 * links to the store, and what a successful one unpacked is moved into the store whole. */
#ifndef SF_WORKSPACE_PROVIDERS_H
#define SF_WORKSPACE_PROVIDERS_H

#include "base/flags.h"

struct sf_providers;

struct sf_providers *sf_providers_new(void);
void sf_providers_free(struct sf_providers *providers);

/* Fills an empty `cache` with links to all that `store` holds. */
void sf_providers_link(const char *store, const char *cache);
/* Moves what an init has unpacked from `cache` to `store`, and leaves links. Stores that name
 * the same `pool` share the disk for files that are equal; it may be NULL. */
void sf_providers_publish(const char *store, const char *cache, const char *pool);

/* Inits that would fetch the same thing for the first time take turns, or each would unpack its
 * own copy. Returns false while another has the turn for one of `downloads`. `taker` is any address
 * that stands for the init. */
bool sf_providers_take_turn(struct sf_providers *providers, struct sf_strings downloads,
                            const void *taker);
void sf_providers_end_turn(struct sf_providers *providers, const void *taker, bool has_fetched);

#endif
