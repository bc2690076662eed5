/* Where the API server is and who we are to it. */
#ifndef SF_KUBE_KUBECONFIG_H
#define SF_KUBE_KUBECONFIG_H

#include "base/error.h"

#define SF_SERVICE_ACCOUNT_DIRECTORY "/var/run/secrets/kubernetes.io/serviceaccount"
/* Names the directory of a pod's service account, if that is mounted somewhere else. */
#define SF_SERVICE_ACCOUNT_VARIABLE "SHARDFLEET_SERVICE_ACCOUNT_DIR"

/* Clients on several threads may share one. It outlives them. */
struct sf_cluster;

/* From `path`, else $KUBECONFIG, else the pod's service account, else ~/.kube/config. `path` and
 * `context` may be NULL. */
sf_status sf_cluster_load(const char *path, const char *context, struct sf_cluster **cluster,
                          struct sf_error *err);
/* The same for the current context of `text`, as if it had been read from `path`. */
sf_status sf_cluster_parse(const char *path, const char *text, size_t size,
                           struct sf_cluster **cluster, struct sf_error *err);
/* Accepts NULL. */
void sf_cluster_free(struct sf_cluster *cluster);

/* Acts as that user, in those groups, in place of whom the kubeconfig says to act as. */
sf_status sf_cluster_impersonate(struct sf_cluster *cluster, const char *user,
                                 const char *const *groups, size_t group_count,
                                 struct sf_error *err);

/* The context's or the pod's namespace, or "default". */
const char *sf_cluster_namespace(const struct sf_cluster *cluster);

#endif
