/* One Workspace for each state in a module's own backend.
 *
 * A Workspace claims its state with a label, whose value is a digest of where the state is. Before
 * its first use of that place it labels itself and THEN lists the others with that label, so of two
 * that arrive together at least one sees the other. Two places can look alike from their settings,
 * so a rival whose state has another lineage is none. */
#ifndef SF_WORKSPACE_CLAIM_H
#define SF_WORKSPACE_CLAIM_H

#include "workspace/state/binding.h"

#define SF_CLAIM_LABEL "shardfleet.io/state-claim"

/* Fails if another Workspace uses the state that was found. `has_neighbours` becomes true if others
 * have the label, and their states were taken for different ones. */
sf_status sf_claim_state(sf_reconcile *rc, const sf_object *workspace,
                         const struct sf_workspace_spec *spec, const struct sf_history *history,
                         const struct sf_binding *found, bool *has_neighbours,
                         struct sf_failure *failure);

#endif
