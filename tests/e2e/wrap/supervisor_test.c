/* A shard with a selector and no ring, whose command is mostly a shell script. */
#include "support/e2e.h"
#include "support/fault_proxy.h"
#include "support/fleet.h"

#include <stdlib.h>

E2E_SUITE(supervisor);

static const char *const *wrapped(const char *const *flags, const char *const *command)
{
    const char *const *own = ARGV(binary_path("shardfleet"), "wrap", "--leader-election-namespace",
                                  test_namespace(), "--shard-label-selector=key=a");
    return argv_join(argv_join(own, flags), argv_join(ARGV("--"), command));
}

static struct proc *start(const char *const *flags, const char *const *command)
{
    return proc_start(&(struct proc_options){.argv = wrapped(flags, command),
                                             .env = ARGV(textf("TMPDIR=%s", temp_dir()))});
}

static struct run_result run(const char *const *flags, const char *const *command)
{
    return proc_run(&(struct proc_options){.argv = wrapped(flags, command), .input = "input"});
}

#define SCRIPT(text) ARGV("sh", "-c", text)
#define UNTIL_TERMINATED "trap 'exit 0' TERM; echo at work; while :; do sleep 0.05; done"

Test(supervisor, passes_on_input_output_and_the_exit_status)
{
    struct run_result result = run(NULL, SCRIPT("cat; echo complaint >&2; exit 7"));
    cr_assert_eq(result.status, 7);
    cr_assert_str_eq(result.out, "input");
    REQUIRE(text_contains(result.err, "complaint\n"));
    REQUIRE(json_is(api_get(LEASES, test_namespace()).json, "/items/0/spec/holderIdentity", ""));
    cr_assert_eq(run(NULL, SCRIPT("kill -USR1 $$")).status, 128 + SIGUSR1);
}

Test(supervisor, says_why_a_command_cannot_be_run)
{
    struct run_result result = run(NULL, ARGV("no-such-controller"));
    cr_assert_eq(result.status, 127);
    REQUIRE(text_contains(result.err, "run no-such-controller: No such file"));
    cr_assert_eq(run(NULL, ARGV(temp_file("manual", "not a program"))).status, 126);
}

Test(supervisor, names_the_flag_that_is_wrong)
{
    const char *const *const mistakes[] = {
        ARGV("--controller-lease", "no-namespace"),
        ARGV("--controller-metrics-url", ":8080"),
        ARGV("--resource", "Pods,Jobs"),
        ARGV("--resource", "pods", "--ring", "any"),
        ARGV("--kube-api-budget-scope", "fleet", "--redis-url=redis://127.0.0.1:1"),
    };
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        struct run_result result = run(mistakes[i], ARGV("true"));
        cr_assert_eq(result.status, 2, "%s", result.err);
        cr_assert(text_contains(result.err, mistakes[i][0]), "%s", result.err);
    }
    cr_assert_eq(run(NULL, NULL).status, 2);
}

Test(supervisor, passes_on_signals)
{
    struct proc *leader =
        start(NULL, SCRIPT("trap 'echo reloaded' HUP; trap 'exit 5' INT; " UNTIL_TERMINATED));
    EVENTUALLY(proc_logged(leader, "at work"));
    proc_signal(leader, SIGHUP);
    EVENTUALLY(proc_logged(leader, "reloaded"));
    proc_signal(leader, SIGINT);
    cr_assert_eq(proc_wait(leader), 5);
}

Test(supervisor, kills_a_command_that_outstays_the_graceful_timeout)
{
    struct proc *leader = start(ARGV("--graceful-shutdown-timeout=300ms"),
                                SCRIPT("trap '' TERM; echo at work; sleep 600"));
    EVENTUALLY(proc_logged(leader, "at work"));
    proc_signal(leader, SIGTERM);
    cr_assert_eq(proc_wait(leader), 128 + SIGKILL);
}

/* It and a daemon of its own hold a lock, so a second one can tell that either is still alive. */
static const char *const *exclusive_command(void)
{
    return argv_join(SCRIPT(textf("exec 9>%s; flock -n 9 || echo overlap; (setsid sleep 600 &); %s",
                                  temp_file("lock", ""), UNTIL_TERMINATED)),
                     NULL);
}

struct pair {
    struct proc *leader, *standby;
};

static struct pair start_pair(const char *const *leader_flags)
{
    const char *const *command = exclusive_command();
    struct pair pair = {start(argv_join(ARGV(BRIEF_LEASE), leader_flags), command)};
    EVENTUALLY(proc_logged(pair.leader, "at work"));
    int port = free_port();
    pair.standby =
        start(ARGV(BRIEF_LEASE, textf("--health-probe-bind-address=127.0.0.1:%d", port),
                   textf("--controller-liveness-url=http://127.0.0.1:%d/healthz", free_port())),
              command);
    EVENTUALLY(local_get(port, "/readyz").status == 200);
    REQUIRE(local_get(port, "/healthz").status == 200);
    REQUIRE(!proc_logged(pair.standby, "at work"));
    return pair;
}

static void expect_takeover(struct pair pair)
{
    EVENTUALLY(proc_logged(pair.standby, "at work"));
    REQUIRE(!proc_logged(pair.standby, "overlap"));
}

Test(supervisor, a_standby_takes_over_from_one_that_stops)
{
    struct pair pair = start_pair(NULL);
    proc_stop(pair.leader);
    expect_takeover(pair);
}

