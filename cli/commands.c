#include "base/text.h"
#include "cli/command.h"

#include <string.h>

const struct sf_command sf_workspace_group = {
    .name = "workspace",
    .summary = "See, approve and steer the runs of a Workspace",
};

static const struct sf_command chart_group = {
    .name = "chart",
    .summary = "What the Helm chart runs beside the shards and the webhook",
};

const struct sf_command *const sf_commands[] = {
    &sf_run_command,
    &sf_wrap_command,
    &sf_inject_command,
    &sf_copy_to_command,
    &sf_webhook_command,
    &sf_status_command,
    &sf_top_command,
    &sf_explain_command,
    &sf_plan_command,
    &sf_drain_command,
    &sf_undrain_command,
    &sf_workspace_group,
    &sf_workspace_plan_command,
    &sf_workspace_approve_command,
    &sf_workspace_runs_command,
    &sf_workspace_logs_command,
    &sf_workspace_cancel_command,
    &sf_workspace_resume_command,
    &sf_workspace_run_command,
    &sf_workspace_check_command,
    &sf_workspace_state_group,
    &sf_workspace_pull_command,
    &sf_workspace_push_command,
    &sf_validate_command,
    &sf_try_command,
    &chart_group,
    &sf_chart_keep_command,
    &sf_chart_stop_command,
    &sf_execute_command,
    &sf_version_command,
    &sf_completion_command,
    NULL,
};

const char *sf_command_word_in(const struct sf_command *command, const char *group)
{
    const char *space = strrchr(command->name, ' ');
    if (!space)
        return *group ? NULL : command->name;
    bool is_in = strlen(group) == (size_t)(space - command->name);
    return is_in && sf_has_prefix(command->name, group) ? space + 1 : NULL;
}
