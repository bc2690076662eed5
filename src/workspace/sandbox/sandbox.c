#include "workspace/sandbox/sandbox.h"

#include "base/file.h"
#include "workspace/sandbox/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct entrance {
    int ruleset;
    pid_t shard;
};

const char *sf_sandbox_lack(void)
{
    if (!sf_landlock_is_usable())
        return "Landlock, as of Linux 5.19";
    return sf_seccomp_is_usable() ? NULL : "seccomp filters";
}

/* For a shard that runs as root, whose other powers would get around Landlock. */
static bool keep_only_file_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) != 0)
        return false;
    uint32_t kept =
        sets[0].permitted & (1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER);
    struct __user_cap_data_struct less[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = kept, .permitted = kept}};
    return syscall(SYS_capset, &header, less) == 0;
}

static bool enter(void *user)
{
    const struct entrance *entrance = user;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && keep_only_file_capabilities() &&
           syscall(SYS_landlock_restrict_self, entrance->ruleset, 0) == 0 &&
           sf_seccomp_enter(entrance->shard);
}

sf_status sf_sandbox_run(const struct sf_file_rules *rules, struct sf_process process,
                         struct sf_process_result *result, struct sf_error *err)
{
    struct entrance entrance = {sf_landlock_ruleset(rules), getpid()};
    if (entrance.ruleset < 0) {
        *result = (struct sf_process_result){.exit_code = -1};
        return sf_fail(err, SF_ESYSTEM, "make a sandbox for %s: %s", process.argv[0],
                       strerror(errno));
    }
    process.confine = enter;
    process.confinement = &entrance;
    sf_status status = sf_process_run(&process, result, err);
    close(entrance.ruleset);
    return status;
}

sf_status sf_sandbox_read(const struct sf_file_rules *rules, const char *path, size_t max_size,
                          struct sf_buf *out)
{
    /* By its descriptor, so that the file that is judged is the one that is read. */
    int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return SF_ENOTFOUND;
    char opened[32], real[PATH_MAX];
    snprintf(opened, sizeof opened, "/proc/self/fd/%d", fd);
    struct stat file, proc;
    bool is_allowed = fstat(fd, &file) == 0 && S_ISREG(file.st_mode) &&
                      stat("/proc/self", &proc) == 0 && file.st_dev != proc.st_dev &&
                      realpath(opened, real) && sf_file_rules_allow_reading(rules, real);
    sf_status status = is_allowed ? sf_file_read(opened, max_size, out, NULL) : SF_EFORBIDDEN;
    close(fd);
    return status;
}
