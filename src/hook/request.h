/* What a hook is told: a parent, and the cached objects that it owns or refers to. */
#ifndef SF_HOOK_REQUEST_H
#define SF_HOOK_REQUEST_H

#include "hook/reply.h"

/* Lives as long as the reconcile and the arena. */
struct sf_hook_request {
    struct sf_hook_question question;
    sf_objects *children; /* one list for each of question.kinds */
    struct sf_buf json;   /* for the caller to free */
};

/* Fails only if a resource cannot be described. */
sf_status sf_hook_request_build(sf_reconcile *rc, const struct sf_hook_spec *spec,
                                const sf_object *parent, bool finalizing, struct sf_arena *arena,
                                struct sf_hook_request *request, struct sf_error *err);

/* Whether a child of the parent is this controller's. Decorators share a parent with others. */
bool sf_hook_claims(const struct sf_hook_spec *spec, const sf_object *child);

#endif
