/* The metrics of one Workspace controller. Safe on any thread. */
#ifndef SF_WORKSPACE_METRICS_H
#define SF_WORKSPACE_METRICS_H

#include "workspace/recent_runs.h"

#include <shardfleet/object.h>

struct sf_workspace_metrics;

struct sf_workspace_metrics *sf_workspace_metrics_new(const char *controller);
void sf_workspace_metrics_free(struct sf_workspace_metrics *metrics);

/* `workspaces` are all that this replica works on. */
void sf_workspace_metrics_count(struct sf_workspace_metrics *metrics, sf_objects workspaces);
void sf_workspace_metrics_ran(struct sf_workspace_metrics *metrics,
                              const struct sf_recent_run *run);
void sf_workspace_metrics_drifted(struct sf_workspace_metrics *metrics);
/* What one run took. */
void sf_workspace_metrics_used(struct sf_workspace_metrics *metrics, const char *tenant_name,
                               int64_t cpu_ms, int64_t peak_memory_bytes);

#endif
