/* Telling people what a manifest knows: conditions, `status.held`, and the messages of a Workspace
 * that cannot run. */
#ifndef SF_WORKSPACE_NOTICES_H
#define SF_WORKSPACE_NOTICES_H

#include "workspace/failure.h"
#include "workspace/state/store.h"

/* That entry of a status's conditions, or a missing value. */
sf_value sf_condition_in(sf_value status, const char *type);
sf_value sf_condition_of(const sf_object *workspace, const char *type);
void sf_drop_condition(sf_reconcile *rc, const char *type);

/* Sets or drops `status.held` and the condition RunCutOff. */
void sf_notice_runs(sf_reconcile *rc, const struct sf_manifest *manifest);
/* Records the Event for a run that has just been given up. */
void sf_notice_given_up(sf_reconcile *rc, const struct sf_run_record *run);
/* Sets or drops the condition StateConflict. */
sf_status sf_notice_states_aside(const struct sf_secrets *secrets, struct sf_failure *failure);

/* `obstacle` says why a state that is kept aside is not stored in its place, or is NULL. */
sf_status sf_refuse_as_held(const struct sf_run_record *run, const char *workspace,
                            const char *obstacle, struct sf_failure *failure);
sf_status sf_refuse_as_set_aside(const struct sf_manifest *manifest, struct sf_failure *failure);

#endif
