#include "base/process.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/guardian.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEFAULT_PATIENCE_MS = 2000,
    GRACE_MARGIN_MS = 100, /* for SIGKILL to take effect before the grace is over */
    TICK_MS = 100,
    TICK_WITHOUT_PIDFD_MS = 5,
    MAX_LINE = 8192,
    READ_SIZE = 16384,
    MAX_FINAL_READS = 64, /* empties the largest pipe, whatever has left the group and writes on */
};

enum stage {
    RUNNING,
    INTERRUPTED,
    KILLED,
};

struct child {
    const struct sf_process *process;
    struct sf_process_result *result;
    struct sf_guardian guardian;
    pid_t pid;
    int pidfd, stdout_fd, stderr_fd; /* -1 when closed */
    size_t output_size;
    struct sf_buf stdout_line, stderr_line;

    enum stage stage;
    int64_t stage_ends_ms;
    int64_t grace_ends_ms;
    sf_status stopped_for; /* SF_OK unless we stopped it */
};

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* ---- Starting ---- */

/* A file rather than a pipe: no deadlock and no SIGPIPE, whether or not the program reads it. */
static int open_input(const struct sf_process *process)
{
    int fd = memfd_create("stdin", MFD_CLOEXEC);
    for (size_t done = 0; fd >= 0 && done < process->input_size;) {
        ssize_t written = pwrite(fd, (const char *)process->input + done,
                                 process->input_size - done, (off_t)done);
        if (written < 0)
            close_fd(&fd);
        else
            done += (size_t)written;
    }
    return fd;
}

/* Returns the program's end. */
static int open_pipe(int *our_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *our_end = ends[0];
    return ends[1];
}

/* posix_spawn() takes mutable strings for historical reasons, and does not change them. */
static char *const *as_mutable(const char *const *strings)
{
    union {
        const char *const *in;
        char *const *out;
    } cast = {.in = strings};
    return cast.out;
}

/* Returns an errno. */
static int spawn(struct child *child, const int stdio[3])
{
    const struct sf_process *process = child->process;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < 3; fd++)
        posix_spawn_file_actions_adddup2(&actions, stdio[fd], fd);
    posix_spawn_file_actions_addclosefrom_np(&actions, 3);
    if (process->directory)
        posix_spawn_file_actions_addchdir_np(&actions, process->directory);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setpgroup(&attributes, child->guardian.group);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);

    int cause =
        posix_spawnp(&child->pid, process->argv[0], &actions, &attributes,
                     as_mutable(process->argv), process->env ? as_mutable(process->env) : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

/* What spawn() has posix_spawn() do, which has no place for a function. Returns only if it fails.
 */
static void become_confined(const struct child *child, const int stdio[3], int *report_fd)
{
    const struct sf_process *process = child->process;
    if (setpgid(0, child->guardian.group) != 0 ||
        (process->directory && chdir(process->directory) != 0) ||
        !process->confine(process->confinement))
        return;
    for (int fd = 0; fd < 3; fd++)
        if (dup2(stdio[fd], fd) < 0)
            return;
    if (*report_fd != 3 && dup3(*report_fd, 3, O_CLOEXEC) < 0)
        return;
    *report_fd = 3;
    closefrom(4);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    execvpe(process->argv[0], as_mutable(process->argv),
            process->env ? as_mutable(process->env) : environ);
}

/* Returns an errno. */
static int spawn_confined(struct child *child, const int stdio[3])
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return errno;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    child->pid = fork();
    if (child->pid == 0) {
        become_confined(child, stdio, &report[1]);
        (void)!write(report[1], &errno, sizeof errno);
        _exit(127);
    }
    int cause = child->pid < 0 ? errno : 0;
    close(report[1]);
    if (child->pid > 0 && read(report[0], &cause, sizeof cause) > 0)
        waitpid(child->pid, NULL, 0);
    close(report[0]);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}

static sf_status explain_failed_start(const struct sf_process *process, int cause,
                                      struct sf_error *err)
{
    const char *name = process->argv[0];
    if (process->directory && access(process->directory, X_OK) != 0)
        return sf_fail(err, SF_ESYSTEM, "run %s in %s: %s", name, process->directory,
                       strerror(errno));
    if (cause == ENOENT && !strchr(name, '/'))
        return sf_fail(err, SF_ENOTFOUND, "run %s: not found in PATH; install it or give its path",
                       name);
    if (cause == ENOENT)
        return sf_fail(err, SF_ENOTFOUND, "run %s: no such file; check the path, and its #! line",
                       name);
    if (cause == EACCES || cause == ENOEXEC)
        return sf_fail(err, SF_ESYSTEM, "run %s: %s; it needs chmod +x, and a script a #! line",
                       name, strerror(cause));
    return sf_fail(err, SF_ESYSTEM, "run %s: %s", name, strerror(cause));
}

