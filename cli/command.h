/* The subcommands. Each lives in a file of its name.
 *
 * A name may have several words, as "workspace state pull" has. The words before its last then name
 * a group, which is a command with a name and a summary alone. */
#ifndef SF_CLI_COMMAND_H
#define SF_CLI_COMMAND_H

#include "base/usage.h"

struct sf_command {
    const char *name;
    const char *arguments; /* as in "RING SHARD"; "" if none */
    const char *summary;
    /* Every table of flags that it takes, ending with NULL, for completion and the reference. */
    const struct sf_flag *const *flags;
    /* argv[0] is the last word of the command's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
};

extern const struct sf_command sf_run_command;
extern const struct sf_command sf_wrap_command;
extern const struct sf_command sf_execute_command;
extern const struct sf_command sf_webhook_command;
extern const struct sf_command sf_status_command;
extern const struct sf_command sf_top_command;
extern const struct sf_command sf_explain_command;
extern const struct sf_command sf_plan_command;
extern const struct sf_command sf_drain_command;
extern const struct sf_command sf_undrain_command;
extern const struct sf_command sf_validate_command;
extern const struct sf_command sf_try_command;
extern const struct sf_command sf_chart_keep_command;
extern const struct sf_command sf_chart_stop_command;
extern const struct sf_command sf_version_command;
extern const struct sf_command sf_completion_command;

/* In inject/. */
extern const struct sf_command sf_inject_command;
extern const struct sf_command sf_copy_to_command;

/* In workspace/. */
extern const struct sf_command sf_workspace_group;
extern const struct sf_command sf_workspace_plan_command;
extern const struct sf_command sf_workspace_approve_command;
extern const struct sf_command sf_workspace_runs_command;
extern const struct sf_command sf_workspace_logs_command;
extern const struct sf_command sf_workspace_cancel_command;
extern const struct sf_command sf_workspace_resume_command;
extern const struct sf_command sf_workspace_run_command;
extern const struct sf_command sf_workspace_check_command;
extern const struct sf_command sf_workspace_state_group;
extern const struct sf_command sf_workspace_pull_command;
extern const struct sf_command sf_workspace_push_command;

/* Ends with NULL. */
extern const struct sf_command *const sf_commands[];

/* The last word of the command's name if it is directly in that group, and otherwise NULL. The
 * group "" has those of one word. */
const char *sf_command_word_in(const struct sf_command *command, const char *group);

#endif
