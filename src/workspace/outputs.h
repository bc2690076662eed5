/* Publishing a module's outputs: in the status, and in the connection Secret. */
#ifndef SF_WORKSPACE_OUTPUTS_H
#define SF_WORKSPACE_OUTPUTS_H

#include "workspace/inputs.h"

/* `outputs` is that member of a state file. One that quotes what `redactor` knows is withheld. */
sf_status sf_outputs_publish(sf_reconcile *rc, const sf_object *workspace,
                             const struct sf_workspace_spec *spec,
                             const struct sf_redactor *redactor, sf_value outputs,
                             struct sf_failure *failure);

#endif
