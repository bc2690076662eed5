/* A process group would miss a descendant that leaves it, as a daemon does. So the warden is a
 * subreaper: whatever loses its parent becomes the warden's child, and it kills its children until
 * it has none. It is forked before the supervisor has threads, and may call anything. */
#include "shard/wrap/warden.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_SLEEP_MS = 200, /* poll() does not count the time that the machine is suspended */
    MAX_STAT_SIZE = 4096,
};

struct warden {
    char *const *argv;
    int lifeline;
    int environment;
    pid_t command; /* 0 while there is none */
    int64_t deadline_ms;
};

/* Killing */

static bool is_our_child(const char *pid)
{
    char *path = sf_format("/proc/%s/stat", pid);
    struct sf_buf stat = {0};
    sf_file_read(path, MAX_STAT_SIZE, &stat, NULL);
    /* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
    const char *rest = strrchr(sf_buf_text(&stat), ')');
    bool ours = rest && strlen(rest) > 4 && strtol(rest + 4, NULL, 10) == getpid();
    sf_buf_free(&stat);
    free(path);
    return ours;
}

/* Only children: until we reap one, its pid cannot pass to another process. */
static void kill_children(void)
{
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && is_our_child(entry->d_name)) {
            kill(-pid, SIGKILL);
            kill(pid, SIGKILL);
        }
    }
    if (processes)
        closedir(processes);
}

void sf_kill_descendants(void)
{
    for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0;) {
        if (reaped == 0) {
            kill_children();
            poll(NULL, 0, 1);
        }
    }
}

static void end_command(struct warden *warden, struct sf_command_end end)
{
    if (warden->command)
        kill(-warden->command, SIGKILL);
    sf_kill_descendants();
    warden->command = 0;
    send(warden->lifeline, &end, sizeof end, MSG_NOSIGNAL);
}

/* Starting */

static char **read_environment(int file)
{
    off_t size = lseek(file, 0, SEEK_END);
    char *text = sf_calloc((size_t)size + 1, 1);
    char **variables = NULL;
    size_t count = 0;
    if (pread(file, text, (size_t)size, 0) != size)
        abort();
    SF_PUSH(variables, count, text);
    for (char *next = text + strlen(text) + 1; next < text + size; next += strlen(next) + 1)
        SF_PUSH(variables, count, next);
    SF_PUSH(variables, count, NULL);
    return variables;
}

static _Noreturn void become_command(const struct warden *warden, pid_t parent, int failures)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvpe(warden->argv[0], warden->argv, read_environment(warden->environment));
    int cause = errno;
    _exit(write(failures, &cause, sizeof cause) > 0 ? 127 : 126);
}

/* Returns an errno. */
static int start_command(struct warden *warden)
{
    int failures[2];
    if (pipe2(failures, O_CLOEXEC) != 0)
        return errno;
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0)
        become_command(warden, parent, failures[1]);
    int cause = pid < 0 ? errno : 0;
    close(failures[1]);
    if (pid > 0 && read(failures[0], &cause, sizeof cause) <= 0)
        warden->command = pid;
    close(failures[0]);
    return cause;
}

/* Watching */

static void obey(struct warden *warden, const struct sf_warden_order *order)
{
    if (order->type == SF_WARDEN_SIGNAL) {
        if (warden->command)
            kill(warden->command, order->signal);
        return;
    }
    warden->deadline_ms = order->deadline_ms;
    if (order->type != SF_WARDEN_START)
        return;
    /* The supervisor may have been frozen just before it gave the order. */
    if (sf_now_ms() >= warden->deadline_ms) {
        end_command(warden, (struct sf_command_end){SF_COMMAND_OVERDUE});
        return;
    }
    int cause = start_command(warden);
    if (cause)
        end_command(warden, (struct sf_command_end){SF_COMMAND_UNSTARTED, cause});
}

/* The command is left a zombie until its group has been killed, so that the id stays its own. */
static void reap(struct warden *warden)
{
    siginfo_t child = {0};
    while (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid) {
        int status = child.si_status + (child.si_code == CLD_EXITED ? 0 : 128);
        if (child.si_pid == warden->command)
            end_command(warden, (struct sf_command_end){SF_COMMAND_EXITED, status});
        else
            waitpid(child.si_pid, NULL, 0);
        child.si_pid = 0;
    }
}

static int open_child_signals(void)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    return signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
}

_Noreturn void sf_warden_run(char *const *argv, int lifeline, int environment)
{
    struct warden warden = {argv, lifeline, environment};
    setpgid(0, 0); /* what stops or kills the supervisor's group must miss us */
    prctl(PR_SET_NAME, "sf-warden");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct pollfd inputs[] = {{lifeline, POLLIN}, {open_child_signals(), POLLIN}};
    for (;;) {
        int64_t left_ms = sf_max(warden.deadline_ms - sf_now_ms(), 0);
        poll(inputs, SF_COUNT_OF(inputs), warden.command ? (int)sf_min(left_ms, MAX_SLEEP_MS) : -1);
        struct signalfd_siginfo unused;
        while (read(inputs[1].fd, &unused, sizeof unused) > 0)
            continue;
        reap(&warden);

        struct sf_warden_order order;
        ssize_t size;
        while ((size = recv(lifeline, &order, sizeof order, MSG_DONTWAIT)) > 0)
            obey(&warden, &order);
        if (size == 0 || errno != EAGAIN)
            break;
        if (warden.command && sf_now_ms() >= warden.deadline_ms)
            end_command(&warden, (struct sf_command_end){SF_COMMAND_OVERDUE});
    }
    end_command(&warden, (struct sf_command_end){SF_COMMAND_OVERDUE});
    _exit(0);
}
