/* One replica of one shard whose work is somebody else's program. */
#ifndef SF_SHARD_WRAP_WRAP_H
#define SF_SHARD_WRAP_WRAP_H

#include "shard/wrap/wrap_flags.h"

/* Runs until a signal, a failure, or the command's own exit. Returns the exit status: the
 * command's, unless `failure` is set. Call it before any thread is started. */
int sf_wrap_run(struct sf_wrap_settings *settings, struct sf_error *failure);

#endif
