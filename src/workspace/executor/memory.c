#include "workspace/executor/memory.h"

#include "base/arena.h"
#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *read_text(struct sf_arena *arena, const char *path)
{
    struct sf_buf text = {0};
    sf_file_read(path, 1 << 20, &text, NULL);
    return sf_arena_keep(arena, sf_buf_take(&text), free);
}

/* A container sees its own cgroup at the top of the mount, and a host process sees it further
 * down. Any level in between may have the limit. */
static int64_t lowest_limit(struct sf_arena *arena, const char *mount, char *group,
                            const char *file)
{
    int64_t lowest = INT64_MAX;
    for (char *slash = group + strlen(group); slash; slash = strrchr(group, '/')) {
        *slash = '\0';
        const char *text = read_text(arena, sf_arena_format(arena, "%s%s/%s", mount, group, file));
        int64_t limit = strtoll(text, NULL, 10); /* "max" gives 0 */
        if (limit > 0)
            lowest = sf_min(lowest, limit);
    }
    return lowest;
}

int64_t sf_memory_limit(const char *root)
{
    struct sf_arena arena = {0};
    int64_t limit = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    const char *v2 = sf_arena_format(&arena, "%s/sys/fs/cgroup", root);
    const char *v1 = sf_arena_format(&arena, "%s/memory", v2);
    char *rest = read_text(&arena, sf_arena_format(&arena, "%s/proc/self/cgroup", root));
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && sf_is_empty(controllers))
            limit = sf_min(limit, lowest_limit(&arena, v2, line, "memory.max"));
        else if (line && strstr(controllers, "memory"))
            limit = sf_min(limit, lowest_limit(&arena, v1, line, "memory.limit_in_bytes"));
    }
    sf_arena_clear(&arena);
    return limit;
}

int64_t sf_memory_kills(const char *root)
{
    struct sf_arena arena = {0};
    int64_t kills = 0;
    for (int version = 1; version <= 2; version++) {
        const char *path =
            sf_arena_format(&arena, "%s/sys/fs/cgroup/%s", root,
                            version == 1 ? "memory/memory.oom_control" : "memory.events");
        const char *line = strstr(read_text(&arena, path), "\noom_kill ");
        kills += line ? strtoll(strchr(line, ' '), NULL, 10) : 0;
    }
    sf_arena_clear(&arena);
    return kills;
}

struct usage {
    int64_t resident_bytes, held_bytes;
    int64_t most_held_bytes; /* by one process */
    pid_t largest;
    int64_t most_held_by_branch_bytes; /* by one child and its descendants */
    pid_t largest_branch;
};

static struct usage usage_of_process(struct sf_arena *arena, pid_t pid)
{
    char *rest = read_text(arena, sf_arena_format(arena, "/proc/%d/statm", pid));
    int64_t bytes[3]; /* mapped, resident, and resident from files */
    for (size_t i = 0; i < 3; i++)
        bytes[i] = strtoll(rest, &rest, 10) * sysconf(_SC_PAGESIZE);
    return (struct usage){bytes[1], bytes[1] - bytes[2], bytes[1] - bytes[2], pid};
}

static void add_branch(struct usage *usage, pid_t child, struct usage branch)
{
    usage->resident_bytes += branch.resident_bytes;
    usage->held_bytes += branch.held_bytes;
    if (branch.most_held_bytes > usage->most_held_bytes) {
        usage->most_held_bytes = branch.most_held_bytes;
        usage->largest = branch.largest;
    }
    if (branch.held_bytes > usage->most_held_by_branch_bytes) {
        usage->most_held_by_branch_bytes = branch.held_bytes;
        usage->largest_branch = child;
    }
}

/* A guardian is a fork, and its pages are counted with ours. */
static bool is_guardian(struct sf_arena *arena, pid_t pid)
{
    return getpgid(pid) == pid &&
           sf_same(read_text(arena, sf_arena_format(arena, "/proc/%d/comm", pid)), "sf-guardian\n");
}

static struct usage usage_of_tree(pid_t pid)
{
    struct sf_arena arena = {0};
    struct usage usage = usage_of_process(&arena, pid);
    glob_t threads = {0};
    glob(sf_arena_format(&arena, "/proc/%d/task/*/children", pid), GLOB_NOSORT, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char *rest = read_text(&arena, threads.gl_pathv[i]);
        for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
            if (pid != getpid() || !is_guardian(&arena, child))
                add_branch(&usage, child, usage_of_tree(child));
    }
    globfree(&threads);
    sf_arena_clear(&arena);
    return usage;
}

int64_t sf_memory_of_tree(pid_t pid)
{
    return usage_of_tree(pid).resident_bytes;
}

int64_t sf_memory_held_by_tree(pid_t pid)
{
    return usage_of_tree(pid).held_bytes;
}

pid_t sf_memory_culprit(pid_t pid, int64_t limit_bytes)
{
    struct usage all = usage_of_tree(getpid());
    return all.held_bytes > limit_bytes && all.largest_branch == pid ? usage_of_tree(pid).largest
                                                                     : 0;
}

int64_t sf_memory_of_self(void)
{
    struct sf_arena arena = {0};
    int64_t bytes = usage_of_process(&arena, getpid()).resident_bytes;
    sf_arena_clear(&arena);
    return bytes;
}
