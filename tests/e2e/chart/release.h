/* A Helm release of the chart, with local processes in place of its pods.
 *
 * The release and its ring are both named after test_namespace(), where it is installed. */
#ifndef CHART_RELEASE_H
#define CHART_RELEASE_H

#include "support/e2e.h"

/* `helm template` of a release named "fleet". render() returns its objects as one array. */
struct run_result try_render(const char *values);
sf_value render(const char *values);

/* The rendered object of that kind whose name ends so, or a missing value. */
sf_value find_object(sf_value objects, const char *kind, const char *name_suffix);

/* Installs or upgrades, with short Leases and a free webhook port beside the given values. */
struct run_result try_release_install(const char *values);
void release_install(const char *values);
void release_uninstall(void);

/* The full name of one of the release's objects: release_object("webhook"). */
const char *release_object(const char *suffix);
sf_value release_deployment(const char *workload);

struct pod {
    struct proc *process;
    int metrics_port;
};

/* Does a kubelet's job: runs the Deployment's container with its arguments, environment, files
 * and service account, and waits for its probes. Only listening addresses and mount points are
 * changed. The first replica of the webhook listens on its Service's address. */
struct pod pod_start(const char *workload);

/* Waits until the ring's status shows the shard as live. */
void await_live(const char *shard);

/* The shard label of the object at that path. */
const char *shard_of(const char *path);

/* Fails the test if the audit log shows a 403 for one of the release's service accounts. */
void assert_nothing_was_forbidden(void);

#endif
