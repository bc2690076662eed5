/* Depth, wait and worker time for each tenant of one controller, in a bounded number of series.
 * Tenants past the bound share the label "(other)", which no tenant can be called. A tenant that
 * is quiet, or far less busy than one with no series, gives its own up. For the main loop. */
#ifndef SF_CONTROLLER_TENANT_METRICS_H
#define SF_CONTROLLER_TENANT_METRICS_H

#include "controller/queue.h"

enum {
    SF_MAX_TENANT_SERIES = 50
};

/* `controller` must outlive the metrics. */
struct sf_tenant_metrics *sf_tenant_metrics_new(const char *controller);
void sf_tenant_metrics_free(struct sf_tenant_metrics *metrics);

void sf_tenant_metrics_waited(struct sf_tenant_metrics *metrics, const char *tenant, double seconds,
                              int64_t now_us);
void sf_tenant_metrics_worked(struct sf_tenant_metrics *metrics, const char *tenant, double seconds,
                              int64_t now_us);
/* Brings the gauges up to date. */
void sf_tenant_metrics_refresh(struct sf_tenant_metrics *metrics, const struct sf_queue *queue,
                               int64_t now_us);

#endif
