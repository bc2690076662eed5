/* What parsed kubeconfig files say about one context. As in kubectl, the first file to define a
 * name wins, and a path is relative to the file that holds it. Only the entries in use are checked.
 */
#ifndef SF_KUBE_KUBECONFIG_CONTEXT_H
#define SF_KUBE_KUBECONFIG_CONTEXT_H

#include "base/yaml.h"
#include "kube/cluster.h"

struct sf_kubeconfig_document {
    sf_value value; /* a map */
    const struct sf_yaml *yaml;
    const char *directory;
};

struct sf_kubeconfig {
    struct sf_kubeconfig_document *documents;
    size_t count;
    const char *source; /* names the files */
    bool is_reread;     /* so its warnings have been given */
};

/* Fills a zeroed cluster from the context of that name, or with NULL the current one. The cluster
 * borrows nothing, and must be freed after a failure too. */
sf_status sf_kubeconfig_read_context(const struct sf_kubeconfig *config, const char *name,
                                     struct sf_cluster *cluster, struct sf_error *err);

#endif
