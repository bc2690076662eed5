#include "probe.h"

#include <stdlib.h>

E2E_SUITE(tuning);

static void create_widgets(const char *namespace, int count, const char *spec)
{
    for (int i = 0; i < count; i++)
        create_widget(namespace, textf("w%d", i), NULL, text_replace(spec, "'", "\""));
}

Test(tuning, each_controller_has_its_own_workers)
{
    create_widgets(test_namespace(), 8, "{'sleepMs': 300}");
    struct probe probe = probe_lead("widget hot lone:serial",
                                    ARGV("--max-concurrent-reconciles=2", "--concurrency=hot=6"));
    EVENTUALLY(proc_log_count(probe.proc, " end ") == 24);
    cr_assert_eq(probe_peak(probe, "widget"), 2);
    cr_assert_eq(probe_peak(probe, "hot"), 6);
    cr_assert_eq(probe_peak(probe, "lone"), 1);
    cr_assert_eq(metric_value(probe.port,
                              "controller_runtime_max_concurrent_reconciles{controller=\"hot\"}"),
                 6);
}

Test(tuning, a_program_can_set_any_flag_and_the_command_line_beats_it)
{
    setenv("PROBE_CONCURRENCY", "9", 1);
    struct probe plain = probe_start("widget", NULL);
    struct probe flagged = probe_start("widget", ARGV("--max-concurrent-reconciles=3"));
    EVENTUALLY(metric_value(plain.port, "controller_runtime_max_concurrent_reconciles") == 9);
    EVENTUALLY(metric_value(flagged.port, "controller_runtime_max_concurrent_reconciles") == 3);

    setenv("PROBE_CONCURRENCY", "-1", 1);
    struct probe refused = probe_start("widget", NULL);
    cr_assert_eq(proc_wait(refused.proc), 2);
    REQUIRE(proc_logged(refused.proc, "sf_manager_set: --max-concurrent-reconciles"));
}

Test(tuning, an_object_never_runs_on_two_workers)
{
    struct probe probe = probe_lead("widget", NULL);
    const char *path = widget("w", "{'sleepMs': 100}");
    for (int i = 0; i < 20; i++)
        set_spec(path, textf("{'n': %d}", i));
    EVENTUALLY(is_reconciled(path));
    cr_assert_eq(probe_peak(probe, "widget"), 1);
}

Test(tuning, the_rate_bounds_all_controllers_together)
{
    create_widgets(test_namespace(), 10, "{}");
    int64_t before_ms = test_now_ms();
    struct probe probe = probe_lead("widget second", ARGV("--max-reconcile-rate=10"));
    EVENTUALLY(proc_log_count(probe.proc, " start ") == 20);
    cr_assert_geq(test_now_ms() - before_ms, 1890);
}

Test(tuning, a_burst_across_streams_is_one_reconcile)
{
    const char *path = widget("w", "{'secretName': 'key'}");
    struct probe probe = probe_lead("widget:secret,mapped", ARGV("--debounce=3s"));
    EVENTUALLY(is_reconciled(path));
    set_spec(path, "{'n': 1}");
    api_ok(api_post(textf(SECRETS, test_namespace()), jsonf("{'metadata': {'name': 'key'}}")));
    api_ok(api_post(textf(CONFIGMAPS, test_namespace()),
                    jsonf("{'metadata': {'name': 'note', 'labels': {'for': 'w'}}}")));
    set_spec(path, "{'n': 2}");
    EVENTUALLY(is_reconciled(path));
    CONSISTENTLY(500, probe_events(probe, "start", "w") == 2);
}

Test(tuning, a_quiet_tenant_passes_a_flood)
{
    const char *noisy = new_namespace("noisy", NULL);
    create_widgets(noisy, 40, "{'sleepMs': 1500}");
    struct probe probe = probe_lead("widget:workers=2", ARGV("--namespace", noisy));
    EVENTUALLY(metric_value(probe.port,
                            textf("shardfleet_tenant_queue_depth{tenant=\"%s\"}", noisy)) > 20);
    const char *path = widget("quiet", "{}");
    EVENTUALLY(is_reconciled(path));
    cr_assert_gt(metric_value(probe.port, "workqueue_depth"), 20);
    cr_assert_gt(metric_value(probe.port, textf("shardfleet_tenant_worker_seconds_total"
                                                "{tenant=\"%s\"}",
                                                noisy)),
                 1);
}

Test(tuning, a_cap_keeps_a_worker_free_from_a_tenant_of_several_namespaces)
{
    const char *first = new_namespace("noisy", jsonf("{'team': 'noisy'}"));
    const char *second = new_namespace("noisy", jsonf("{'team': 'noisy'}"));
    create_widgets(first, 3, "{'sleepMs': 600000}");
    create_widgets(second, 3, "{'sleepMs': 600000}");
    struct probe probe =
        probe_lead("widget:workers=3",
                   ARGV("--namespace", first, "--namespace", second, "--tenant-label=team",
                        "--max-reconciles-per-tenant=2", "--graceful-shutdown-timeout=0s"));
    const char *path = widget("quiet", "{}");
    EVENTUALLY(is_reconciled(path));
    cr_assert_eq(metric_value(probe.port, "shardfleet_tenant_queue_depth{tenant=\"noisy\"}"), 4);
}

Test(tuning, shards_with_no_ring_and_no_redis_split_a_fleet_budget)
{
    const char *const *fleet = ARGV("--kube-api-budget-scope=fleet", "--kube-api-qps=60");
    struct probe first = probe_lead("widget", argv_join(fleet, ARGV("--shard-label-selector=s=a")));
    struct probe second =
        probe_lead("widget", argv_join(fleet, ARGV("--shard-label-selector=s=b")));
    EVENTUALLY(metric_value(first.port, "shardfleet_budget_qps") == 30);
    proc_stop(second.proc);
    EVENTUALLY(metric_value(first.port, "shardfleet_budget_qps") == 60);
}
