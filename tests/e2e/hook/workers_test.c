/* How many workers a hook gets, and whose they are. */
#include "e2e/hook/fixture.h"

E2E_SUITE(workers);

static void create_parents(int count, const char *orders_json)
{
    for (int i = 0; i < count; i++)
        create_widget(test_namespace(), textf("p%d", i), NULL, jsonf("{'sync': %s}", orders_json));
}

static const char *metrics_flag(int port)
{
    return textf("--metrics-bind-address=127.0.0.1:%d", port);
}

/* The puppet, slowed down, which writes + and - to the file "calls" around each call. */
static const char *counted_puppet(void)
{
    const char *calls = puppet_file("calls");
    return textf(
        "{exec: ['%s']}",
        temp_file("hook", textf("#!/bin/sh\nprintf + >>%s\nsleep 0.4\n'%s' '%s'\n"
                                "printf - >>%s\n",
                                calls, binary_path("tests/puppet"), puppet_file(""), calls)));
}

static int most_calls_at_once(void)
{
    int calls = 0;
    int most = 0;
    for (const char *mark = file_read(puppet_file("calls")); *mark; mark++) {
        calls += *mark == '+' ? 1 : -1;
        most = calls > most ? calls : most;
    }
    return most;
}

Test(workers, that_only_wait_for_the_budget_keep_no_other_tenant_waiting)
{
    const char *children = config_map("NAME-0", "v");
    for (int i = 1; i < 400; i++)
        children = textf("%s,%s", children, config_map(textf("NAME-%d", i), "v"));
    for (int i = 0; i < 6; i++) {
        const char *name = textf("p%d", i);
        create_widget(test_namespace(), name, NULL,
                      jsonf("{'sync': %s}", wanting(text_replace(children, "NAME", name))));
    }
    /* At this rate the first parents take two minutes. */
    int port = free_port();
    const char *const *flags =
        ARGV(metrics_flag(port), "--kube-api-qps=15", "--graceful-shutdown-timeout=0s");
    const char *tenants[8];
    for (size_t i = 0; i < 8; i++) {
        tenants[i] = new_namespace("quiet", NULL);
        flags = argv_join(flags, ARGV("--namespace", tenants[i]));
    }
    start_shard(widget_config(OWNS_CONFIGMAPS("InPlace"), counted_puppet()), flags);
    EVENTUALLY(api_count(CONFIGMAPS, test_namespace()) >= 100);
    REQUIRE(metric_value(port, "controller_runtime_active_workers") == 5);

    const char *quiet[8];
    for (size_t i = 0; i < 8; i++)
        quiet[i] = create_widget(tenants[i], "quiet", NULL,
                                 jsonf("{'sync': %s}", wanting(config_map("one", "v"))));
    for (size_t i = 0; i < 8; i++)
        EVENTUALLY(api_field_is(quiet[i], "/status/observedGeneration", "1"));
    REQUIRE(metric_value(port, textf("shardfleet_tenant_queue_depth{tenant=\"%s\"}",
                                     test_namespace())) == 1);
    cr_assert_leq(most_calls_at_once(), 5);
}

/* 200 workers call a hook that never answers, under that option of ulimit. */
static struct proc *start_crowd(const char *ulimit, const char *timeout, int metrics_port)
{
    create_parents(200, jsonf("{'hang': true}"));
    const char *config = widget_config(
        "concurrency: 200", textf("{url: '%s', timeout: %s}", puppet_url(NULL, NULL), timeout));
    return START("sh", "-c", textf("ulimit %s && exec \"$@\"", ulimit), "sh",
                 binary_path("shardfleet"), "run", "--config", config, "--namespace",
                 test_namespace(), "--leader-election-namespace", test_namespace(),
                 "--graceful-shutdown-timeout=0s", metrics_flag(metrics_port));
}

Test(workers, are_not_bounded_by_the_soft_limit_on_open_files)
{
    int port = free_port();
    struct proc *shard = start_crowd("-Sn 1024", "5m", port);
    EVENTUALLY(!proc_running(shard) || request_count() == 200);
    REQUIRE(metric_value(port, "controller_runtime_active_workers") == 200);
}

Test(workers, take_turns_within_the_hard_limit_on_open_files)
{
    struct proc *shard = start_crowd("-n 1024", "1s", free_port());
    EVENTUALLY(!proc_running(shard) || proc_log_count(shard, "timed out after") >= 200);
    REQUIRE(proc_logged(shard, "the limit on open files"));
    REQUIRE(proc_running(shard) && !proc_logged(shard, "Too many open files"));
}
