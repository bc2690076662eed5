/* What every long-running command shares: its common flags, logging, the loop, the cluster,
 * elections, and the listeners for metrics and probes. */
#ifndef SF_SHARD_REPLICA_RUNTIME_H
#define SF_SHARD_REPLICA_RUNTIME_H

#include "base/flags.h"
#include "base/log.h"
#include "base/loop.h"
#include "kube/elector.h"

/* --kubeconfig, --context and --as, which every subcommand takes. */
struct sf_cluster_settings {
    const char *kubeconfig;
    const char *context;
    const char *as_user;
    struct sf_strings as_groups;
};
extern const struct sf_flag sf_cluster_flags[];
/* As sf_cluster_load(). */
sf_status sf_cluster_open(const struct sf_cluster_settings *settings, struct sf_cluster **cluster,
                          struct sf_error *err);

struct sf_runtime_settings {
    sf_log_level log_level;
    enum sf_log_format log_format;
    const char *metrics_address;
    const char *probe_address;
    const char *lease_namespace;
    struct sf_lease_timing lease_timing;
};
extern const struct sf_flag sf_runtime_flags[];

/* Finds usage errors that no single flag shows. */
sf_status sf_runtime_check(const struct sf_runtime_settings *settings, struct sf_error *err);

struct sf_runtime {
    struct sf_loop *loop;
    struct sf_cluster *cluster;
    struct sf_elections *elections;
    const char *lease_namespace; /* the flag, or the cluster's default */

    /* Set by the command. /readyz answers 200 if this returns NULL, else 503 with the reason. */
    const char *(*why_unready)(void *user);
    /* Optional. The same for /healthz. */
    const char *(*why_unhealthy)(void *user);
    void *user;

    struct sf_http_server *servers[2];
};

/* Fills a zeroed runtime. Close it even if this fails. */
sf_status sf_runtime_open(struct sf_runtime *runtime, const char *program,
                          const struct sf_cluster_settings *cluster,
                          const struct sf_runtime_settings *settings, struct sf_error *err);
void sf_runtime_close(struct sf_runtime *runtime);

#endif
