/* Crossplane's kinds on the runner's control plane. An object is known by its path.
 *
 * The two tf groups are defined as the provider defines them, so that their status loses whatever
 * the provider has no field for. The two opentofu groups are as the chart installs them. */
#ifndef CROSSPLANE_KINDS_H
#define CROSSPLANE_KINDS_H

#include "base/text.h"
#include "support/e2e.h"
#include "support/workspaces.h"

#define TF "tf.upbound.io"
#define TF_M "tf.m.upbound.io"
#define TOFU "opentofu.upbound.io"
#define TOFU_M "opentofu.m.upbound.io"

#define CRDS "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
#define THEIR_FINALIZER "finalizer.managedresource.crossplane.io"

/* A suite's `.init`. */
void install_kinds(void);

/* A --config file that serves the groups, with test_namespace() for states and for the provider.
 * `settings` is more of the `workspace` mapping. */
const char *config_for(const char *const *groups, const char *settings);
/* While they are held, the plans of such a config do not begin. */
void hold_plans(bool are_held);
/* A shard for the Workspaces that put() has made in this test. `env` may be NULL. */
struct proc *serve(const char *const *groups, const char *const *env);

/* A name that no other test's cluster-scoped object has. */
const char *own(const char *name);
/* `kind` is in test_namespace() if it is namespaced. */
const char *path_of(const char *group, const char *kind, const char *name);
/* Applies one with the label test=NAMESPACE, and returns its path. `json` has its other members. */
const char *put(const char *group, const char *kind, const char *name, const char *json);
/* An Inline Workspace whose ProviderConfig is own("config"). `patch` may be NULL. */
const char *put_workspace(const char *group, const char *name, const char *module,
                          const char *patch);
/* That config, which is cluster-wide in every group. */
const char *put_config(const char *group, const char *spec_json);
/* A spec for it with the kubernetes backend in test_namespace(). */
const char *shared_backend(void);

void annotate_at(const char *path, const char *key, const char *value);
/* Waits for Synced to have that reason, and returns its message. */
const char *await_reason(const char *path, const char *reason);
bool is_gone_at(const char *path);

#endif
