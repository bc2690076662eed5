#include "workspace/workdir.h"

#include "base/alloc.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Short, because providers make sockets below it and a socket's path holds 107 bytes. */
#define ROOT_PREFIX "shardfleet-runs-"

struct sf_workdirs {
    pthread_mutex_t mutex;
    char *parent;
    char *root;  /* NULL until the first run */
    int root_fd; /* its lock tells other processes that the root is in use */
    bool *busy;
    size_t slots;
};

static int open_directory(int parent_fd, const char *name)
{
    return openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void remove_at(int parent_fd, const char *name)
{
    if (unlinkat(parent_fd, name, 0) == 0 || errno == ENOENT)
        return;
    int fd = open_directory(parent_fd, name);
    DIR *directory = fd >= 0 ? fdopendir(fd) : NULL;
    if (directory) {
        fchmod(fd, 0700); /* an unpacked module may be read-only */
        for (const struct dirent *entry; (entry = readdir(directory));)
            if (!sf_same(entry->d_name, ".") && !sf_same(entry->d_name, ".."))
                remove_at(fd, entry->d_name);
        closedir(directory);
    }
    unlinkat(parent_fd, name, AT_REMOVEDIR);
}

void sf_remove_tree(const char *path)
{
    remove_at(AT_FDCWD, path);
}

static void remove_if_abandoned(int parent_fd, const char *name)
{
    int fd = open_directory(parent_fd, name);
    if (fd < 0)
        return;
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_uid == geteuid() && flock(fd, LOCK_EX | LOCK_NB) == 0)
        remove_at(parent_fd, name);
    close(fd);
}

struct sf_workdirs *sf_workdirs_new(const char *parent)
{
    struct sf_workdirs *pool = SF_NEW(struct sf_workdirs);
    pthread_mutex_init(&pool->mutex, NULL);
    pool->parent = realpath(parent, NULL);
    if (!pool->parent)
        pool->parent = sf_strdup(parent);

    DIR *directory = opendir(parent);
    if (directory) {
        for (const struct dirent *entry; (entry = readdir(directory));)
            if (sf_has_prefix(entry->d_name, ROOT_PREFIX))
                remove_if_abandoned(dirfd(directory), entry->d_name);
        closedir(directory);
    }
    return pool;
}

void sf_workdirs_free(struct sf_workdirs *pool)
{
    if (pool->root) {
        sf_remove_tree(pool->root);
        close(pool->root_fd);
    }
    pthread_mutex_destroy(&pool->mutex);
    free(pool->parent);
    free(pool->root);
    free(pool->busy);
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
    char *draft = sf_format("%s/shardfleet-new-XXXXXX", pool->parent);
    int fd = mkdtemp(draft) ? open_directory(AT_FDCWD, draft) : -1;
    char *root = sf_format("%s/" ROOT_PREFIX "%s", pool->parent, strrchr(draft, '-') + 1);
    sf_status status = SF_OK;
    if (fd >= 0 && flock(fd, LOCK_EX) == 0 && rename(draft, root) == 0) {
        pool->root = root;
        pool->root_fd = fd;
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

static sf_status take_slot(struct sf_workdirs *pool, size_t *slot, struct sf_error *err)
{
    if (!pool->root && create_root(pool, err) != SF_OK)
        return SF_ESYSTEM;
    for (*slot = 0; *slot < pool->slots && pool->busy[*slot];)
        ++*slot;
    if (*slot == pool->slots)
        SF_PUSH(pool->busy, pool->slots, true);
    pool->busy[*slot] = true;
    return SF_OK;
}

sf_status sf_workdir_acquire(struct sf_workdirs *pool, struct sf_workdir *workdir,
                             struct sf_error *err)
{
    pthread_mutex_lock(&pool->mutex);
    sf_status status = take_slot(pool, &workdir->slot, err);
    pthread_mutex_unlock(&pool->mutex);
    if (status != SF_OK)
        return status;

    workdir->path = sf_format("%s/XXXXXX", pool->root);
    workdir->plugin_cache = sf_format("%s/plugins-%zu", pool->root, workdir->slot);
    if (!mkdtemp(workdir->path) || (mkdir(workdir->plugin_cache, 0700) != 0 && errno != EEXIST)) {
        status = cannot_create(pool, err);
        sf_workdir_release(pool, workdir);
    }
    return status;
}

void sf_workdir_release(struct sf_workdirs *pool, struct sf_workdir *workdir)
{
    if (!workdir->path)
        return;
    sf_remove_tree(workdir->path);
    pthread_mutex_lock(&pool->mutex);
    pool->busy[workdir->slot] = false;
    pthread_mutex_unlock(&pool->mutex);
    free(workdir->path);
    free(workdir->plugin_cache);
    *workdir = (struct sf_workdir){0};
}
