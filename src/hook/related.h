/* The objects that a parent does not own but its hook needs: those that it refers to through
 * `watches`, and those that the customize hook asks for. */
#ifndef SF_HOOK_RELATED_H
#define SF_HOOK_RELATED_H

#include "hook/customize.h"
#include "hook/reply.h"

/* The objects of one resource, each once, by namespace and name. */
struct sf_related_group {
    struct sf_hook_kind kind;
    const sf_object **items;
    size_t count;
};

struct sf_related {
    struct sf_related_group *groups;
    size_t count;
};

/* Fills a zeroed `related`, which the caller frees even if this fails. A change to what it finds
 * calls the hook again. */
sf_status sf_related_find(sf_reconcile *rc, const struct sf_hook_resources *watches,
                          const struct sf_related_rules *rules, const sf_object *parent,
                          struct sf_related *related, struct sf_error *err);
void sf_related_free(struct sf_related *related);

#endif
