#include "base/process.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/e2e.h"

#define SH(script) ARGV("sh", "-c", script)

TestSuite(process, .fini = test_finish, .timeout = 180);

static struct sf_error err;
static struct sf_process_result result;

static const char *output_of(struct sf_process process)
{
    struct sf_buf output = {0};
    process.output = &output;
    process.max_output = 8 << 20;
    cr_assert_eq(sf_process_run(&process, &result, &err), SF_OK, "%s", err.message);
    return test_keep(sf_buf_take(&output));
}

/* A zombie counts as gone: nothing may be reaping orphans here. */
static bool is_gone(const char *pid_line)
{
    long pid = strtol(pid_line, NULL, 10);
    cr_assert_gt(pid, 1);
    char stat[256] = "";
    int fd = open(textf("/proc/%ld/stat", pid), O_RDONLY);
    if (fd < 0)
        return true;
    bool is_read = read(fd, stat, sizeof stat - 1) > 0;
    close(fd);
    return !is_read || text_contains(stat, ") Z ");
}

Test(process, passes_arguments_through_no_shell)
{
    const char *said = output_of((struct sf_process){.argv = ARGV("echo", "$HOME; `id` *")});
    cr_assert_str_eq(said, "$HOME; `id` *\n");
}

Test(process, gives_exactly_the_environment_and_directory_asked_for)
{
    cr_assert_str_eq(output_of((struct sf_process){.argv = ARGV("env"), .env = ARGV("A=1")}),
                     "A=1\n");
    cr_assert_str_eq(output_of((struct sf_process){.argv = ARGV("pwd"), .directory = "/"}), "/\n");
}

Test(process, moves_megabytes_both_ways_and_does_not_mind_unread_input)
{
    size_t size = 4 << 20;
    char *input = memset(test_alloc(size + 1), 'x', size);
    struct sf_process process = {.argv = ARGV("cat"), .input = input, .input_size = size};
    cr_assert(strcmp(output_of(process), input) == 0);
    process.argv = ARGV("true");
    cr_assert_str_eq(output_of(process), "");
}

Test(process, passes_on_no_descriptor_signal_mask_or_ignored_signal)
{
    int inheritable = fcntl(STDERR_FILENO, F_DUPFD, 50);
    cr_assert_geq(inheritable, 50);
    cr_assert_str_eq(output_of((struct sf_process){.argv = SH("ls /proc/$$/fd; true")}),
                     "0\n1\n2\n");
    close(inheritable);

    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGPIPE, SIG_IGN);
    cr_assert_eq(sf_process_run(&(struct sf_process){.argv = SH("kill -INT $$")}, &result, &err),
                 SF_ESERVER);
    cr_assert_eq(result.signal, SIGINT);
    sf_process_run(&(struct sf_process){.argv = SH("kill -PIPE $$")}, &result, &err);
    cr_assert_eq(result.signal, SIGPIPE);
}

static void collect(const char *line, void *lines)
{
    sf_buf_printf(lines, "<%s>", line);
}

Test(process, reports_the_exit_status_and_stderr)
{
    struct sf_buf lines = {0};
    struct sf_process process = {
        .argv = SH("printf 'one\\r\\ntwo' >&2; exit 3"), .on_stderr = collect, .user = &lines};
    cr_assert_eq(sf_process_run(&process, &result, &err), SF_ESERVER);
    cr_assert_eq(result.exit_code, 3);
    cr_assert_str_eq(err.message, "sh exited with status 3");
    cr_assert_str_eq(test_keep(sf_buf_take(&lines)), "<one><two>");
}

Test(process, keeps_the_end_of_a_long_stderr)
{
    output_of((struct sf_process){.argv = SH("seq 100000 >&2")});
    size_t size = strlen(result.stderr_tail);
    cr_assert_eq(size, sizeof result.stderr_tail - 1);
    cr_assert_str_eq(result.stderr_tail + size - 13, "99999\n100000\n");
}

Test(process, says_why_a_program_cannot_start)
{
    struct sf_process process = {.argv = ARGV("no-such-program")};
    cr_assert_eq(sf_process_run(&process, NULL, &err), SF_ENOTFOUND);
    cr_assert(text_contains(err.message, "no-such-program: not found in PATH"));

    process.argv = ARGV(temp_file("plain", "text"));
    cr_assert_eq(sf_process_run(&process, NULL, &err), SF_ESYSTEM);
    cr_assert(text_contains(err.message, "chmod +x"));

    process = (struct sf_process){.argv = ARGV("true"), .directory = "/no/such/directory"};
    cr_assert_eq(sf_process_run(&process, NULL, &err), SF_ESYSTEM);
    cr_assert(text_contains(err.message, "/no/such/directory"));
}

