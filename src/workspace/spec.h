/* What a Workspace and a ProviderConfig ask for, as types. Nothing else reads their specs or
 * annotations, so another API can be served by filling these in. Pure.
 *
 * Strings belong to the arena and values to the object. A string that is not given is NULL. */
#ifndef SF_WORKSPACE_SPEC_H
#define SF_WORKSPACE_SPEC_H

#include "base/arena.h"
#include "base/flags.h"
#include "workspace/api.h"

#define SF_APPROVE_ANNOTATION "shardfleet.io/approve"
#define SF_CANCEL_ANNOTATION "shardfleet.io/cancel"
#define SF_EXTERNAL_NAME_ANNOTATION "crossplane.io/external-name"
#define SF_FORGET_ANNOTATION "shardfleet.io/forget-state"
#define SF_LINEAGE_ANNOTATION "status.shardfleet.io/lineage"
#define SF_RESUME_ANNOTATION "shardfleet.io/resume"
#define SF_SPLIT_ANNOTATION "shardfleet.io/split-from"
#define SF_UPGRADE_ANNOTATION "shardfleet.io/upgrade-providers"

/* One key of a Secret or a ConfigMap. */
struct sf_key_ref {
    const char *resource; /* "secrets" or "configmaps"; NULL if nothing is referred to */
    const char *namespace_name;
    const char *name;
    const char *key;
    bool may_be_anywhere; /* it is in an object that is cluster-scoped */
};

/* A variable, an environment variable or a file, given in place or by reference. */
struct sf_setting {
    const char *name;
    const char *value;
    struct sf_key_ref ref;
    const char *variable, *path; /* in the shard's own environment or files */
    bool is_json;
};

struct sf_settings {
    struct sf_setting *items;
    size_t count;
};

/* Which plans are applied without a person's approval. */
enum sf_apply_policy {
    SF_APPLY_AUTOMATIC,
    SF_APPLY_APPROVE_DESTRUCTIVE,
    SF_APPLY_APPROVE,
    SF_APPLY_PLAN_ONLY,
};

struct sf_workspace_spec {
    const struct sf_workspace_api *api;
    const char *namespace_name, *name, *uid; /* the namespace is "" if it is cluster-scoped */
    /* Of its state's Secrets. Until a cluster-scoped one has run, the namespace is for the caller
     * to choose. */
    const char *state_namespace, *state_name;
    const bool *served;  /* from the settings: which of sf_workspace_apis this process serves */
    const char *refusal; /* why it cannot be run as it is written */
    int64_t generation;
    bool deleting;

    bool is_remote;
    bool is_json;
    const char *module; /* its text, or its address */
    const char *entrypoint;
    struct sf_settings vars, var_files, env;
    sf_value varmap;
    struct sf_strings init_args, plan_args, apply_args, destroy_args;
    const char *provider_config;
    bool has_cluster_config;             /* that is a ClusterProviderConfig */
    struct sf_key_ref connection_secret; /* has no key */

    bool orphan;
    bool require_state;
    bool continue_after_cut_off;
    int64_t drift_check_ms, timeout_ms; /* 0: the controller's */
    enum sf_apply_policy apply_policy;
    int64_t retry_limit;          /* failed runs in a row after which it stops; 0: no limit */
    struct sf_strings depends_on; /* names of Workspaces of its own kind and namespace */
    sf_value runner;              /* serviceAccountName, resources and image, for a pod */

    bool paused;
    const char *external_name, *forget_state, *resume, *split_from, *upgrade_providers;
    const char *former_lineage;   /* of one that was restored or copied, until it has its own */
    const char *approve, *cancel; /* the ids of a plan and of a run */

    /* Only Crossplane's kinds have these. */
    bool is_inherited;                /* its provider has applied it */
    const char *state_wanted_because; /* with `require_state`: the cause and the remedy */
    bool is_from_flux;                /* `module` names a source of Flux's */
    bool keeps_commit;                /* a branch is not followed */
    const char *kept_commit;          /* then, what an earlier run found at this address */
    bool files_beat_vars;
    bool never_updates; /* what has been created is only compared */
    bool trusts_config; /* from the settings: any ProviderConfig may read the shard's own files */
    bool logs_runs;     /* the tool's output also goes to the shard's log */
};

struct sf_provider_config {
    const char *configuration;
    const char *backend_file;
    bool plugin_cache;
    struct sf_settings credentials;
    struct sf_strings allowed_namespaces; /* patterns; only in our ClusterProviderConfig */
    const char *refusal;
};

void sf_workspace_spec_read(struct sf_arena *arena, const sf_object *workspace,
                            struct sf_workspace_spec *spec);
/* False if the name is none of Automatic, ApproveDestructive, Approve and PlanOnly. */
bool sf_apply_policy_parse(const char *name, enum sf_apply_policy *policy);
bool sf_workspace_is_paused(const sf_object *workspace);
/* The namespace of the Workspace's ProviderConfig, which is "" if that is cluster-scoped. */
const char *sf_config_namespace(const struct sf_workspace_spec *spec);
/* The ProviderConfig of that Workspace. A missing `given` gives the defaults. */
void sf_provider_config_read(struct sf_arena *arena, sf_value given,
                             const struct sf_workspace_spec *spec,
                             struct sf_provider_config *config);

#endif