static sf_status start(struct child *child, struct sf_error *err)
{
    int stdio[3];
    stdio[0] = open_input(child->process);
    stdio[1] = open_pipe(&child->stdout_fd);
    stdio[2] = open_pipe(&child->stderr_fd);
    bool opened = stdio[0] >= 0 && stdio[1] >= 0 && stdio[2] >= 0;
    int cause = opened ? (child->process->confine ? spawn_confined : spawn)(child, stdio) : errno;
    for (int i = 0; i < 3; i++)
        close_fd(&stdio[i]);
    if (!opened || cause != 0)
        return explain_failed_start(child->process, cause, err);
    child->pidfd = (int)syscall(SYS_pidfd_open, child->pid, 0U);
    return SF_OK;
}

/* ---- Stopping ---- */

/* Only ever moves on: a second SIGINT would tell OpenTofu to leave without saving. */
static void stop(struct child *child, enum stage stage, sf_status why)
{
    if (child->stopped_for == SF_OK)
        child->stopped_for = why;
    if (stage <= child->stage)
        return;
    child->stage = stage;
    if (stage == INTERRUPTED) {
        int64_t patience_ms = child->process->patience_ms;
        child->stage_ends_ms = sf_now_ms() + (patience_ms > 0 ? patience_ms : DEFAULT_PATIENCE_MS);
        kill(-child->guardian.group, SIGINT);
    } else {
        child->stage_ends_ms = SF_NEVER;
        kill(-child->guardian.group, SIGKILL);
        /* It may have left the group, and we are about to wait for it. */
        if (child->pid > 0)
            kill(child->pid, SIGKILL);
    }
}

static void enforce_deadlines(struct child *child)
{
    const struct sf_process *process = child->process;
    int64_t now_ms = sf_now_ms();
    if (now_ms >= child->stage_ends_ms)
        stop(child, child->stage == RUNNING ? INTERRUPTED : KILLED, SF_ETIMEOUT);
    if (process->is_cancelled && process->is_cancelled(process->user))
        stop(child, INTERRUPTED, SF_ECANCELLED);
    if (!process->grace_ms)
        return;
    int64_t ends_ms = now_ms + sf_min(process->grace_ms(process->user), SF_NEVER) - GRACE_MARGIN_MS;
    if (ends_ms <= now_ms)
        stop(child, KILLED, SF_ECANCELLED);
    else if (llabs(ends_ms - child->grace_ends_ms) > GRACE_MARGIN_MS / 10)
        sf_guardian_set_deadline(&child->guardian, child->grace_ends_ms = ends_ms);
}

/* ---- Output ---- */

typedef void (*line_reader)(const char *line, void *user);

static void end_line(struct sf_buf *line, line_reader reader, void *user)
{
    if (line->size > 0)
        reader(line->data, user);
    sf_buf_truncate(line, 0);
}

static void take_lines(struct sf_buf *line, size_t max_line, const char *bytes, size_t size,
                       line_reader reader, void *user)
{
    for (size_t i = 0; reader && i < size; i++) {
        if (bytes[i] != '\n' && bytes[i] != '\r' && bytes[i] != '\0')
            sf_buf_add_char(line, bytes[i]);
        if (bytes[i] == '\n' || line->size >= max_line)
            end_line(line, reader, user);
    }
}

static void take_stdout(struct child *child, const char *bytes, size_t size)
{
    const struct sf_process *process = child->process;
    take_lines(&child->stdout_line, process->max_output, bytes, size, process->on_stdout,
               process->user);
    if (!child->process->output)
        return;
    child->output_size += size;
    if (child->output_size > child->process->max_output)
        stop(child, KILLED, SF_ETOOLARGE);
    else
        sf_buf_add(child->process->output, bytes, size);
}

static void keep_tail(struct sf_process_result *result, const char *bytes, size_t size)
{
    char *tail = result->stderr_tail;
    size_t room = sizeof result->stderr_tail - 1, had = strlen(tail);
    size_t added = size < room ? size : room;
    size_t kept = had < room - added ? had : room - added;
    memmove(tail, tail + had - kept, kept);
    for (const char *c = bytes + size - added; c < bytes + size; c++)
        if (*c != '\0')
            tail[kept++] = *c;
    tail[kept] = '\0';
}

static void take_stderr(struct child *child, const char *bytes, size_t size)
{
    keep_tail(child->result, bytes, size);
    take_lines(&child->stderr_line, MAX_LINE, bytes, size, child->process->on_stderr,
               child->process->user);
}

/* Returns false when there is nothing to read for now. */
static bool pump(struct child *child, int *fd, void (*take)(struct child *, const char *, size_t))
{
    if (*fd < 0)
        return false;
    char bytes[READ_SIZE];
    ssize_t size = read(*fd, bytes, sizeof bytes);
    if (size > 0)
        take(child, bytes, (size_t)size);
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        close_fd(fd);
    return size > 0;
}

static void drain(struct child *child)
{
    for (int i = 0; i < MAX_FINAL_READS && pump(child, &child->stdout_fd, take_stdout); i++)
        continue;
    for (int i = 0; i < MAX_FINAL_READS && pump(child, &child->stderr_fd, take_stderr); i++)
        continue;
    end_line(&child->stdout_line, child->process->on_stdout, child->process->user);
    end_line(&child->stderr_line, child->process->on_stderr, child->process->user);
}

