/* Landlock can only allow, and what it allows on a directory holds for all below. So each directory
 * on the way to a hidden path gets no rule, and each of its other entries gets one. Nothing can
 * then be created directly in such a directory. */
#include "workspace/sandbox/landlock.h"

#include "base/alloc.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer than the headers of the systems that we build on. */
#define ACCESS_REFER (1ULL << 13)
#define ACCESS_TRUNCATE (1ULL << 14)
#define SCOPE_SOCKETS_AND_SIGNALS 3ULL
struct ruleset_attributes {
    uint64_t handled_files, handled_network, scoped;
};

enum {
    VERSION_WITH_RENAMES =
        2, /* the first refuses every move between directories, which git needs */
    VERSION_WITH_TRUNCATE = 3,
    VERSION_WITH_SCOPES = 6,
};

#define ACCESS_READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE)
#define ACCESS_OF_FILES (ACCESS_READ | LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)

static bool covers(const char *pattern, const char *path)
{
    size_t size = strlen(pattern);
    if (pattern[size - 1] == '*')
        return strncmp(pattern, path, size - 1) == 0;
    return sf_has_prefix(path, pattern) && (path[size] == '\0' || path[size] == '/');
}

static bool any_covers(struct sf_strings patterns, const char *path)
{
    for (size_t i = 0; i < patterns.count; i++)
        if (covers(patterns.items[i], path))
            return true;
    return false;
}

bool sf_file_rules_allow_reading(const struct sf_file_rules *rules, const char *path)
{
    return !any_covers(rules->hidden, path) || any_covers(rules->readable, path) ||
           any_covers(rules->writable, path);
}

static long version(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

bool sf_landlock_is_usable(void)
{
    return version() >= VERSION_WITH_RENAMES;
}

/* A rule that cannot be added leaves its path forbidden. A link is judged by its target. */
static void allow(int ruleset, const char *path, uint64_t access)
{
    int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    struct stat status;
    if (fstat(fd, &status) == 0 && !S_ISLNK(status.st_mode)) {
        struct landlock_path_beneath_attr rule = {
            S_ISDIR(status.st_mode) ? access : access & ACCESS_OF_FILES, fd};
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    }
    close(fd);
}

static bool leads_to_any(const char *directory, struct sf_strings paths)
{
    for (size_t i = 0; i < paths.count; i++)
        if (sf_has_prefix(paths.items[i], directory) && paths.items[i][strlen(directory)] == '/')
            return true;
    return false;
}

/* The root is "". */
static void allow_all_but(int ruleset, const char *parent, struct sf_strings hidden,
                          uint64_t access)
{
    DIR *directory = opendir(*parent ? parent : "/");
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (sf_same(entry->d_name, ".") || sf_same(entry->d_name, ".."))
            continue;
        char *path = sf_format("%s/%s", parent, entry->d_name);
        bool is_hidden = any_covers(hidden, path);
        if (!is_hidden && leads_to_any(path, hidden))
            allow_all_but(ruleset, path, hidden, access);
        else if (!is_hidden)
            allow(ruleset, path, access);
        free(path);
    }
    closedir(directory);
}

int sf_landlock_ruleset(const struct sf_file_rules *rules)
{
    long known = version();
    /* Listing stays free, or no directory on the way to a hidden one could be opened. */
    uint64_t access = (ACCESS_REFER | (ACCESS_REFER - 1)) & ~LANDLOCK_ACCESS_FS_READ_DIR;
    if (known >= VERSION_WITH_TRUNCATE)
        access |= ACCESS_TRUNCATE;
    struct ruleset_attributes attributes = {
        .handled_files = access,
        .scoped = known >= VERSION_WITH_SCOPES ? SCOPE_SOCKETS_AND_SIGNALS : 0};
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    if (ruleset < 0)
        return -1;
    allow_all_but(ruleset, "", rules->hidden, access);
    for (size_t i = 0; i < rules->readable.count; i++)
        allow(ruleset, rules->readable.items[i], ACCESS_READ);
    for (size_t i = 0; i < rules->writable.count; i++)
        allow(ruleset, rules->writable.items[i], access);
    return ruleset;
}
