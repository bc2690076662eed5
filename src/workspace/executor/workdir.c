#include "workspace/executor/workdir.h"

#include "base/duration.h"
#include "base/hash.h"
#include "base/text.h"
#include "workspace/executor/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SWEEP_MS = 60 * 1000
};

struct entry {
    struct sf_workdir workdir;
    int64_t keep_until_ms; /* SF_NEVER while it is acquired */
    struct entry *next;    /* among those to remove */
    UT_hash_handle hh;
    char uid[];
};

struct sf_workdirs {
    pthread_mutex_t mutex;
    char *parent;
    char *root;  /* NULL until the first run */
    int root_fd; /* its lock tells other processes that the root is in use */
    char *provider_store;
    struct entry *entries;
    size_t created;
    int64_t next_sweep_ms;
};

static int open_directory(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void remove_if_abandoned(const char *parent, const char *name)
{
    char *path = sf_format("%s/%s", parent, name);
    int fd = open_directory(path);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
        flock(fd, LOCK_EX | LOCK_NB) == 0)
        sf_remove_tree(path);
    if (fd >= 0)
        close(fd);
    free(path);
}

struct sf_workdirs *sf_workdirs_new(const char *parent)
{
    struct sf_workdirs *pool = SF_NEW(struct sf_workdirs);
    pthread_mutex_init(&pool->mutex, NULL);
    pool->parent = sf_strdup(parent);
    DIR *directory = opendir(parent);
    if (directory) {
        for (const struct dirent *entry; (entry = readdir(directory));)
            if (sf_has_prefix(entry->d_name, SF_WORKDIRS_PREFIX))
                remove_if_abandoned(parent, entry->d_name);
        closedir(directory);
    }
    return pool;
}

static void free_entry(struct entry *entry)
{
    if (entry->workdir.path)
        sf_remove_tree(entry->workdir.path);
    free(entry->workdir.path);
    free(entry);
}

void sf_workdirs_free(struct sf_workdirs *pool)
{
    SF_HASH_FREE_ALL(pool->entries, free_entry);
    if (pool->root) {
        sf_remove_tree(pool->root);
        close(pool->root_fd);
    }
    pthread_mutex_destroy(&pool->mutex);
    free(pool->parent);
    free(pool->root);
    free(pool->provider_store);
    free(pool);
}

static sf_status cannot_create(const struct sf_workdirs *pool, struct sf_error *err)
{
    return sf_fail(err, SF_ESYSTEM, "create a directory in %s: %s; set TMPDIR to a writable one",
                   pool->parent, strerror(errno));
}

/* The root gets its name only once it is locked, so that nobody takes it for abandoned. */
static sf_status create_root(struct sf_workdirs *pool, struct sf_error *err)
{
    char *draft = sf_format("%s/" SF_WORKDIRS_DRAFT_PREFIX "XXXXXX", pool->parent);
    int fd = mkdtemp(draft) ? open_directory(draft) : -1;
    char *root = sf_format("%s/" SF_WORKDIRS_PREFIX "%s", pool->parent, strrchr(draft, '-') + 1);
    sf_status status = SF_OK;
    if (fd >= 0 && flock(fd, LOCK_EX) == 0 && rename(draft, root) == 0) {
        pool->root = root;
        pool->root_fd = fd;
        pool->provider_store = sf_format("%s/providers", root);
    } else {
        status = cannot_create(pool, err);
        if (fd >= 0)
            close(fd);
        rmdir(draft);
        free(root);
    }
    free(draft);
    return status;
}

struct sf_workdir *sf_workdir_acquire(struct sf_workdirs *pool, const char *uid)
{
    pthread_mutex_lock(&pool->mutex);
    struct entry *entry;
    HASH_FIND_STR(pool->entries, uid, entry);
    if (!entry) {
        entry = SF_NEW_NAMED(struct entry, uid, uid);
        HASH_ADD_STR(pool->entries, uid, entry);
    }
    entry->keep_until_ms = SF_NEVER;
    pthread_mutex_unlock(&pool->mutex);
    return &entry->workdir;
}

sf_status sf_workdir_create(struct sf_workdirs *pool, struct sf_workdir *workdir,
                            struct sf_error *err)
{
    pthread_mutex_lock(&pool->mutex);
    sf_status status = pool->root ? SF_OK : create_root(pool, err);
    if (status == SF_OK && !workdir->path) {
        workdir->path = sf_format("%s/%zu", pool->root, ++pool->created);
        workdir->provider_store = pool->provider_store;
    }
    pthread_mutex_unlock(&pool->mutex);
    if (status == SF_OK && mkdir(workdir->path, 0700) != 0 && errno != EEXIST)
        return cannot_create(pool, err);
    return status;
}

static struct entry *take_expired(struct sf_workdirs *pool, int64_t now_ms)
{
    struct entry *expired = NULL, *entry, *after;
    HASH_ITER (hh, pool->entries, entry, after) {
        if (entry->keep_until_ms <= now_ms) {
            HASH_DEL(pool->entries, entry);
            LL_PREPEND(expired, entry);
        }
    }
    pool->next_sweep_ms = now_ms + SWEEP_MS;
    return expired;
}

void sf_workdir_release(struct sf_workdirs *pool, struct sf_workdir *workdir, int64_t keep_until_ms,
                        int64_t now_ms)
{
    pthread_mutex_lock(&pool->mutex);
    SF_CONTAINER_OF(workdir, struct entry, workdir)->keep_until_ms = keep_until_ms;
    bool is_time = keep_until_ms <= now_ms || pool->next_sweep_ms <= now_ms;
    struct entry *expired = is_time ? take_expired(pool, now_ms) : NULL, *entry, *after;
    pthread_mutex_unlock(&pool->mutex);
    LL_FOREACH_SAFE (expired, entry, after)
        free_entry(entry);
}
