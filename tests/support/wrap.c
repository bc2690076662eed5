#include "support/wrap.h"

#include "support/scratch.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#define PID_LINE "the command's pid is "

struct replica wrap_start(struct fleet *fleet, const char *shard, const char *const *flags,
                          const char *const *command)
{
    struct replica replica = {
        NULL, textf("%s.%d", shard ? shard : "pool", ++fleet->replicas_started), free_port()};
    const char *const *own =
        ARGV(binary_path("shardfleet"), "wrap", "--ring", fleet->ring->name,
             fleet_seat_flag(fleet, shard),
             textf("--metrics-bind-address=127.0.0.1:%d", replica.metrics_port));
    const char *script = "echo \"" PID_LINE "$$\" && exec \"$@\"";
    command = argv_join(ARGV("--", "sh", "-c", script, "sh"), command);
    replica.proc = proc_start(&(struct proc_options){
        .name = replica.id,
        .argv = argv_join(argv_join(own, flags), command),
        .env =
            ARGV(textf("PROBE_ID=%s", replica.id), textf("PROBE_JOURNAL=%s", fleet->journal),
                 textf("PROBE_CONTROLLERS=%s", fleet->controllers),
                 textf("PROBE_SHARD=%s", shard ? shard : "pool"), textf("TMPDIR=%s", temp_dir())),
        .any_exit = true,
    });
    return replica;
}

int wrap_starts(struct replica replica)
{
    return proc_log_count(replica.proc, PID_LINE);
}

void wrap_await_running(struct replica replica)
{
    EVENTUALLY(metric_value(replica.metrics_port, "shardfleet_wrap_running") == 1 &&
               wrap_starts(replica) == proc_log_count(replica.proc, "starting the command"));
}

static pid_t last_command(struct replica replica)
{
    long pid = 0;
    for (const char *at = proc_log(replica.proc); (at = strstr(at, PID_LINE));) {
        at += strlen(PID_LINE);
        pid = strtol(at, NULL, 10);
    }
    REQUIRE(pid > 0);
    return (pid_t)pid;
}

static bool command_is_gone(struct replica replica)
{
    return kill(last_command(replica), 0) != 0;
}

void wrap_kill(const struct fleet *fleet, struct replica replica)
{
    proc_kill(replica.proc);
    EVENTUALLY(command_is_gone(replica));
    journal_note(fleet, replica, "killed");
}

static bool stop(pid_t pid)
{
    return kill(pid, SIGSTOP) != 0 || text_contains(file_read(textf("/proc/%d/stat", pid)), ") T ");
}

/* Not between the check of its term and the sending of a write. Kubernetes has no fencing tokens,
 * so that one write would land after the thaw. */
static bool stop_between_events(pid_t pid)
{
    EVENTUALLY(stop(pid));
    long call = strtol(file_read(textf("/proc/%d/syscall", pid)), NULL, 10);
#ifdef SYS_epoll_wait
    bool was_waiting = call == SYS_epoll_wait;
#else
    bool was_waiting = call == SYS_epoll_pwait;
#endif
    if (!was_waiting)
        kill(pid, SIGCONT);
    return was_waiting;
}

void wrap_freeze_command(struct replica replica)
{
    EVENTUALLY(stop(last_command(replica)));
}

void wrap_freeze(const struct fleet *fleet, struct replica replica)
{
    wrap_await_running(replica);
    EVENTUALLY(stop_between_events(proc_pid(replica.proc)));
    wrap_freeze_command(replica);
    journal_note(fleet, replica, "killed");
}

void wrap_thaw(struct replica replica)
{
    REQUIRE(command_is_gone(replica));
    proc_signal(replica.proc, SIGCONT);
}

struct webhook_replica wrap_start_webhook(const struct fleet *fleet, const char *const *shards)
{
    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    for (; *shards; shards++)
        await_placement_on(fleet->ring, *shards);
    return webhook;
}

void wrap_drain(const struct fleet *fleet, const char *shard)
{
    RUN_OK(binary_path("shardfleet"), "drain", fleet->ring->name, shard);
}
