/* A process writes to anonymous files, never to pipes, so it cannot block on a test that is not
 * reading, and the test can read its log at any time. */
#include "support/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/scratch.h"

enum {
    RUNNING = -1,
    EXIT_TIMEOUT_S = 240,
    LOG_TAIL_BYTES = 6000,
};

struct proc {
    struct proc *next;
    const char *name;
    pid_t pid;
    _Atomic int status;
    int out_fd;
    int err_fd; /* the same as out_fd for a process with one log */
    bool any_exit;
    _Atomic bool awaited; /* the test has seen to its exit status */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct proc *_Atomic started; /* newest first; nothing is ever removed */

static size_t list_length(const char *const *list)
{
    size_t length = 0;
    while (list && list[length])
        length++;
    return length;
}

const char *const *argv_join(const char *const *first, const char *const *second)
{
    size_t split = list_length(first);
    size_t length = split + list_length(second);
    const char **joined = test_alloc((length + 1) * sizeof *joined);
    for (size_t i = 0; i < length; i++)
        joined[i] = i < split ? first[i] : second[i - split];
    return joined;
}

static bool names_variable(const char *const *changes, const char *entry)
{
    size_t length = strcspn(entry, "=");
    for (size_t i = 0; changes && changes[i]; i++)
        if (strcspn(changes[i], "=") == length && strncmp(changes[i], entry, length) == 0)
            return true;
    return false;
}

static const char **child_environment(const char *const *changes)
{
    /* A child that is itself a Criterion runner would take this for an order to be a worker. */
    changes = argv_join(changes, ARGV("BXFI_MAP"));
    const char *const *inherited = (const char *const *)environ;
    const char **result =
        test_alloc((list_length(inherited) + list_length(changes) + 1) * sizeof *result);
    size_t length = 0;
    for (size_t i = 0; inherited[i]; i++)
        if (!names_variable(changes, inherited[i]))
            result[length++] = inherited[i];
    for (size_t i = 0; changes[i]; i++)
        if (strchr(changes[i], '='))
            result[length++] = changes[i];
    return result;
}

static int anonymous_file(const char *content)
{
    int fd = memfd_create("test", MFD_CLOEXEC);
    REQUIRE(fd >= 0);
    size_t length = strlen(content);
    REQUIRE(pwrite(fd, content, length, 0) == (ssize_t)length);
    REQUIRE(fcntl(fd, F_SETFL, O_APPEND) == 0);
    return fd;
}

/* The caller frees the result: logs are polled, and keeping every copy would add up. */
static char *read_all(int fd)
{
    struct stat status;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    char *text = calloc(1, size + 1);
    if (!text || (size && pread(fd, text, size, 0) < 0))
        abort();
    return text;
}

static _Noreturn void become(const struct proc *proc, const struct proc_options *options,
                             const char **environment, int input_fd)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(input_fd, STDIN_FILENO);
    dup2(proc->out_fd, STDOUT_FILENO);
    dup2(proc->err_fd, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    if (!options->directory || chdir(options->directory) == 0)
        execvpe(options->argv[0], (char *const *)options->argv, (char *const *)environment);
    perror(options->argv[0]);
    _exit(127);
}

static struct proc *spawn(const struct proc_options *options, bool separate_stderr)
{
    struct proc *proc = test_alloc(sizeof *proc);
    proc->name = textf("%s", options->name ? options->name : basename(options->argv[0]));
    proc->any_exit = options->any_exit;
    proc->status = RUNNING;
    proc->out_fd = anonymous_file("");
    proc->err_fd = separate_stderr ? anonymous_file("") : proc->out_fd;

