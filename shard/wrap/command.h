/* The wrapped command, which may be run again and again, each time under a deadline that is kept
 * whatever becomes of this process (warden.h). It has our descriptors, and so our output. */
#ifndef SF_SHARD_WRAP_COMMAND_H
#define SF_SHARD_WRAP_COMMAND_H

#include "base/error.h"
#include "shard/wrap/warden.h"

#include <sys/types.h>

/* Read its fields, but do not write them. */
struct sf_wrapped_command {
    const char *name;
    bool alive;   /* from a start until its end has been taken */
    int lifeline; /* readable when there is an end to take */
    int environment;
    pid_t warden;
};

/* Call before any thread is started or descriptor opened. `argv` ends with NULL. */
sf_status sf_wrapped_command_open(struct sf_wrapped_command *command, char *const *argv,
                                  struct sf_error *err);
/* Returns once nothing is left of it. Accepts one that is zeroed. */
void sf_wrapped_command_close(struct sf_wrapped_command *command);

/* `environment` ends with NULL. A failure to start comes as its end. */
void sf_wrapped_command_start(struct sf_wrapped_command *command, const char *const *environment,
                              int64_t deadline_ms);
void sf_wrapped_command_extend(const struct sf_wrapped_command *command, int64_t deadline_ms);
/* To the command's own process, as a container's runtime would send it. */
void sf_wrapped_command_signal(const struct sf_wrapped_command *command, int signal);
/* False unless it has just ended. After SF_COMMAND_UNGUARDED it cannot be started again. */
bool sf_wrapped_command_take_end(struct sf_wrapped_command *command, struct sf_command_end *end);

#endif
