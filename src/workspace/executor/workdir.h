/* The directories that runs work in, and what a process remembers of each Workspace between its
 * runs. Safe on any thread; a workdir is for whoever has acquired it. */
#ifndef SF_WORKSPACE_WORKDIR_H
#define SF_WORKSPACE_WORKDIR_H

#include "base/error.h"

/* Short, because providers make sockets below it and a socket's path holds 107 bytes. */
#define SF_WORKDIRS_PREFIX "shardfleet-runs-"
#define SF_WORKDIRS_DRAFT_PREFIX "shardfleet-new-"

struct sf_workdirs;

/* For pod/pods.h. */
struct sf_pod_memory {
    char waits_as[24];  /* the Workspace's digest, while it is in line */
    char failed_in[24]; /* a digest of what its last run failed with */
    unsigned failures;
    int64_t retry_ms;
};

struct sf_workdir {
    /* These two are NULL until sf_workdir_create(). Only the owner can see inside. */
    char *path; /* as the Workspace's last run left it */
    const char *provider_store;

    int64_t due_ms;            /* when its next drift check is; 0 if that is not known */
    int64_t peak_memory_bytes; /* of the last run that got as far as an apply */
    char survived[24]; /* a digest of what the last run that this process outlived was given */
    struct sf_pod_memory pod;
};

/* Works below `parent`, and removes what processes that were killed left there. */
struct sf_workdirs *sf_workdirs_new(const char *parent);
void sf_workdirs_free(struct sf_workdirs *pool);

struct sf_workdir *sf_workdir_acquire(struct sf_workdirs *pool, const char *uid);
sf_status sf_workdir_create(struct sf_workdirs *pool, struct sf_workdir *workdir,
                            struct sf_error *err);
/* Nobody tells us when a Workspace leaves the shard, so a workdir is removed unless it is acquired
 * again by `keep_until_ms`. */
void sf_workdir_release(struct sf_workdirs *pool, struct sf_workdir *workdir, int64_t keep_until_ms,
                        int64_t now_ms);

#endif
