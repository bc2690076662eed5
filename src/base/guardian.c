/* PR_SET_PDEATHSIG fires when the spawning thread ends and misses grandchildren, so each group has
 * a forked process that only waits on a socket. It does not exec, since a program that links the
 * library has no helper binary to offer: it may therefore make async-signal-safe calls only. */
#include "base/guardian.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A copy of a socket, a file lock or another guardian's lifeline would keep it alive. */
static void close_all_but_stdin(void)
{
    if (syscall(SYS_close_range, 1U, UINT_MAX, 0U) == 0)
        return;
    struct rlimit limit = {.rlim_cur = 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    for (int fd = 1; fd < sf_min((int64_t)limit.rlim_cur, 1 << 20); fd++)
        close(fd);
}

static void wait_for_the_end(void)
{
    int64_t deadline_ms = SF_NEVER;
    for (;;) {
        struct pollfd lifeline = {.fd = STDIN_FILENO, .events = POLLIN};
        int64_t left_ms = sf_max(deadline_ms - sf_now_ms(), 0);
        int ready = poll(&lifeline, 1, (int)sf_min(left_ms, INT_MAX));
        if (ready == 0 && left_ms == 0)
            return;
        if (ready > 0 && read(STDIN_FILENO, &deadline_ms, sizeof deadline_ms) <= 0)
            return;
    }
}

static _Noreturn void guard(int lifeline)
{
    /* Without a group of its own, the kill below would hit the parent's. */
    if (setpgid(0, 0) != 0)
        _exit(1);
    prctl(PR_SET_NAME, "sf-guardian");
    dup2(lifeline, STDIN_FILENO);
    close_all_but_stdin();
    wait_for_the_end();
    kill(0, SIGKILL);
    _exit(1);
}

sf_status sf_guardian_start(struct sf_guardian *guardian, struct sf_error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return sf_fail(err, SF_ESYSTEM, "socketpair: %s", strerror(errno));

    /* The guardian keeps this mask, so it survives the group's SIGINT and runs no handler. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        guard(ends[1]);
    int cause = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return sf_fail(err, SF_ESYSTEM, "fork: %s", strerror(cause));
    }
    /* Both sides do this, so the group exists whichever runs first. */
    setpgid(pid, pid);
    *guardian = (struct sf_guardian){.group = pid, .lifeline = ends[0]};
    return SF_OK;
}

void sf_guardian_set_deadline(const struct sf_guardian *guardian, int64_t deadline_ms)
{
    send(guardian->lifeline, &deadline_ms, sizeof deadline_ms, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void sf_guardian_finish(struct sf_guardian *guardian)
{
    kill(-guardian->group, SIGKILL);
    close(guardian->lifeline);
    while (waitpid(guardian->group, NULL, 0) < 0 && errno == EINTR)
        continue;
}
