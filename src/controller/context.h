/* What every part of a running controller is given. It outlives them all, and does not change once
 * any work has started. */
#ifndef SF_CONTROLLER_CONTEXT_H
#define SF_CONTROLLER_CONTEXT_H

#include "base/flags.h"
#include "base/loop.h"
#include "kube/client.h"
#include "kube/work.h"

/* What answers a run in place of the loop, the client, the caches and the writer, in a test. Each
 * calls back before it returns. */
struct sf_stand_in {
    void (*discover)(void *user, const struct sf_discovery *discovery);
    /* With `each`, as sf_kube_list(). */
    void (*send)(void *user, const struct sf_kube_request *request,
                 void (*each)(void *user, const sf_object *item));
    sf_status (*flush)(void *user, sf_reconcile *rc);
    void *user;
};

struct sf_context {
    struct sf_loop *loop;
    struct sf_kube *kube;
    const struct sf_selector *selector; /* the shard's */
    struct sf_sources *sources;
    struct sf_overseer overseer;
    struct sf_strings namespaces;       /* to which caches are limited */
    const struct sf_stand_in *stand_in; /* NULL but in a test */
};

static inline bool sf_in_term(const struct sf_context *context)
{
    return context->overseer.in_term(context->overseer.user);
}

#endif
