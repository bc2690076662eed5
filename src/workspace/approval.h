/* Which plans may be applied, and the id by which a person approves one. Pure. */
#ifndef SF_WORKSPACE_APPROVAL_H
#define SF_WORKSPACE_APPROVAL_H

#include "workspace/executor/progress.h"
#include "workspace/spec.h"

/* Reasons of the Synced condition while a plan is in status.plan. */
#define SF_AWAITING_APPROVAL "AwaitingApproval"
#define SF_DRIFTED "Drifted"

enum sf_plan_fate {
    SF_PLAN_APPLIED,
    SF_PLAN_NEEDS_APPROVAL,
    SF_PLAN_REPORTED, /* and never applied */
    SF_PLAN_NEEDLESS, /* it is a deletion's, and no resource is left to destroy */
};

/* Of a plan that has changes. */
enum sf_plan_fate sf_plan_fate(const struct sf_workspace_spec *spec, const struct sf_plan *plan);
/* `id` is NULL if it has not been worked out. */
bool sf_plan_may_be_applied(const struct sf_workspace_spec *spec, const struct sf_plan *plan,
                            const char *id);

/* An id is public and the changes are not, so `salt` is something that only readers of the state
 * know. With `last_applied`, the run that last succeeded or NULL, an approval counts once: the same
 * changes at a later time are another plan. */
const char *sf_plan_id(struct sf_arena *arena, const char *digest, const char *salt,
                       const char *last_applied);

/* As the tool marks it in a plan: "+" for create, and so on. */
const char *sf_action_sign(const char *action);

/* True for the reasons of Synced that a run gives when it leaves its plan in the status. */
bool sf_is_plan_waiting(const char *reason);

#endif
