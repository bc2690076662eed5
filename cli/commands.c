#include "cli/command.h"

const struct sf_command *const sf_commands[] = {
    &sf_run_command,
    &sf_webhook_command,
    NULL,
};
