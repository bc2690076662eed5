/* The inside of an executor, for its own files: its directory, and starting the tool and git there.
 *
 *     WORKDIR/init/   what init made, kept for the next run: data, plugins, lock, digest
 *     WORKDIR/run/    removed after each run: module, home, tmp, plan
 */
#ifndef SF_WORKSPACE_TOOL_H
#define SF_WORKSPACE_TOOL_H

#include "base/words.h"
#include "workspace/executor/executor.h"
#include "workspace/executor/module.h"

#define SF_PROVIDER_CONFIG_FILE "shardfleet-provider-config.tf"

/* How the last command ended. */
struct sf_tool_outcome {
    struct sf_diagnostics diagnostics;
    bool has_started;
    int exit_code; /* -1 if a signal ended it */
    int signal;
    bool is_out_of_memory; /* we killed a part of it for that */
};

struct sf_executor {
    struct sf_executor_setup setup;
    struct sf_arena arena;
    int64_t deadline_ms;
    struct sf_strings env;
    const char *directory; /* of the root module; commands run there */
    struct sf_module root;
    const char *commit;
    size_t variable_files;
    struct sf_buf variables; /* their texts, for the digest of an init */

    const char *own_lock; /* the lock file that came with the module */
    bool has_skipped_init;
    sf_value backend;                  /* as init recorded it; missing for the built-in one */
    const struct sf_buf *stored_state; /* the built-in backend's */
    const char *state_file;            /* where the tool looks for that */
    const char *state_path;            /* outside the workdir, once an apply has begun */

    struct sf_tool_outcome last;
    int64_t peak_memory_bytes, cpu_ms;
    /* Sensitive outputs, for errors only: a public output is often a part of a sensitive one. */
    struct sf_redactor output_redactor;
};

struct sf_tool_call {
    const char *reason;          /* of a failure */
    const char *const *words;    /* after the program's name */
    struct sf_strings arguments; /* the user's */
    const char *arguments_field; /* where those were given, as in "planArgs" */
    const char *const *last_words;
    struct sf_buf *output;        /* or NULL */
    struct sf_progress *progress; /* or NULL */
};

/* What the program said reaches nobody, except redacted in the failure and the log. */
sf_status sf_call_tool(struct sf_executor *executor, const struct sf_tool_call *call);
sf_status sf_call_git(struct sf_executor *executor, const char *const *words,
                      struct sf_buf *output);

/* A NULL `value` unsets the variable. */
void sf_tool_set_env(struct sf_executor *executor, const char *name, const char *value);

/* Each result belongs to the executor. A relative path is in the workdir. */
const char *sf_tool_path(struct sf_executor *executor, const char *directory, const char *name);
struct sf_buf *sf_tool_buffer(struct sf_executor *executor);
/* Empty if the file is missing. */
const struct sf_buf *sf_tool_read(struct sf_executor *executor, const char *directory,
                                  const char *name);
sf_value sf_tool_json(const struct sf_buf *text);
/* Replaces whatever has that name. A NULL `bytes` only removes it. */
sf_status sf_tool_write(struct sf_executor *executor, const char *directory, const char *name,
                        const char *bytes, size_t size);
sf_status sf_tool_write_text(struct sf_executor *executor, const char *directory, const char *name,
                             const char *text);

#endif
