/* A grant is a RoleBinding that gives shards their rights in a tenant's namespace. */
#ifndef SF_CLI_CHART_GRANT_H
#define SF_CLI_CHART_GRANT_H

#define SF_GRANT_API_VERSION "rbac.authorization.k8s.io/v1"
#define SF_GRANT_RESOURCE "rolebindings"
#define SF_GRANT_LABEL "shardfleet.io/grant" /* its value is the ring's name */
#define SF_GRANT_FINALIZER "shardfleet.io/grant"
/* A label selector for the objects that its shards work on. */
#define SF_GRANT_USERS_ANNOTATION "shardfleet.io/used-by"

#endif
