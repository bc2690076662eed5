/* Making a parent's children what its hook asked for. */
#ifndef SF_HOOK_CHILDREN_H
#define SF_HOOK_CHILDREN_H

#include "hook/request.h"

/* Creates and updates first. It deletes, to prune or to recreate, only once all of that has
 * succeeded, so a reply that the API server refuses costs no child. SF_ECONFLICT means only that a
 * child changed meanwhile. */
sf_status sf_hook_sync_children(sf_reconcile *rc, const sf_object *parent,
                                const struct sf_hook_request *request, struct sf_hook_reply *reply,
                                struct sf_error *err);

#endif
