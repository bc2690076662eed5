/* What a hook is told: a parent, and the cached objects that it owns or refers to. */
#ifndef SF_HOOK_REQUEST_H
#define SF_HOOK_REQUEST_H

#include "hook/related.h"

/* Lives as long as the reconcile and the arena. */
struct sf_hook_request {
    struct sf_hook_question question;
    sf_objects *children; /* one list for each of question.kinds */
    sf_objects *strayed;  /* likewise: children that have left the parent's selector */
};

/* Finds the parent's children, and first adopts any orphans that its selector matches. */
sf_status sf_hook_request_gather(sf_reconcile *rc, const struct sf_hook_spec *spec,
                                 const sf_object *parent, struct sf_arena *arena,
                                 struct sf_hook_request *request, struct sf_error *err);

/* Appends the request to the sync or the finalize hook. */
void sf_buf_add_hook_request(struct sf_buf *json, const struct sf_hook_request *request,
                             const sf_object *parent, const struct sf_related *related);
void sf_buf_add_customize_request(struct sf_buf *json, const struct sf_hook_spec *spec,
                                  const sf_object *parent);

/* Whether a child of the parent is this controller's. Decorators share a parent with others. */
bool sf_hook_claims(const struct sf_hook_spec *spec, const sf_object *child);

#endif