Test(supervisor, the_command_dies_with_one_that_is_killed)
{
    struct pair pair = start_pair(NULL);
    proc_kill(pair.leader);
    expect_takeover(pair);
}

Test(supervisor, the_command_dies_before_the_lease_of_one_that_is_frozen)
{
    struct pair pair = start_pair(NULL);
    proc_signal(pair.leader, SIGSTOP);
    expect_takeover(pair);

    int starts = proc_log_count(pair.leader, "at work");
    proc_signal(pair.leader, SIGCONT);
    EVENTUALLY(proc_logged(pair.leader, "standing by"));
    proc_stop(pair.standby);
    EVENTUALLY(proc_log_count(pair.leader, "at work") > starts);
    REQUIRE(!proc_logged(pair.leader, "overlap"));
}

Test(supervisor, the_command_dies_before_the_lease_of_one_that_is_cut_off)
{
    struct fault_proxy *proxy = fault_proxy_start();
    struct pair pair = start_pair(ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    fault_proxy_inject(proxy, (struct fault){FAULT_HOLD});
    expect_takeover(pair);
    fault_proxy_heal(proxy);
    proc_stop(pair.leader); /* first, or it could be starting its command just as it is stopped */
}

Test(supervisor, fails_and_kills_the_command_if_its_warden_is_killed)
{
    const char *file = temp_file("pid", "");
    struct run_result result =
        run(NULL, SCRIPT(textf("setsid sleep 600 & echo $! >%s; kill -KILL $PPID; wait", file)));
    cr_assert_eq(result.status, 1);
    REQUIRE(text_contains(result.err, "sf-warden was killed"));
    REQUIRE(kill((pid_t)strtol(file_read(file), NULL, 10), 0) != 0);
}

Test(supervisor, its_probes_follow_those_of_a_running_command)
{
    int own = free_port(), inner = free_port();
    const char *script =
        textf("trap 'kill $!' HUP; %s --namespace %s --leader-elect=false "
              "--health-probe-bind-address=127.0.0.1:%d & %s",
              binary_path("tests/probe"), test_namespace(), inner, UNTIL_TERMINATED);
    struct proc *leader =
        start(ARGV(textf("--health-probe-bind-address=127.0.0.1:%d", own),
                   textf("--controller-liveness-url=http://127.0.0.1:%d/healthz", inner),
                   textf("--controller-readiness-url=http://127.0.0.1:%d/readyz", inner)),
              SCRIPT(script));
    EVENTUALLY(local_get(inner, "/readyz").status == 200);
    CONSISTENTLY(2500, local_get(own, "/healthz").status == 200);
    proc_signal(leader, SIGHUP);
    EVENTUALLY(local_get(own, "/healthz").status == 503 && local_get(own, "/readyz").status == 503);
    REQUIRE(text_contains(local_get(own, "/healthz").body, textf(":%d/healthz", inner)));
}

Test(supervisor, a_command_that_never_answers_its_probe_fails_it_after_the_startup_timeout)
{
    int own = free_port();
    start(ARGV(textf("--health-probe-bind-address=127.0.0.1:%d", own),
               textf("--controller-liveness-url=http://127.0.0.1:%d/healthz", free_port()),
               "--controller-startup-timeout=1s"),
          SCRIPT(UNTIL_TERMINATED));
    EVENTUALLY(local_get(own, "/healthz").status == 503);
}

static const char *const *probe(void)
{
    return argv_join(ARGV("env", "PROBE_CONTROLLERS=widget:owns", binary_path("tests/probe"),
                          "--namespace", test_namespace(), "--leader-elect=false",
                          "--kube-api-qps=0"),
                     NULL);
}

static int children_of_the_shard(void)
{
    return api_count(CONFIGMAPS "?labelSelector=key%%3Da", test_namespace());
}

Test(supervisor, shows_the_command_only_what_the_selector_matches)
{
    create_widget(test_namespace(), "theirs", jsonf("{'key':'b'}"), NULL);
    create_widget(test_namespace(), "ours", jsonf("{'key':'a'}"), NULL);
    struct proc *leader =
        start(ARGV("--resource=widgets.test.shardfleet.io", "--resource=configmaps"), probe());
    EVENTUALLY(children_of_the_shard() == 1);
    proc_stop(leader);
    REQUIRE(proc_logged(leader, "/ours ") && !proc_logged(leader, "/theirs "));
}

Test(supervisor, holds_the_command_to_the_budget)
{
    enum {
        COUNT = 10,
        QPS = 5
    };
    for (int i = 0; i < COUNT; i++)
        create_widget(test_namespace(), textf("w%d", i), jsonf("{'key':'a'}"), NULL);
    int64_t began_ms = test_now_ms();
    int port = free_port();
    start(ARGV(textf("--kube-api-qps=%d", QPS), "--kube-api-burst=1",
               textf("--metrics-bind-address=127.0.0.1:%d", port)),
          probe());
    EVENTUALLY(children_of_the_shard() == COUNT);
    cr_assert_geq(test_now_ms() - began_ms, (COUNT - 1) * 1000 / QPS);
    REQUIRE(metric_value(port, "rest_client_rate_limiter_duration_seconds_sum") > 0);
    REQUIRE(metric_value(port, "shardfleet_budget_qps") == QPS);
}
