/* A kind of object, as the API server's URLs name it. */
#ifndef SF_KUBE_RESOURCE_H
#define SF_KUBE_RESOURCE_H

#include <stdbool.h>

struct sf_resource {
    const char *api_version; /* "v1", "apps/v1" */
    const char *group;       /* "", "apps" */
    const char *plural;      /* "deployments" */
    const char *kind;        /* "Deployment" */
    bool namespaced;
    bool has_status; /* serves the status subresource */
};

/* Built-in resources, which need no discovery. */
extern const struct sf_resource sf_leases;
extern const struct sf_resource sf_events;
extern const struct sf_resource sf_namespaces;
extern const struct sf_resource sf_secrets;

#endif
