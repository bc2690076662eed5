/* What a replica's command line says. */
#ifndef SF_SHARD_REPLICA_REPLICA_FLAGS_H
#define SF_SHARD_REPLICA_REPLICA_FLAGS_H

#include "controller/manager.h"
#include "kube/budget.h"
#include "shard/replica/runtime.h"

struct sf_replica_settings {
    const char *selector_text;
    const char *ring;
    bool pool;
    bool dedicated;
    struct sf_strings namespaces;
    bool leader_elect;
    const char *lease_name;
    const char *tenant_label;
    struct sf_tuning tuning;
    struct sf_budget_options budget;

    struct sf_cluster_settings cluster;
    struct sf_runtime_settings runtime;
    struct sf_selector *selector; /* the caller frees it */
};

/* The flags of sf_main() that are not in shard/replica/runtime.h. */
extern const struct sf_flag sf_replica_flags[];

/* Parses the selector, sorts the namespaces, and finds the usage errors that no single flag
 * shows. */
sf_status sf_replica_settings_settle(struct sf_replica_settings *settings, struct sf_error *err);

#endif
