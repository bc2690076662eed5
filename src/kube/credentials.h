/* Keeps one client's credentials current: reads their files and the kubeconfig again, and runs the
 * exec plugin on a thread of its own. For one loop only. */
#ifndef SF_KUBE_CREDENTIALS_H
#define SF_KUBE_CREDENTIALS_H

#include "kube/cluster.h"

struct sf_loop;
struct sf_credentials;

/* Any of the strings may be NULL. */
struct sf_identity {
    char *authorization; /* the whole header */
    char *cert_pem;
    char *key_pem;
    char *ca_pem;    /* whom we trust in turn */
    unsigned serial; /* changes whenever the rest does */
};

/* `fetched` is called each time that the plugin has run, with `err` NULL on success. */
struct sf_credentials *sf_credentials_new(struct sf_loop *loop, const struct sf_cluster *cluster,
                                          void (*fetched)(void *user, const struct sf_error *err),
                                          void *user);
/* Stops a running plugin. */
void sf_credentials_free(struct sf_credentials *credentials);

/* Who we are, valid until the next call or return to the loop. NULL means that the plugin has to
 * run first, and that `fetched` will follow. */
const struct sf_identity *sf_credentials_get(struct sf_credentials *credentials);

/* The server refused the identity with this serial. Returns true if another may be had. */
bool sf_credentials_refused(struct sf_credentials *credentials, unsigned serial);
/* The same for a TLS handshake that failed, as when the cluster has a new CA. */
bool sf_credentials_mismatched(struct sf_credentials *credentials, unsigned serial);

#endif
