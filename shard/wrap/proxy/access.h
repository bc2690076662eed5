/* How the command finds the proxy, and how the proxy knows it: a certificate, a token, a kubeconfig
 * and an environment.
 *
 * A program that knows only the in-cluster configuration reads its CA from a fixed path. So its pod
 * mounts an empty volume there, and the real service account elsewhere
 * (SF_SERVICE_ACCOUNT_VARIABLE). We fill that volume with the proxy's CA alone, so that a client
 * which goes round the proxy fails, and with a link to the real token, which the program may also
 * show to others, such as Vault. */
#ifndef SF_SHARD_WRAP_PROXY_ACCESS_H
#define SF_SHARD_WRAP_PROXY_ACCESS_H

#include "base/x509.h"
#include "kube/cluster.h"

#define SF_PROXY_HOST "127.0.0.1"

struct sf_access;

/* The cluster outlives it. */
sf_status sf_access_new(const struct sf_cluster *cluster, int port, struct sf_access **access,
                        struct sf_error *err);
/* Removes its files. Accepts NULL. */
void sf_access_free(struct sf_access *access);

const struct sf_keypair *sf_access_certificate(const struct sf_access *access);
const char *const *sf_access_environment(const struct sf_access *access);

/* Puts a new token in the kubeconfig, in place of the last. */
sf_status sf_access_renew(struct sf_access *access, struct sf_error *err);
/* Whether an Authorization header, which may be NULL, is the command's. */
bool sf_access_admits(struct sf_access *access, const char *authorization);

#endif
