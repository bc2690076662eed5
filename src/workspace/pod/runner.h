/* The program in a run's pod. It takes the order from the mailbox, and carries out the same run as
 * a shard does under the Process executor, with the same savers. It is meant for one reconcile that
 * has no Lease and no caches, and whose flushes come to sf_pod_runner_report(). */
#ifndef SF_WORKSPACE_POD_RUNNER_H
#define SF_WORKSPACE_POD_RUNNER_H

#include <shardfleet/controller.h>

/* The strings must outlive the runner. */
struct sf_pod_runner_options {
    const char *namespace_name, *state_name, *run_id;
    /* Makes the Workspace the reconcile's object. */
    const sf_object *(*set_object)(sf_reconcile *rc, sf_value json);
};

struct sf_pod_runner;

struct sf_pod_runner *sf_pod_runner_add(sf_manager *manager,
                                        const struct sf_pod_runner_options *options);
sf_controller *sf_pod_runner_controller(const struct sf_pod_runner *runner);
/* After the reconcile and its background tasks have ended. */
void sf_pod_runner_free(struct sf_pod_runner *runner);

/* The `user` of these two is the runner. */
void sf_pod_runner_report(void *user, sf_value status, sf_value annotations, sf_value events);
/* The pod is told to stop. True if the reconcile should be cancelled. Safe on any thread. */
bool sf_pod_runner_interrupt(void *user);

#endif
