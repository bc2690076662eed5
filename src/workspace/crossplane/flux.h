/* A module whose source is Flux: the archive that its source-controller has made. */
#ifndef SF_WORKSPACE_CROSSPLANE_FLUX_H
#define SF_WORKSPACE_CROSSPLANE_FLUX_H

#include "workspace/failure.h"
#include "workspace/spec.h"

#define SF_FLUX_GROUP "source.toolkit.fluxcd.io"

/* Reads KIND::NAMESPACE/NAME. The result has no resource if the text is anything else. */
struct sf_key_ref sf_flux_source(struct sf_arena *arena, const char *module);
/* Finds the archive's address, and has the Workspace reconciled when the source changes. */
sf_status sf_flux_address(sf_reconcile *rc, struct sf_arena *arena, const char *module,
                          const char **address, struct sf_failure *failure);

#endif
