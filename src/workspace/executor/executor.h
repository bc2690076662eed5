/* The executor runs the tool as a subprocess, in a directory that it fills from a spec and its
 * inputs. It makes no call to the API server, and decides nothing about states.
 *
 * Use it on one thread, in this order: lay out, init, choose the workspace, plan, apply. A step
 * that fails leaves its reason and message in the setup's `failure`. Results belong to the
 * executor. */
#ifndef SF_WORKSPACE_EXECUTOR_H
#define SF_WORKSPACE_EXECUTOR_H

#include "workspace/executor/progress.h"
#include "workspace/executor/providers.h"
#include "workspace/executor/workdir.h"
#include "workspace/inputs.h"
#include "workspace/state/binding.h"
#include "workspace/state/phases.h"

/* What the runs of one controller share. */
struct sf_executor_settings {
    const char *binary;
    struct sf_strings inherited_env; /* "NAME=value" */
    const char *temp_directory;
    int64_t memory_limit_bytes; /* where the kernel would step in; 0 if that is not watched */
    struct sf_workdirs *workdirs;
    struct sf_providers *providers;
};

/* All of it must outlive the executor. */
struct sf_executor_setup {
    const struct sf_executor_settings *settings;
    const struct sf_workspace_spec *spec;
    struct sf_inputs *inputs; /* its redactor learns more */
    struct sf_workdir *workdir;
    sf_reconcile *rc;   /* only to learn of cancellation */
    int64_t timeout_ms; /* for all steps together */
    struct sf_failure *failure;
    void (*measured)(int64_t peak_memory_bytes, void *user);
    void *user;
    /* These two are optional, and must not block. The first gets the run's log, redacted, a line at
     * a time. Once the second returns true, a step is interrupted and fails with SF_ECANCELLED. */
    void (*said)(const char *line, void *user);
    bool (*is_cancelled)(void *user);
    bool is_sandboxed;
};

struct sf_executor;

struct sf_executor *sf_executor_new(const struct sf_executor_setup *setup);
/* Removes the module, the credentials and the plan, and leaves what init made. Accepts NULL. */
void sf_executor_free(struct sf_executor *executor);
/* What its steps have used so far. */
int64_t sf_executor_cpu_ms(const struct sf_executor *executor);

struct sf_layout {
    const char *commit;     /* of a module from git; otherwise NULL */
    const char *left_state; /* a state file with resources that came with the module, or NULL */
    /* If the module's backend is `kubernetes` and uses our own identity, its namespace. */
    const char *in_cluster_namespace;
};
sf_status sf_executor_lay_out(struct sf_executor *executor, struct sf_layout *layout);

struct sf_initialised {
    struct sf_backend backend;
    const char *provider_lock; /* NULL if no provider is used */
};
/* Runs init, unless the last one in this workdir still holds. `stored_state` is the built-in
 * backend's, and `provider_lock` may be NULL. */
sf_status sf_executor_init(struct sf_executor *executor, const struct sf_buf *stored_state,
                           const char *provider_lock, struct sf_initialised *result);
/* True if the last step failed for want of the init that was left out. Then begin again there. */
bool sf_executor_wants_init(struct sf_executor *executor);

/* Has later steps use that workspace of the tool's. `state` gets the state file that it holds,
 * which may be missing. One that does not exist in a module's own backend is made if `may_create`.
 */
sf_status sf_executor_use_workspace(struct sf_executor *executor, const char *name, bool may_create,
                                    sf_value *state);
/* Removes that workspace, which must hold no resource, from the module's own backend. */
sf_status sf_executor_delete_workspace(struct sf_executor *executor, const char *name);
/* Has the next init ignore the module's own backend, so that a plan starts from nothing. */
sf_status sf_executor_drop_backend(struct sf_executor *executor);
/* The state file as it is now, decrypted; missing if there is none. */
sf_status sf_executor_pull(struct sf_executor *executor, sf_value *state);
/* Offers a state to the module's own backend. The tool refuses one that is older or foreign. */
sf_status sf_executor_push(struct sf_executor *executor, const struct sf_buf *state);

/* Plans the spec, or its destruction if it is being deleted. */
sf_status sf_executor_plan(struct sf_executor *executor, struct sf_plan *plan);
/* Each of these reads the last plan from its file, and loads the providers to do so. The digest is
 * of the changes and their values; see plan_digest.h. The text is for people, and is redacted. */
sf_status sf_executor_digest_plan(struct sf_executor *executor, const char **digest);
sf_status sf_executor_show_plan(struct sf_executor *executor, const char **text);

struct sf_apply {
    /* The tool's state goes here: all of it with the built-in backend, which starts from what the
     * file holds, and otherwise only one that the module's own backend refuses. */
    const char *state_path;
    const char *stale_lock_host; /* a lock that this host holds in the backend is broken */
    void (*created)(const struct sf_creation *made, void *user);
    void *user;

    /* Results, whatever the outcome. */
    enum sf_ending ending;
    const char *cause;    /* unless the ending is final */
    bool has_met_another; /* the tool did nothing, as somebody else has written or locked the state
                           */
    bool has_created;
    bool has_broken_lock;
};
/* Applies the last plan, from its file. */
sf_status sf_executor_apply(struct sf_executor *executor, struct sf_apply *apply);

#endif
