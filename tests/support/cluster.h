/* Which control plane a test uses, and as whom. */
#ifndef SUPPORT_CLUSTER_H
#define SUPPORT_CLUSTER_H

/* Starts a control plane for this test alone, which takes several seconds of CPU. Call it before
 * anything else: api.h and KUBECONFIG then point at it. `options` are those of
 * scripts/control-plane, such as ARGV("--controller-manager"), or NULL. */
void private_cluster_start(const char *const *options);

/* These work on a private control plane only. The port and the data stay. */
void apiserver_restart(void);
void apiserver_stop(void);
void apiserver_start(void);

/* A file in the control plane's directory: "kubeconfig", "ca.crt", "audit.log", "etcd-url". */
const char *cluster_file(const char *name);
const char *cluster_url(void);
const char *cluster_admin_token(void);

/* A new token of that service account, which is created if it is missing. */
const char *service_account_token(const char *namespace, const char *name);

/* The path of a kubeconfig that trusts the cluster's CA. NULL means the cluster's own URL, the
 * administrator's token, or no default namespace. */
const char *kubeconfig_for(const char *url, const char *token, const char *namespace);

/* The path of a kubeconfig with which a process acts as that service account. */
const char *service_account_kubeconfig(const char *namespace, const char *name);

#endif