/* ---- Waiting ---- */

static bool reap(struct child *child)
{
    int status = 0;
    struct rusage usage = {0};
    pid_t reaped = wait4(child->pid, &status, WNOHANG, &usage);
    if (reaped == 0)
        return false;
    child->result->cpu_ms = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
                            (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
    if (reaped > 0 && WIFEXITED(status))
        child->result->exit_code = WEXITSTATUS(status);
    else if (reaped > 0)
        child->result->signal = WTERMSIG(status);
    child->pid = 0;
    /* The guardian may have been the first to see the grace run out. */
    if (child->result->signal == SIGKILL && sf_now_ms() >= child->grace_ends_ms)
        stop(child, KILLED, SF_ECANCELLED);
    return true;
}

static void supervise(struct child *child)
{
    int cancel_fd = child->process->cancel_fd;
    do {
        if (child->process->on_tick)
            child->process->on_tick(child->pid, child->process->user);
        enforce_deadlines(child);
        struct pollfd fds[] = {
            {.fd = child->stage == RUNNING && cancel_fd > 0 ? cancel_fd : -1, .events = POLLIN},
            {.fd = child->stdout_fd, .events = POLLIN},
            {.fd = child->stderr_fd, .events = POLLIN},
            {.fd = child->pidfd, .events = POLLIN},
        };
        int64_t tick_ms = child->pidfd >= 0 ? TICK_MS : TICK_WITHOUT_PIDFD_MS;
        int64_t wait_ms = sf_max(sf_min(child->stage_ends_ms - sf_now_ms(), tick_ms), 0);
        poll(fds, SF_COUNT_OF(fds), (int)wait_ms);
        if (fds[0].revents)
            stop(child, INTERRUPTED, SF_ECANCELLED);
        if (fds[1].revents)
            pump(child, &child->stdout_fd, take_stdout);
        if (fds[2].revents)
            pump(child, &child->stderr_fd, take_stderr);
    } while (!reap(child));
}

static sf_status verdict(const struct child *child, struct sf_error *err)
{
    const struct sf_process *process = child->process;
    const struct sf_process_result *result = child->result;
    const char *name = process->argv[0];
    if (child->stopped_for == SF_ETIMEOUT)
        return sf_fail(err, SF_ETIMEOUT, "%s timed out after %s", name,
                       sf_duration_text(process->timeout_ms).text);
    if (child->stopped_for == SF_ETOOLARGE)
        return sf_fail(err, SF_ETOOLARGE, "%s printed more than the limit of %zu bytes", name,
                       process->max_output);
    if (child->stopped_for != SF_OK)
        return sf_fail(err, child->stopped_for, "%s was cancelled", name);
    if (result->signal != 0)
        return sf_fail(err, SF_ESERVER, "%s was ended by signal %d (%s)", name, result->signal,
                       strsignal(result->signal));
    if (result->exit_code < 0)
        return sf_fail(err, SF_ESYSTEM, "%s left no exit status; do not ignore SIGCHLD", name);
    if (result->exit_code != 0)
        return sf_fail(err, SF_ESERVER, "%s exited with status %d", name, result->exit_code);
    return SF_OK;
}

static bool is_cancelled(const struct sf_process *process)
{
    struct pollfd cancel = {.fd = process->cancel_fd, .events = POLLIN};
    return (process->cancel_fd > 0 && poll(&cancel, 1, 0) > 0) ||
           (process->is_cancelled && process->is_cancelled(process->user));
}

sf_status sf_process_run(const struct sf_process *process, struct sf_process_result *result,
                         struct sf_error *err)
{
    struct sf_process_result unwanted;
    struct child child = {
        .process = process,
        .result = result ? result : &unwanted,
        .pidfd = -1,
        .stdout_fd = -1,
        .stderr_fd = -1,
        .stage_ends_ms = process->timeout_ms > 0 ? sf_now_ms() + process->timeout_ms : SF_NEVER,
        .grace_ends_ms = SF_NEVER,
    };
    *child.result = (struct sf_process_result){.exit_code = -1};
    if (is_cancelled(process))
        return sf_fail(err, SF_ECANCELLED, "%s was cancelled", process->argv[0]);
    if (sf_guardian_start(&child.guardian, err) != SF_OK) {
        if (err)
            sf_wrap(err, "run %s", process->argv[0]);
        return SF_ESYSTEM;
    }

    sf_status status = start(&child, err);
    if (status == SF_OK) {
        supervise(&child);
        drain(&child);
        status = verdict(&child, err);
    }
    sf_guardian_finish(&child.guardian);
    close_fd(&child.pidfd);
    close_fd(&child.stdout_fd);
    close_fd(&child.stderr_fd);
    sf_buf_free(&child.stdout_line);
    sf_buf_free(&child.stderr_line);
    return status;
}
