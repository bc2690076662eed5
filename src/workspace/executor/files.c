#include "workspace/executor/files.h"

#include "base/alloc.h"
#include "base/text.h"
#include "workspace/digest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGE_FILE_SIZE = 1 << 20
};

static void remove_at(int parent_fd, const char *name)
{
    if (unlinkat(parent_fd, name, 0) == 0 || errno == ENOENT)
        return;
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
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

void sf_make_parents(const char *path)
{
    char *copy = sf_strdup(path);
    for (char *slash = copy; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(copy, 0700);
        *slash = '/';
    }
    free(copy);
}

static bool copy_file(const FTSENT *from, const char *to)
{
    int in = open(from->fts_path, O_RDONLY | O_CLOEXEC);
    int out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, from->fts_statp->st_mode & 0777);
    ssize_t sent = in >= 0 && out >= 0 ? 1 : -1;
    while (sent > 0)
        sent = sendfile(out, in, NULL, INT_MAX);
    bool is_whole = sent == 0 && fsync(out) == 0;
    if (in >= 0)
        close(in);
    if (out >= 0)
        close(out);
    return is_whole;
}

static bool copy_entry(const FTSENT *from, const char *to)
{
    char target[PATH_MAX] = "";
    switch (from->fts_info) {
    case FTS_D:
        return mkdir(to, 0700) == 0;
    case FTS_F:
        return copy_file(from, to);
    case FTS_SL:
        return readlink(from->fts_path, target, sizeof target - 1) > 0 && symlink(target, to) == 0;
    default:
        return from->fts_info == FTS_DP;
    }
}

bool sf_copy_tree(const char *from, const char *to)
{
    FTS *walk = fts_open((char *[]){(char *)from, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool is_whole = walk != NULL;
    for (const FTSENT *entry; is_whole && (entry = fts_read(walk));) {
        char *path = sf_format("%s%s", to, entry->fts_path + strlen(from));
        is_whole = copy_entry(entry, path);
        free(path);
    }
    if (walk)
        fts_close(walk);
    return is_whole;
}

bool sf_is_real_directory(const char *path)
{
    char *real = realpath(path, NULL);
    struct stat status;
    bool is_real = sf_same(real, path) && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    free(real);
    return is_real;
}

/* Whoever made the file must have no way left to change it: no other name, and no descriptor for
 * writing, which a lease tells. */
static const char *digest_if_settled(struct sf_arena *arena, const char *path)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct stat file;
    const char *digest = NULL;
    if (fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0 &&
        fstat(fd, &file) == 0 && file.st_nlink == 1 && file.st_size >= LARGE_FILE_SIZE) {
        void *bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (bytes != MAP_FAILED) {
            digest = sf_sha256(arena, bytes, (size_t)file.st_size);
            munmap(bytes, (size_t)file.st_size);
        }
    }
    close(fd);
    return digest;
}

void sf_pool_files(const char *directory, const char *pool)
{
    DIR *files = opendir(directory);
    if (!files)
        return;
    struct sf_arena arena = {0};
    for (const struct dirent *entry; (entry = readdir(files));) {
        const char *path = sf_arena_format(&arena, "%s/%s", directory, entry->d_name);
        const char *digest = digest_if_settled(&arena, path);
        if (!digest)
            continue;
        const char *pooled = sf_arena_format(&arena, "%s/%s", pool, digest);
        const char *draft = sf_arena_format(&arena, "%s.%s", pooled, sf_unique_id(&arena));
        sf_make_parents(pooled);
        if (link(path, pooled) != 0 && link(pooled, draft) == 0)
            rename(draft, path);
    }
    closedir(files);
    sf_arena_clear(&arena);
}
