/* One run of a Workspace, and its steps. In order:
 *
 *   record.c    opens the state, and notices a run that was cut off
 *   inputs.c    reads the ProviderConfig, Secrets and ConfigMaps
 *   layout.c    fills a private directory with the module, its variables and its credentials
 *   init.c      initialises it, on the module's own backend or on ours
 *   change.c    plans and applies, or destroys
 *   outputs.c   publishes the outputs
 *
 * tool.c starts the commands. A step that fails leaves the cause in `err` and `reason`. */
#ifndef SF_WORKSPACE_RUN_H
#define SF_WORKSPACE_RUN_H

#include "base/arena.h"
#include "base/flags.h"
#include "workspace/backend.h"
#include "workspace/diagnostics.h"
#include "workspace/redact.h"
#include "workspace/workdir.h"

/* What the runs of one controller share. */
struct sf_run_settings {
    const char *binary;
    struct sf_strings inherited_env; /* "NAME=value" */
    struct sf_workdirs *workdirs;
    const char *temp_directory;
    const char *host;
};

struct sf_run {
    const struct sf_run_settings *settings;
    sf_reconcile *rc;
    const sf_object *workspace;
    sf_value parameters; /* spec.forProvider */
    int64_t timeout_ms;
    int64_t deadline_ms;
    struct sf_arena arena;
    struct sf_redactor redactor; /* inputs, which neither errors nor other outputs may show */
    /* Sensitive outputs, for errors only: a public output is often a part of a sensitive one. */
    struct sf_redactor output_redactor;

    struct sf_state state;
    struct sf_backend *backend; /* NULL if the module has its own */
    bool has_state_aside;

    const sf_object *kept_inputs; /* the copy that the last run left, or NULL */
    sf_doc *inputs;               /* all that this run has read */
    sf_value provider_config;     /* its spec, or missing */

    struct sf_workdir workdir;
    const char *module_directory;
    struct sf_strings env;
    struct sf_strings variable_arguments;

    /* Of the last command. */
    struct sf_diagnostics diagnostics;
    int exit_code;
    bool killed;

    const char *reason; /* for the Synced condition */
    struct sf_error err;
};

/* Fails a step. `format` may refer to run->err.message. */
sf_status sf_run_fail(struct sf_run *run, const char *reason, const char *format, ...) SF_PRINTF(3);
/* Gives a reason to the failure in run->err, unless `status` is SF_OK. Returns `status`. */
sf_status sf_run_blame(struct sf_run *run, const char *reason, sf_status status);

/* ---- tool.c ---- */

struct sf_command {
    const char *const *words; /* after the program's name; ends with NULL */
    bool takes_variables;
    const char *user_arguments; /* a field of forProvider, such as "planArgs", or NULL */
    struct sf_buf *output;      /* or NULL */
};
#define SF_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Each runs in the module's directory. The error holds what the program said. */
sf_status sf_run_tool(struct sf_run *run, const char *reason, const struct sf_command *command);
sf_status sf_run_git(struct sf_run *run, const char *const *words);

/* ---- record.c ---- */

/* Also sets the conditions RunCutOff and StateConflict. */
sf_status sf_run_open_state(struct sf_run *run);
/* The lineage that the state must have, or NULL if the Workspace has had no state. */
const char *sf_run_expected_lineage(struct sf_run *run);
/* Refuses a state that is not the Workspace's, and remembers one that is. NULL: there is none. */
sf_status sf_run_check_lineage(struct sf_run *run, const char *lineage);
/* Between these two, the state's manifest says that resources may be changing. Ending first saves
 * what the tool could not, and keeps the run's earlier failure unless that fails. */
sf_status sf_run_begin_change(struct sf_run *run, const char *operation);
sf_status sf_run_end_change(struct sf_run *run);
/* Refuses to repeat an apply whose state was too large to save, which would only make the same
 * resources again. */
sf_status sf_run_check_size(struct sf_run *run);
/* After a success: withdraws the notice of a run that was cut off, once the spec has changed. */
sf_status sf_run_retire_notice(struct sf_run *run);

/* ---- inputs.c ---- */

/* Call first. Sets `provider_config`. */
sf_status sf_run_read_provider_config(struct sf_run *run);
/* The bytes that a {name, key} refers to, owned by the run. `resource` is "secrets" or
 * "configmaps". */
sf_status sf_run_read_key(struct sf_run *run, const char *resource, sf_value reference,
                          const struct sf_buf **value);
/* Refuses a reference that names another namespace. */
sf_status sf_run_check_namespace(struct sf_run *run, sf_value reference);
/* Copies what was read, for a destroy in a namespace that has already lost the originals. */
sf_status sf_run_keep_inputs(struct sf_run *run);

/* ---- layout.c ---- */

sf_status sf_run_lay_out(struct sf_run *run);
/* Replaces whatever has that name. */
sf_status sf_run_write_file(struct sf_run *run, const char *directory, const char *name,
                            const char *bytes, size_t size);

/* ---- init.c ---- */

sf_status sf_run_init(struct sf_run *run);
/* The current state file, from whichever backend; missing if there is none. Owned by the run. */
sf_status sf_run_pull_state(struct sf_run *run, sf_value *state);

/* ---- change.c: whole runs ---- */

sf_status sf_run_converge(struct sf_run *run);
sf_status sf_run_destroy(struct sf_run *run);

/* ---- outputs.c ---- */

/* Teaches the redactor the sensitive ones among a state file's outputs. */
void sf_run_learn_outputs(struct sf_run *run, sf_value outputs);
sf_status sf_run_publish_outputs(struct sf_run *run);

/* ---- run.c ---- */

/* An empty buffer, owned by the run. */
struct sf_buf *sf_run_buffer(struct sf_run *run);
void sf_run_free(struct sf_run *run);

#endif
