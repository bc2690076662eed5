/* A controller's metrics: controller-runtime's names, which dashboards already read, and ours for
 * each tenant. For the main loop. */
#ifndef SF_CONTROLLER_METRICS_H
#define SF_CONTROLLER_METRICS_H

#include "controller/queue.h"
#include "controller/run.h"
#include "kube/load_figures.h"

/* What a controller has on hand at one moment. */
struct sf_controller_gauges {
    const struct sf_queue *queue;
    size_t pending_writes;
    size_t running;
    int64_t unfinished_us; /* the age of all running reconciles together */
    int64_t longest_us;
    struct sf_controller_load load;
};

/* `measure` is called as the metrics are read. `options` outlives them. */
struct sf_controller_metrics *
sf_controller_metrics_new(const sf_controller_options *options,
                          struct sf_controller_gauges (*measure)(void *user, int64_t now_us),
                          void *user);
void sf_controller_metrics_free(struct sf_controller_metrics *metrics);

void sf_controller_metrics_added(struct sf_controller_metrics *metrics);
void sf_controller_metrics_started(struct sf_controller_metrics *metrics, const struct sf_job *job,
                                   int64_t now_us);
void sf_controller_metrics_finished(struct sf_controller_metrics *metrics, const sf_reconcile *rc,
                                    sf_result result, int64_t started_us, int64_t now_us);
/* What a reconcile left to be written was refused, so that reconcile has failed after all. */
void sf_controller_metrics_write_failed(struct sf_controller_metrics *metrics);

#endif
