/* The directories that runs work in. Safe on any thread.
 *
 * Neither tool's plugin cache is safe to share between running commands, and a lock on it would
 * make every init wait for the longest apply. So there is a pool of caches, no larger than the
 * number of runs at once, and a run has one to itself. */
#ifndef SF_WORKSPACE_WORKDIR_H
#define SF_WORKSPACE_WORKDIR_H

#include "base/error.h"

struct sf_workdirs;

struct sf_workdir {
    char *path;         /* empty at first, and for its owner's eyes only */
    char *plugin_cache; /* as an earlier run left it */
    size_t slot;
};

/* Works below `parent`, and removes what processes that were killed left there. */
struct sf_workdirs *sf_workdirs_new(const char *parent);
void sf_workdirs_free(struct sf_workdirs *pool);

sf_status sf_workdir_acquire(struct sf_workdirs *pool, struct sf_workdir *workdir,
                             struct sf_error *err);
/* Removes the directory. Does nothing to a zeroed `workdir`. */
void sf_workdir_release(struct sf_workdirs *pool, struct sf_workdir *workdir);

/* Follows no symbolic link. */
void sf_remove_tree(const char *path);

#endif
