/* The `http` state backend of one run, served on loopback from a thread of its own.
 *
 * It offers no locking: only the holder of the shard's Lease runs a Workspace, and each save has a
 * precondition. So there is no lock to go stale. */
#ifndef SF_WORKSPACE_BACKEND_H
#define SF_WORKSPACE_BACKEND_H

#include "workspace/state.h"

struct sf_backend;

sf_status sf_backend_start(struct sf_state *state, struct sf_backend **started,
                           struct sf_error *err);
/* Accepts NULL. */
void sf_backend_stop(struct sf_backend *backend);

/* The run's password, and the HCL that points the tool here. */
const char *sf_backend_token(const struct sf_backend *backend);
void sf_backend_configuration(const struct sf_backend *backend, struct sf_buf *out);

/* Between these two the backend's thread uses the state and its sf_reconcile, and the caller must
 * not. Reclaiming waits for a save that is under way. Both accept NULL. */
void sf_backend_lend(struct sf_backend *backend);
void sf_backend_reclaim(struct sf_backend *backend);

/* The newest state file if saving it failed; otherwise empty. The caller may replace it. */
struct sf_buf *sf_backend_unsaved(struct sf_backend *backend);

#endif
