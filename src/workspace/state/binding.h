/* Which state a Workspace may use: the name that it has in a backend, and whether what is found
 * there is its own. Pure. */
#ifndef SF_WORKSPACE_BINDING_H
#define SF_WORKSPACE_BINDING_H

#include "workspace/failure.h"
#include "workspace/spec.h"
#include "workspace/state/manifest.h"

#define SF_DEFAULT_WORKSPACE "default"

/* What is known from earlier runs. */
struct sf_history {
    struct sf_binding binding;
    bool applied;
    const char *rolled_back_with;
};

/* The manifest knows best, but it can be lost or restored from a backup with the state. So the
 * Workspace's status has a second record. */
struct sf_history sf_history_of(const struct sf_manifest *manifest,
                                const struct sf_binding *in_status);
/* True if the Workspace has had a state, or may have. */
bool sf_history_has_run(const struct sf_history *history);

/* The backend that the configuration declares. */
struct sf_backend {
    const char *type;
    const char *place;
    bool is_shared; /* the ProviderConfig declares it, or gives its settings */
};

/* Chooses the tool's workspace. The result has no lineage or serial yet. */
struct sf_binding sf_binding_choose(struct sf_arena *arena, const struct sf_history *history,
                                    const struct sf_workspace_spec *spec,
                                    const struct sf_provider_config *config,
                                    const struct sf_backend *backend);
/* Fills in the lineage and the serial from a state file, which may be missing. A backend makes an
 * empty state for whoever looks, so that counts as none unless it is known. */
void sf_binding_identify(struct sf_arena *arena, struct sf_binding *found,
                         const struct sf_history *history, sf_value state);
bool sf_binding_has_moved(const struct sf_binding *before, const struct sf_binding *after);
/* For messages, as in "workspace team-a.network of the s3 backend". */
const char *sf_binding_describe(struct sf_arena *arena, const struct sf_binding *binding,
                                const struct sf_workspace_spec *spec);

/* Refuses a state that is missing, another or older. If it is accepted although something has
 * changed, `notice` says what; otherwise that is NULL. Updates the history's `rolled_back_with`. */
sf_status sf_binding_check(struct sf_arena *arena, struct sf_history *history,
                           const struct sf_binding *found, const struct sf_workspace_spec *spec,
                           const char **notice, struct sf_failure *failure);

/* Fails for a Workspace that was restored without its state's Secret. Ask before that Secret is
 * made, since an empty one would be in the way of the real one. */
sf_status sf_binding_check_restored(const struct sf_workspace_spec *spec, bool has_secret,
                                    struct sf_failure *failure);

/* The value of the forget-state annotation that such a state needs in the same place, or NULL. */
const char *sf_binding_consent(struct sf_arena *arena, const struct sf_history *history,
                               const struct sf_binding *found);

/* How many resource instances a state file manages. */
size_t sf_state_resource_count(sf_value state);

/* Fails if the Workspace would start from nothing in a backend of its own, while `stored`, the
 * state in its Secret, has resources that no run has seen. */
sf_status sf_binding_check_pushed(struct sf_arena *arena, const struct sf_history *history,
                                  const struct sf_binding *found,
                                  const struct sf_workspace_spec *spec, const struct sf_buf *stored,
                                  struct sf_failure *failure);

#endif
