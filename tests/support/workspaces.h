/* What the Workspace tests share. A Workspace is known by its name, in test_namespace(). Modules
 * use terraform_data, which needs no provider, and leave their traces in files. */
#ifndef SUPPORT_WORKSPACES_H
#define SUPPORT_WORKSPACES_H

#include "support/api.h"
#include "support/proc.h"
#include "support/scratch.h"

#define PROVIDERCONFIGS "/apis/shardfleet.io/v1alpha1/namespaces/%s/providerconfigs"

struct shard_options {
    const char *const *flags;
    const char *const *env;
    const char *namespace; /* to watch; default test_namespace(), which always has the Lease */
    const char *temp;      /* its TMPDIR; by default the test's shards share one */
    /* Shell code that runs before each command of the tool's, with the same arguments. With it,
     * each command is also counted: see commands(). */
    const char *before_tool;
    const char *settings; /* more of the config's `workspace` mapping, as in "memoryLimit: 1Gi" */
};
const char *shared_temp(void);
struct proc *start_shard(void);
struct proc *start_shard_with(const struct shard_options *options);
#define START_SHARD(...) start_shard_with(&(struct shard_options){__VA_ARGS__})

/* How often the tool has been run as "init", "plan" and so on. */
int commands(const char *name);
/* A file of CLI settings that offers the real providers random, null and local. */
const char *provider_mirror_settings(void);

/* The text as a JSON string. */
const char *quoted(const char *text);

/* ---- Workspaces ---- */

const char *workspace_path(const char *name);
/* An Inline one. `patch`, a merge patch such as {"spec": {"timeout": "1s"}}, may be NULL. */
const char *workspace_json(const char *name, const char *module, const char *patch);
void create_workspace(const char *name, const char *module, const char *patch);
void patch_workspace(const char *name, const char *patch);
void set_module(const char *name, const char *module);
void delete_workspace(const char *name);
void annotate(const char *name, const char *key, const char *value);
/* Has it run again now, with no change to its spec. */
void poke(const char *name);

/* One field of a condition of the object at `path`; "" if there is none. */
const char *condition_at(const char *path, const char *type, const char *field);
const char *condition(const char *name, const char *type, const char *field);
/* Ready and Synced, at its present generation. */
bool is_synced_at(const char *path);
bool is_synced(const char *name);
bool is_gone(const char *name);
/* Waits for Synced to have that reason, and returns its message. */
const char *await_failure(const char *name, const char *reason);
const char *output(const char *name, const char *key);

/* Waits for it to be held, and lets it go on. */
void resume(const char *name);
/* How many Events in the namespace have that reason. */
int events(const char *reason);
/* Creates or replaces one. */
void put_provider_config(const char *namespace, const char *name, const char *spec_json);

/* ---- Secrets ---- */

const char *secret_path(const char *name);
/* Creates it, or changes that key. */
void put_secret(const char *name, const char *key, const char *value);
/* Decoded; "" if missing. */
const char *secret_value(const char *name, const char *key);
/* The state file of a Workspace, if it fits one Secret. */
const char *saved_state(const char *name);
/* Removes a Secret, finalizer and all. */
void force_delete_secret(const char *name);

/* ---- Pieces of modules ---- */

/* A file in a directory of this test's. */
const char *trace(const char *name);
/* A resource that adds a line to trace("created"), and on its destruction to trace("destroyed"). */
const char *traced_resource(void);
int times(const char *trace_name);
/* traced_resource(), and then one whose creation lasts until open_gate(). */
const char *gated_module(void);
void await_gate(void);
void open_gate(void);
/* A resource that takes at least that many KiB of state. Changing `fill` updates it. */
const char *bulky_resource(int kib, char fill);

#endif
