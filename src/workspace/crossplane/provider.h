/* Whether Crossplane's own provider is running. It knows nothing of shards, and works on every
 * Workspace of its kinds, so while it runs no shard works on any. Safe on any thread. */
#ifndef SF_WORKSPACE_CROSSPLANE_PROVIDER_H
#define SF_WORKSPACE_CROSSPLANE_PROVIDER_H

#include "workspace/api.h"
#include "workspace/failure.h"

#define SF_PROVIDER_RUNNING "ProviderRunning"

enum {
    SF_PROVIDER_LOOK_MS = 5000
};

struct sf_provider_lookout;

/* NULL for an API that has no provider. Without `namespace_name` it looks everywhere. */
struct sf_provider_lookout *sf_provider_lookout_new(const struct sf_workspace_api *api,
                                                    const char *namespace_name);
/* These accept NULL. */
void sf_provider_lookout_free(struct sf_provider_lookout *lookout);
/* Fails with the reason SF_PROVIDER_RUNNING if it is, or if that cannot be ruled out. An answer
 * that is younger than `max_age_ms` is used again. */
sf_status sf_provider_rule_out(struct sf_provider_lookout *lookout, sf_reconcile *rc,
                               int64_t max_age_ms, struct sf_failure *failure);

#endif
