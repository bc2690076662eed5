/* A seccomp filter for what Landlock leaves open, or closes only on new kernels. */
#ifndef SF_WORKSPACE_SECCOMP_H
#define SF_WORKSPACE_SECCOMP_H

#include <stdbool.h>
#include <sys/types.h>

bool sf_seccomp_is_usable(void);
/* From now on this thread and its descendants cannot look into other processes, nor signal or limit
 * `shard`. It needs no_new_privs, and is async-signal-safe. False with errno set if it fails. */
bool sf_seccomp_enter(pid_t shard);

#endif
