/* A kind of object, as the API server's URLs name it. */
#ifndef SF_KUBE_RESOURCE_H
#define SF_KUBE_RESOURCE_H

#include "base/arena.h"

#include <stdbool.h>

struct sf_resource {
    const char *api_version; /* "v1", "apps/v1" */
    const char *group;       /* "", "apps" */
    const char *plural;      /* "deployments" */
    const char *kind;        /* "Deployment" */
    bool namespaced;
    bool has_status;                /* serves the status subresource */
    const char *const *other_names; /* its singular and short names, ending with NULL; or NULL */
};

/* As kubectl takes it: any of its names or its kind, in any case, and then perhaps its group or
 * its version and group, as in "deploy.v1.apps". */
bool sf_resource_is_called(const struct sf_resource *resource, const char *typed);

/* "deployments.apps", or "pods" in the core group. */
char *sf_resource_name(struct sf_arena *arena, const char *group, const char *plural);

/* Built-in resources, which need no discovery. */
extern const struct sf_resource sf_leases;
extern const struct sf_resource sf_events;
extern const struct sf_resource sf_namespaces;
extern const struct sf_resource sf_pods;
extern const struct sf_resource sf_secrets;

#endif
