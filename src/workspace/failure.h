/* Why a step of a run failed: the reason for the Synced condition, and its message. */
#ifndef SF_WORKSPACE_FAILURE_H
#define SF_WORKSPACE_FAILURE_H

#include "base/error.h"

#include <shardfleet/reconcile.h>

struct sf_failure {
    const char *reason;
    struct sf_error err;
};

/* Fails a step with SF_EINVAL. The arguments may include failure->err.message. */
sf_status sf_refuse(struct sf_failure *failure, const char *reason, const char *format, ...)
    SF_PRINTF(3);
/* Gives a reason to the error in failure->err, unless `status` is SF_OK. Returns `status`. */
sf_status sf_blame(struct sf_failure *failure, const char *reason, sf_status status);
/* Copies the cause of a failed API call into `err`, and returns `status`. */
sf_status sf_api_outcome(sf_reconcile *rc, sf_status status, struct sf_error *err);

#endif
