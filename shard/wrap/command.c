#include "shard/wrap/command.h"

#include "base/buf.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

sf_status sf_wrapped_command_open(struct sf_wrapped_command *command, char *const *argv,
                                  struct sf_error *err)
{
    int ends[2];
    /* A file, as a pod's environment can be larger than a message. */
    int environment = memfd_create("environment", MFD_CLOEXEC);
    if (environment < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return sf_fail(err, SF_ESYSTEM, "prepare to run %s: %s", argv[0], strerror(errno));

    prctl(PR_SET_CHILD_SUBREAPER, 1); /* should the warden be killed, its charges fall to us */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        sf_warden_run(argv, ends[1], environment);
    }
    int cause = errno;
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (pid < 0)
        return sf_fail(err, SF_ESYSTEM, "prepare to run %s: fork: %s", argv[0], strerror(cause));
    *command = (struct sf_wrapped_command){argv[0], false, ends[0], environment, pid};
    return SF_OK;
}

void sf_wrapped_command_close(struct sf_wrapped_command *command)
{
    if (!command->name)
        return;
    close(command->lifeline);
    close(command->environment);
    while (command->warden && waitpid(command->warden, NULL, 0) < 0 && errno == EINTR)
        continue;
}

static void tell_warden(const struct sf_wrapped_command *command, struct sf_warden_order order)
{
    send(command->lifeline, &order, sizeof order, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void sf_wrapped_command_start(struct sf_wrapped_command *command, const char *const *environment,
                              int64_t deadline_ms)
{
    struct sf_buf text = {0};
    for (; *environment; environment++)
        sf_buf_add(&text, *environment, strlen(*environment) + 1);
    if (ftruncate(command->environment, 0) != 0 ||
        pwrite(command->environment, text.data, text.size, 0) != (ssize_t)text.size)
        abort(); /* it is memory that has run out */
    sf_buf_free(&text);
    command->alive = true;
    tell_warden(command, (struct sf_warden_order){SF_WARDEN_START, 0, deadline_ms});
}

void sf_wrapped_command_extend(const struct sf_wrapped_command *command, int64_t deadline_ms)
{
    tell_warden(command, (struct sf_warden_order){SF_WARDEN_EXTEND, 0, deadline_ms});
}

void sf_wrapped_command_signal(const struct sf_wrapped_command *command, int signal)
{
    tell_warden(command, (struct sf_warden_order){SF_WARDEN_SIGNAL, signal});
}

bool sf_wrapped_command_take_end(struct sf_wrapped_command *command, struct sf_command_end *end)
{
    if (!command->warden)
        return false;
    ssize_t size = recv(command->lifeline, end, sizeof *end, MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (size <= 0) {
        sf_kill_descendants();
        command->warden = 0;
        *end = (struct sf_command_end){SF_COMMAND_UNGUARDED};
    }
    command->alive = false;
    return true;
}
