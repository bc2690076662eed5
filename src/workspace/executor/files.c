#include "workspace/executor/files.h"

#include "base/alloc.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
