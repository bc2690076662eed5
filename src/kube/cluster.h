/* What a kubeconfig or a pod says of the cluster, for the files that read it and connect to it.
 * Whatever is not given is NULL, and the arena owns the rest. */
#ifndef SF_KUBE_CLUSTER_H
#define SF_KUBE_CLUSTER_H

#include "base/arena.h"
#include "kube/kubeconfig.h"

enum {
    SF_MAX_CREDENTIAL_SIZE = 4 << 20
};

/* PEM that is given inline, or else in a file. */
struct sf_pem_source {
    const char *text;
    const char *path;
};

struct sf_exec_plugin {
    const char **argv; /* ends with NULL */
    const char **env;  /* "NAME=value" to add to ours; ends with NULL */
    const char *api_version;
    const char *install_hint;
};

struct sf_cluster {
    struct sf_arena arena;
    const char *namespace_name;

    const char *server;     /* as the user wrote it, for messages */
    const char *host;       /* its host and port */
    const char *base_url;   /* with no final slash; its host is the name that TLS verifies */
    const char *connect_to; /* where to dial, if that is another name */
    struct sf_pem_source ca;
    bool insecure;
    const char *proxy_url;
    const char **headers; /* to send with each request */
    size_t header_count;

    const char *token;
    const char *token_path;
    struct sf_pem_source client_cert, client_key;
    struct sf_exec_plugin exec;

    const char *const *credential_files; /* ends with NULL */

    /* How to load it again. The context is NULL unless it came from files. */
    const char *kubeconfig_path;
    const char *context_name;

    /* The one thing that changes: when any client last had cause to doubt the server behind its
     * connection, by sf_now_ms(), or 0. */
    _Atomic int64_t *doubted_ms;
};

/* What its kubeconfig says now, or NULL if that cannot be read or describes another server. */
struct sf_cluster *sf_cluster_reload(const struct sf_cluster *cluster);

/* Sets the four fields that come from the server's URL. `tls_name` may be NULL. */
sf_status sf_cluster_set_server(struct sf_cluster *cluster, const char *server,
                                const char *tls_name, struct sf_error *err);

/* Reads a pod's environment, and its service account from `directory`. */
sf_status sf_cluster_read_pod(struct sf_cluster *cluster, const char *directory,
                              struct sf_error *err);

/* A copy to free(), without a BOM or white space around it. NULL if nothing is left. */
char *sf_trim_credential(const char *text);
/* Reads a file that must hold more than white space, and trims that. The caller frees `text`. */
sf_status sf_credential_file_read(const char *path, char **text, struct sf_error *err);

/* True if the text can follow a header's name: it has no control characters. */
bool sf_is_header_value(const char *text);

#endif
