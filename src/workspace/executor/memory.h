/* How much memory there is, and how much a run takes, as Linux tells it. */
#ifndef SF_WORKSPACE_MEMORY_H
#define SF_WORKSPACE_MEMORY_H

#include <stdint.h>
#include <sys/types.h>

/* The lowest limit of this process's cgroups, of either version, and of the machine. `root` goes
 * before /proc and /sys, and is "" outside tests. */
int64_t sf_memory_limit(const char *root);
/* How many processes of this container the kernel has killed for want of memory. */
int64_t sf_memory_kills(const char *root);
/* The resident memory of a process and of all its descendants. */
int64_t sf_memory_of_tree(pid_t pid);
/* That of this process alone. */
int64_t sf_memory_of_self(void);
/* The same as sf_memory_of_tree(), but only what the kernel cannot take back. */
int64_t sf_memory_held_by_tree(pid_t pid);
/* If this process and its descendants hold more than `limit_bytes`, and the tree of our child `pid`
 * holds the most, returns the largest process of that tree. Otherwise 0. */
pid_t sf_memory_culprit(pid_t pid, int64_t limit_bytes);

#endif
