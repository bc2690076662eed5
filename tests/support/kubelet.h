/* For the pods of runs, where there are no nodes: does a kubelet's job with local processes. It
 * writes no status, so a test says itself what a kubelet would. */
#ifndef SUPPORT_KUBELET_H
#define SUPPORT_KUBELET_H

#include "support/proc.h"

/* The pod of the Workspace whose state has that name, in test_namespace(). */
const char *run_pod_path(const char *name);
/* Starts each pod there that is new. */
void kubelet_start_pods(void);
/* How many it has started. */
int kubelet_pods_started(void);
/* The container of the last one. A restart keeps the pod's disk. */
struct proc *kubelet_last_container(void);
void kubelet_restart_last_container(void);

/* As EVENTUALLY, while pods are started. */
#define WITH_KUBELET(condition) EVENTUALLY((kubelet_start_pods(), (condition)))

#endif
