/* What every part of a running controller is given. It outlives them all, and does not change once
 * any work has started. */
#ifndef SF_CONTROLLER_CONTEXT_H
#define SF_CONTROLLER_CONTEXT_H

#include "base/loop.h"
#include "kube/client.h"
#include "kube/work.h"

struct sf_context {
    struct sf_loop *loop;
    struct sf_kube *kube;
    const struct sf_selector *selector; /* the shard's */
    struct sf_sources *sources;
    struct sf_overseer overseer;
};

static inline bool sf_in_term(const struct sf_context *context)
{
    return context->overseer.in_term(context->overseer.user);
}

#endif