    const char **environment = child_environment(options->env);
    int input_fd = anonymous_file(options->input ? options->input : "");
    pid_t pid = fork();
    if (pid == 0)
        become(proc, options, environment, input_fd);
    close(input_fd);
    if (pid < 0)
        test_fail("start %s: %s", proc->name, strerror(errno));
    proc->pid = pid;
    return proc;
}

static void check_sanitizers(const struct proc *proc, const char *log)
{
    static const char *const markers[] = {"ERROR: AddressSanitizer", "ERROR: LeakSanitizer",
                                          "WARNING: ThreadSanitizer", ": runtime error: "};
    for (size_t i = 0; i < sizeof markers / sizeof *markers; i++) {
        const char *report = strstr(log, markers[i]);
        if (!report)
            continue;
        while (report > log && report[-1] != '\n')
            report--;
        fprintf(stderr, "%.*s\n", 2 * LOG_TAIL_BYTES, report);
        test_fail("%s (pid %d) has the sanitizer's report above", proc->name, proc->pid);
    }
}

static void finish(void *argument)
{
    struct proc *proc = argument;
    if (!proc->awaited)
        proc_stop(proc);
    check_sanitizers(proc, proc_log(proc));
}

struct proc *proc_start(const struct proc_options *options)
{
    struct proc *proc = spawn(options, false);
    pthread_mutex_lock(&lock);
    proc->next = started;
    started = proc;
    pthread_mutex_unlock(&lock);
    test_defer(finish, proc);
    return proc;
}

pid_t proc_pid(const struct proc *proc)
{
    return proc->pid;
}

bool proc_running(struct proc *proc)
{
    int status;
    pthread_mutex_lock(&lock);
    if (proc->status == RUNNING && waitpid(proc->pid, &status, WNOHANG) == proc->pid)
        proc->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    pthread_mutex_unlock(&lock);
    return proc->status == RUNNING;
}

void proc_signal(struct proc *proc, int signal_number)
{
    if (proc_running(proc))
        kill(proc->pid, signal_number);
}

int proc_wait(struct proc *proc)
{
    proc->awaited = true;
    int64_t deadline_ms = test_now_ms() + EXIT_TIMEOUT_S * 1000LL;
    while (proc_running(proc)) {
        if (test_now_ms() > deadline_ms) {
            kill(-proc->pid, SIGKILL);
            test_fail("%s (pid %d) did not exit in %d s", proc->name, proc->pid, EXIT_TIMEOUT_S);
        }
        test_sleep_ms(5);
    }
    return proc->status;
}

void proc_stop(struct proc *proc)
{
    proc_signal(proc, SIGCONT);
    proc_signal(proc, SIGTERM);
    int status = proc_wait(proc);
    if (status != 0 && !proc->any_exit)
        test_fail("%s (pid %d) exited with status %d, not 0", proc->name, proc->pid, status);
}

void proc_kill(struct proc *proc)
{
    proc_signal(proc, SIGKILL);
    proc_wait(proc);
}

const char *proc_log(const struct proc *proc)
{
    return test_keep(read_all(proc->out_fd));
}

int proc_log_count(const struct proc *proc, const char *needle)
{
    char *log = read_all(proc->out_fd);
    int count = text_count(log, needle);
    free(log);
    return count;
}

bool proc_logged(const struct proc *proc, const char *needle)
{
    return proc_log_count(proc, needle) > 0;
}

struct run_result proc_run(const struct proc_options *options)
{
    struct proc *proc = spawn(options, true);
    struct run_result result = {.status = proc_wait(proc)};
    result.out = test_keep(read_all(proc->out_fd));
    result.err = test_keep(read_all(proc->err_fd));
    close(proc->out_fd);
    close(proc->err_fd);
    check_sanitizers(proc, result.err);
    return result;
}

const char *proc_output(const struct proc_options *options)
{
    struct run_result result = proc_run(options);
    if (result.status == 0)
        return result.out;
    const char *command = options->argv[0];
    for (size_t i = 1; options->argv[i]; i++)
        command = textf("%s %s", command, options->argv[i]);
    test_fail("`%s` exited with status %d:\n%s%s", command, result.status, result.out, result.err);
}

void proc_show_logs(void)
{
    static _Atomic bool shown;
    if (shown)
        return; /* one failure tends to bring on others during the clean-up */
    shown = true;
    for (struct proc *proc = started; proc; proc = proc->next) {
        const char *log = proc_log(proc);
        size_t length = strlen(log);
        const char *state = proc_running(proc) ? "running" : textf("exited %d", proc->status);
        fprintf(stderr, "----- %s (pid %d, %s) -----\n%s\n", proc->name, proc->pid, state,
                length > LOG_TAIL_BYTES ? log + length - LOG_TAIL_BYTES : log);
    }
}
