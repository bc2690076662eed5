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
    &sf_run_command,        &sf_webhook_command, &sf_status_command,     &sf_explain_command,
    &sf_plan_command,       &sf_drain_command,   &sf_undrain_command,    &sf_workspace_group,
    &sf_validate_command,   &sf_try_command,     &chart_group,           &sf_chart_keep_command,
    &sf_chart_stop_command, &sf_version_command, &sf_completion_command, NULL,
};

const char *sf_command_word_in(const struct sf_command *command, const char *group)
{
    const char *space = strrchr(command->name, ' ');
    if (!space)
        return *group ? NULL : command->name;
    bool is_in = strlen(group) == (size_t)(space - command->name);
    return is_in && sf_has_prefix(command->name, group) ? space + 1 : NULL;
}
