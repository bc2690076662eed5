/* A controller's metrics: controller-runtime's names, which dashboards already read, and ours for
 * each tenant. For the main loop. */
#ifndef SF_CONTROLLER_METRICS_H
#define SF_CONTROLLER_METRICS_H

#include "controller/run.h"

struct sf_controller_metrics *sf_controller_metrics_new(const sf_controller *controller);
void sf_controller_metrics_free(struct sf_controller_metrics *metrics);

void sf_controller_metrics_added(struct sf_controller_metrics *metrics);
void sf_controller_metrics_started(struct sf_controller_metrics *metrics, const struct sf_job *job,
                                   int64_t now_us);
void sf_controller_metrics_finished(struct sf_controller_metrics *metrics, const sf_reconcile *rc,
                                    int64_t now_us);

#endif
