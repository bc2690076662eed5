/* A run's pod and its volume, from the operator's settings and the Workspace's spec.runner. Pure;
 * results belong to the arena. */
#ifndef SF_WORKSPACE_POD_TEMPLATE_H
#define SF_WORKSPACE_POD_TEMPLATE_H

#include "workspace/failure.h"
#include "workspace/spec.h"

#define SF_RUN_LABEL "shardfleet.io/run"
#define SF_RUNNER_CONTAINER "runner"
#define SF_PROVIDER_CLAIM "shardfleet-providers"
#define SF_PROVIDER_CACHE_PATH "/var/cache/shardfleet"

enum {
    SF_POD_TIME_TO_SAVE_S = 90 /* after a run's timeout */
};

/* Throughout, `runner` is that section of the config file, whose keys have been checked. */

struct sf_pod_request {
    const struct sf_workspace_spec *spec;
    const char *run_id;
    int64_t timeout_ms;
};

const char *sf_pod_name(struct sf_arena *arena, const struct sf_workspace_spec *spec);
/* Refuses a spec.runner that is out of the operator's bounds. */
sf_status sf_pod_build(struct sf_arena *arena, sf_value runner,
                       const struct sf_pod_request *request, sf_doc **pod,
                       struct sf_failure *failure);

/* The PersistentVolumeClaim for a namespace's providers, or a missing value if there is to be
 * none. */
sf_value sf_provider_claim_build(struct sf_arena *arena, sf_value runner);
/* Mounts that claim, as the server has it. False if nothing will ever provide its volume. */
bool sf_pod_mount_providers(struct sf_arena *arena, sf_doc *pod, sf_value claim);

#endif
