/* Writing RBAC for `kubectl apply`. Pure. */
#ifndef SF_CLI_ROLES_H
#define SF_CLI_ROLES_H

#include "base/json.h"

#define SF_READ "\"get\",\"list\",\"watch\""

/* The rights of one account. Start from zero, and clear the arena at the end. */
struct sf_roles {
    struct sf_arena arena;
    sf_doc *rules; /* an object of lists, by namespace; "" is the whole cluster */
};

struct sf_grant {
    const char *group;
    const char *resource;
    const char *verbs;          /* JSON strings, separated by commas */
    const char *namespace_name; /* NULL: everywhere */
    const char *name;           /* NULL: every object */
};

struct sf_account {
    const char *namespace_name;
    const char *name;
};

void sf_roles_allow(struct sf_roles *roles, struct sf_grant grant);
/* Appends to `objects` a role of that name and its binding, for each namespace with a grant. */
void sf_roles_add(struct sf_roles *roles, const char *name, struct sf_account account,
                  sf_doc *objects);

/* A new object, owned by the arena. `namespace_name` may be NULL. */
sf_doc *sf_manifest_of(const char *api_version, const char *kind, const char *namespace_name,
                       const char *name, struct sf_arena *arena);
/* Appends the item to an array, unless that has an equal one. */
void sf_append_once(sf_doc *list, sf_value item);

#endif
