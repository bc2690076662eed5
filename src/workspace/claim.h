/* One Workspace for each state.
 *
 * A Workspace's status says where its state is and which lineage that has, and so is its claim.
 * Before it first uses a state it writes that claim and THEN lists the others, so of two that
 * arrive together at least one sees the other.
 *
 * A rival is one with the same lineage, however it spells the place. Until there is a state, it is
 * one with the same place. Two places can look alike from their settings, so a neighbour there
 * whose state has another lineage is no rival. */
#ifndef SF_WORKSPACE_CLAIM_H
#define SF_WORKSPACE_CLAIM_H

#include "workspace/state/binding.h"

/* Fails if another Workspace uses the state that was found, and otherwise shows it in the status.
 * `has_neighbours` becomes true if others' states were taken for different ones. */
sf_status sf_claim_state(sf_reconcile *rc, const sf_object *workspace,
                         const struct sf_workspace_spec *spec, const struct sf_history *history,
                         const struct sf_binding *found, bool *has_neighbours,
                         struct sf_failure *failure);

/* Sets the members of status.atProvider that say where the state is. */
void sf_show_binding(sf_reconcile *rc, const struct sf_binding *binding);

#endif
