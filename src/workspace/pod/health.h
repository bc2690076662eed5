/* What a pod's status says of the run inside it. Pure; strings belong to the arena. */
#ifndef SF_WORKSPACE_POD_HEALTH_H
#define SF_WORKSPACE_POD_HEALTH_H

#include "base/arena.h"

#include <shardfleet/value.h>

/* Reasons of the Synced condition. */
#define SF_POD_UNSCHEDULABLE "PodUnschedulable"
#define SF_POD_NOT_STARTED "PodNotStarted"
#define SF_POD_OVER_QUOTA "PodOverQuota"
#define SF_POD_REFUSED "PodRefused"
#define SF_POD_EVICTED "PodEvicted"
#define SF_POD_FAILED "PodFailed"
#define SF_POD_LOST "PodLost"
#define SF_NODE_LOST "NodeLost"
#define SF_OUT_OF_MEMORY "OutOfMemory"

enum sf_pod_stage {
    SF_POD_ALIVE,   /* or on its way there */
    SF_POD_CRASHED, /* its container has died, and is started again */
    SF_POD_ENDED,   /* its kubelet says that nothing in it runs */
    SF_POD_GONE,    /* with nobody to vouch that it has stopped */
};

struct sf_pod_health {
    enum sf_pod_stage stage;
    const char *reason; /* NULL while all is well */
    const char *cause;  /* as in "its pod was evicted" */
};

/* `pod` may be missing. */
struct sf_pod_health sf_pod_health_of(struct sf_arena *arena, sf_value pod);
/* The cause for a pod in which the kernel has killed a process. */
const char *sf_pod_out_of_memory(struct sf_arena *arena, sf_value pod);

#endif
