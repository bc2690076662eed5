#include "cli/command.h"

const struct sf_command *const sf_commands[] = {
    NULL,
};
