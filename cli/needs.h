/* What a cluster must have for a config's controllers to run as a fleet. Pure. */
#ifndef SF_CLI_NEEDS_H
#define SF_CLI_NEEDS_H

#include "cli/config.h"

struct sf_fleet_names {
    const char *name;           /* of the ring, the service account and its roles */
    const char *namespace_name; /* of the Leases and the service account */
};

/* Each appends objects to `objects`, an array. */
void sf_needs_add_ring(const struct sf_config *config, struct sf_fleet_names names,
                       sf_doc *objects);
/* `related` are the resources that customize hooks ask for, each as RESOURCE.GROUP. */
void sf_needs_add_rbac(const struct sf_config *config, struct sf_fleet_names names,
                       struct sf_strings related, sf_doc *objects);

#endif
