/* One child as a reconciler wants it, ready to be compared and sent. For the worker. */
#ifndef SF_CONTROLLER_CHILD_H
#define SF_CONTROLLER_CHILD_H

#include "controller/run.h"

/* It lives as long as the run. */
struct sf_child {
    const struct sf_watch *watch;
    const char *namespace_name;
    const char *name;
    sf_value given;  /* the reconciler's document */
    sf_value wanted; /* with its owner, without stamps, shard labels or what the server sets */
    sf_value fields; /* the field set of `wanted` */
    const char *hash;
};

sf_status sf_child_prepare(sf_reconcile *rc, sf_doc *document, struct sf_child *child);
/* Reduces any document of the child's kind to what `wanted` would have of it. */
sf_value sf_child_essence(sf_reconcile *rc, const struct sf_child *child, sf_value document);

void sf_child_stamp(const sf_reconcile *rc, const struct sf_child *child, sf_doc *body);
/* Sets or removes each label that the shard's selector mentions, as `model` has it. */
void sf_child_set_shard_labels(const sf_reconcile *rc, sf_doc *body, const sf_object *model);
/* Makes the reconciled object the controller, beside those of `others` that name somebody else. */
void sf_child_set_owners(sf_reconcile *rc, sf_doc *body, sf_value others);

/* The watch by which the controller owns that resource. NULL, with an error, if it does not. */
const struct sf_watch *sf_owned_watch(sf_reconcile *rc, const char *api_version,
                                      const char *resource);
/* True if the reconciled object is this one's controller. */
bool sf_is_controlled(const sf_reconcile *rc, const sf_object *object);

#endif
