/* One replica of the webhook. Every replica answers admission for the rings. The one that holds
 * the Lease also registers them with the API server and runs their rebalancers. */
#ifndef SF_WEBHOOK_WEBHOOK_H
#define SF_WEBHOOK_WEBHOOK_H

#include "shard/replica/runtime.h"

struct sf_webhook_options {
    const char *bind_address;
    const char *service_namespace; /* without a Service, the bind address is registered */
    const char *service_name;
    int service_port;

    const char *cert_dir; /* NULL: an authority of its own, in the Secret "<lease_name>-ca" */
    int64_t cert_lifetime_ms;

    const char *lease_name;
    struct sf_lease_timing lease_timing;

    struct sf_strings rings; /* none means all */
    const char *owner_cluster_role;
    double moves_per_second;
};

/* Runs until SIGTERM or SIGINT. Fails if it cannot start for a reason that waiting would not mend;
 * once it has started it outlasts any failure. */
sf_status sf_webhook_run(struct sf_runtime *runtime, const struct sf_webhook_options *options,
                         struct sf_error *err);

#endif
