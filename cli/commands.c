#include "cli/command.h"

const struct sf_command *const sf_commands[] = {
    &sf_run_command,  &sf_webhook_command, &sf_status_command,     &sf_explain_command,
    &sf_plan_command, &sf_drain_command,   &sf_undrain_command,    &sf_validate_command,
    &sf_try_command,  &sf_version_command, &sf_completion_command, NULL,
};
