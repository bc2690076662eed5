/* What the tests on real nodes share. They run inside the network of scripts/cluster, whose API
 * server is the one behind api.h, kubectl and helm.
 *
 *     NODES_SUITE(widgets);
 *
 *     Test(widgets, are_made)
 *     {
 *         chart_install("shards: {shared: 1}");
 *         create_workspace("first", cloud_resource("first"), NULL);
 *         EVENTUALLY(is_synced("first"));
 *     }
 */
#ifndef NODES_NODES_H
#define NODES_NODES_H

#include "support/e2e.h"
#include "support/page.h"
#include "support/workspaces.h"

#define PODS NAMESPACES "/%s/pods"
#define IMAGE "localhost/shardfleet" /* its tag "dev" has this build, OpenTofu and BusyBox */

/* ---- The cluster ---- */

/* The time includes a wait for the cluster. Give no test another: Criterion leaks a timer, which
 * fails the run, when a test that starts later has an earlier deadline. */
#define NODES_SUITE(name)                                                                          \
    TestSuite(name, .init = cluster_share, .fini = test_finish, .timeout = 1200)
void cluster_share(void);
/* Waits until no other test runs, and keeps it so: for one that disturbs a node. Call it first. */
void cluster_take(void);

/* Gives the nodes IMAGE:tag, which has these programs in /usr/bin in place of this build. A tag
 * with a slash is the image's whole name. */
void image_load(const char *tag, const char *const *programs);

/* Has the namespace's pods logged if the test fails, and checked for a sanitizer's report. */
void follow_pods(const char *namespace);
/* The first pod that the label selector finds and that is not stopping, or a missing value. */
sf_value find_pod(const char *namespace, const char *selector);

/* ---- The chart ---- */

/* The name of this test's release, of its namespace and of its ring. */
const char *chart_release(void);
/* Installs or upgrades, and waits until the ring is ready. `values` go on top of: this build, two
 * shards, one webhook, short Leases, and test_namespace() as the one tenant. */
void chart_install(const char *values);
/* The webhook alone, for a ring of the release's name that the test makes. */
void chart_install_webhook(void);
/* Applies a directory of the checkout, unless that collection is served already. */
void crds_install(const char *directory, const char *collection);
/* A namespace that the ring covers, under the restricted profile. It is granted nothing. */
const char *new_tenant(void);
/* The shard label of the object at that path. */
const char *shard_of(const char *path);
sf_value shard_pod(const char *shard);

/* ---- A reader of the guides ---- */

#define SYSTEM "shardfleet-system" /* where they install the chart */
#define READERS_IMAGE "registry.example.com/shardfleet"

/* Does step 1 of the first guide, on which the others stand. NULL opens that page. */
void reader_build_image(struct page *first_fleet);
/* From every object that `kubectl get` lists for these arguments. */
void remove_finalizers(const char *resource);

/* ---- A cloud for modules to make things in: a web server of the test's ---- */

/* A resource whose creation begins, and then lasts until cloud_finish(). */
const char *cloud_slow_resource(const char *name);
void cloud_finish(const char *name);
const char *cloud_resource(const char *name);
/* How often its creation has begun, and how often it has been destroyed. */
int cloud_creations(const char *name);
int cloud_destructions(const char *name);

#endif
