/* Calling one hook. Safe on any number of workers at once. */
#ifndef SF_HOOK_CALLER_H
#define SF_HOOK_CALLER_H

#include "base/buf.h"
#include "base/error.h"
#include "hook/spec.h"

struct sf_hook_caller;

/* `target` must outlive the caller. */
struct sf_hook_caller *sf_hook_caller_new(const struct sf_hook_target *target);
void sf_hook_caller_free(struct sf_hook_caller *caller);

struct sf_hook_output {
    struct sf_buf body;
    int64_t retry_after_ms; /* set with SF_ETHROTTLED */
};

/* Blocks until the hook answers, its timeout passes or the reconcile is cancelled. The message of
 * a failure never holds the URL, which may hold a password. */
sf_status sf_hook_call(struct sf_hook_caller *caller, sf_reconcile *rc,
                       const struct sf_buf *request, struct sf_hook_output *output,
                       struct sf_error *err);

#endif
