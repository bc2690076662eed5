/* The `kubernetes` backend finds out that it lacks a permission only when it needs it, and it needs
 * the last one after resources have been made. So they are all asked about first. */
#ifndef SF_WORKSPACE_PERMISSIONS_H
#define SF_WORKSPACE_PERMISSIONS_H

#include "workspace/failure.h"

/* For a backend that uses the shard's own identity in that namespace. */
sf_status sf_check_backend_permissions(sf_reconcile *rc, const char *namespace_name,
                                       struct sf_failure *failure);

#endif
