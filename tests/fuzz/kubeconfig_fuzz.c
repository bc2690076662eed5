/* A kubeconfig loads, or its error names the file. Loading connects to nothing and runs nothing. */
#include "fuzz.h"
#include "kube/kubeconfig.h"

void fuzz(const char *text, size_t size)
{
    struct sf_cluster *cluster = NULL;
    struct sf_error err;
    if (sf_cluster_parse("/fuzz/kubeconfig", text, size, &cluster, &err) == SF_OK)
        assert(*sf_cluster_namespace(cluster));
    else
        assert(strstr(err.message, "/fuzz/kubeconfig"));
    sf_cluster_free(cluster);
}