Test(process, stops_a_program_that_prints_too_much)
{
    struct sf_buf output = {0};
    struct sf_process process = {.argv = ARGV("yes"), .output = &output, .max_output = 100000};
    cr_assert_eq(sf_process_run(&process, NULL, &err), SF_ETOOLARGE);
    cr_assert_leq(output.size, 100000);
    sf_buf_free(&output);
}

Test(process, times_out)
{
    struct sf_process process = {.argv = ARGV("sleep", "600"), .timeout_ms = 50};
    cr_assert_eq(sf_process_run(&process, &result, &err), SF_ETIMEOUT);
    cr_assert_str_eq(err.message, "sleep timed out after 50ms");
}

/* The scripts below write to stderr once they are ready to be cancelled. */
static void cancel(const char *line, void *fd)
{
    (void)line;
    eventfd_write(*(int *)fd, 1);
}

static sf_status run_and_cancel(struct sf_process process)
{
    int fd = eventfd(0, EFD_CLOEXEC);
    process.cancel_fd = fd;
    process.on_stderr = cancel;
    process.user = &fd;
    sf_status status = sf_process_run(&process, &result, &err);
    close(fd);
    return status;
}

Test(process, lets_a_cancelled_program_finish_what_it_does_on_an_interrupt)
{
    struct sf_process process = {
        .argv = SH("trap 'sleep 0.2; exit 7' INT; echo >&2 ready; while :; do sleep 0.01; done"),
        .patience_ms = 120 * 1000,
    };
    cr_assert_eq(run_and_cancel(process), SF_ECANCELLED);
    cr_assert_eq(result.exit_code, 7);
}

Test(process, kills_a_group_that_ignores_the_interrupt)
{
    struct sf_process process = {.argv = SH("trap '' INT; sleep 600 & echo $! >&2; wait"),
                                 .patience_ms = 50};
    cr_assert_eq(run_and_cancel(process), SF_ECANCELLED);
    cr_assert_eq(result.signal, SIGKILL);
    EVENTUALLY(is_gone(result.stderr_tail));
}

Test(process, starts_nothing_once_cancelled)
{
    const char *mark = textf("%s/ran", temp_dir());
    struct sf_process process = {.argv = ARGV("touch", mark), .cancel_fd = eventfd(1, 0)};
    cr_assert_eq(sf_process_run(&process, NULL, &err), SF_ECANCELLED);
    cr_assert_not(file_exists(mark));
}

Test(process, leaves_nothing_of_the_group_behind)
{
    const char *straggler = output_of((struct sf_process){.argv = SH("sleep 600 & echo $!")});
    EVENTUALLY(is_gone(straggler));
    cr_assert_eq(waitpid(-1, NULL, WNOHANG), -1, "a child was left unreaped");
}

static int64_t until(void *deadline_ms)
{
    return *(int64_t *)deadline_ms - test_now_ms();
}

Test(process, kills_the_group_when_the_grace_runs_out)
{
    int64_t deadline_ms = test_now_ms() + 300;
    struct sf_process process = {
        .argv = ARGV("sleep", "600"), .grace_ms = until, .user = &deadline_ms};
    cr_assert_eq(sf_process_run(&process, &result, &err), SF_ECANCELLED);
    cr_assert_eq(result.signal, SIGKILL);
}

static int64_t two_seconds(void *unused)
{
    (void)unused;
    return 2000;
}

Test(process, outlives_a_grace_that_keeps_moving)
{
    output_of((struct sf_process){.argv = ARGV("sleep", "2.5"), .grace_ms = two_seconds});
}

/* Forks a stand-in for a shard. Returns the file that has the pid of its program's own child. */
static const char *start_shard(int64_t (*grace_ms)(void *), pid_t *shard)
{
    const char *pid_file = textf("%s/pid", temp_dir());
    const char *script = textf("sleep 600 & sleep 0.2; echo $! >%s; wait", pid_file);
    *shard = fork();
    if (*shard == 0)
        _exit(sf_process_run(&(struct sf_process){.argv = SH(script), .grace_ms = grace_ms}, NULL,
                             NULL));
    EVENTUALLY(text_contains(file_read(pid_file), "\n"));
    return file_read(pid_file);
}

Test(process, the_group_dies_with_a_shard_that_is_killed)
{
    pid_t shard;
    const char *grandchild = start_shard(NULL, &shard);
    cr_assert_not(is_gone(grandchild));
    kill(shard, SIGKILL);
    waitpid(shard, NULL, 0);
    EVENTUALLY(is_gone(grandchild));
}

Test(process, the_group_dies_when_the_grace_of_a_frozen_shard_runs_out)
{
    pid_t shard;
    const char *grandchild = start_shard(two_seconds, &shard);
    kill(shard, SIGSTOP);
    EVENTUALLY(is_gone(grandchild));
    kill(shard, SIGCONT);
    int status;
    waitpid(shard, &status, 0);
    cr_assert_eq(WEXITSTATUS(status), SF_ECANCELLED);
}
