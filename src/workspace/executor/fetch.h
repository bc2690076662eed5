/* Getting modules that are not in the spec. */
#ifndef SF_WORKSPACE_FETCH_H
#define SF_WORKSPACE_FETCH_H

#include "workspace/executor/tool.h"

/* Fetches a Remote module, and makes its entrypoint the executor's directory. */
sf_status sf_fetch_module(struct sf_executor *executor);
/* True if fetching a git address again would give what `checkout` holds. */
bool sf_checkout_is_current(struct sf_executor *executor, const char *source, const char *checkout);

#endif
