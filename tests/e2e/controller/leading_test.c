/* Shards with no ring: selectors, Leases, shutdown, and what stops a start. */
#include "probe.h"

#define KEY "sharding.upbound.io/key"

E2E_SUITE(leading);

static const char *const one_lease[] = {"--leader-election-id=shard", SHORT_LEASE, NULL};

static const char *lease_path(void)
{
    return textf(LEASES "/shard", test_namespace());
}

static struct probe stand_by(void)
{
    struct probe standby = probe_start("widget", one_lease);
    EVENTUALLY(local_get(standby.port, "/readyz").status == 200);
    return standby;
}

Test(leading, shards_labelled_by_hand_each_hold_and_reconcile_their_own)
{
    static const char *const selectors[] = {(KEY "=shard0"), (KEY "=shard1"), ("!" KEY)};
    struct probe shards[3];
    for (int i = 0; i < 3; i++)
        shards[i] = probe_start("widget", ARGV("--shard-label-selector", selectors[i]));
    for (int i = 0; i < 12; i++)
        create_widget(test_namespace(), textf("w%d", i),
                      i % 3 < 2 ? jsonf("{'" KEY "': 'shard%d'}", i % 3) : NULL, NULL);
    for (int i = 0; i < 12; i++) {
        EVENTUALLY(is_reconciled(textf(WIDGETS "/w%d", test_namespace(), i)));
        for (int j = 0; j < 3; j++)
            cr_assert_eq(probe_events(shards[j], "start", textf("w%d", i)), i % 3 == j);
    }
    for (int i = 0; i < 3; i++)
        cr_assert_eq(metric_value(shards[i].port, "shardfleet_cache_objects{resource=\"widgets\"}"),
                     4);
    cr_assert_eq(api_count(LEASES, test_namespace()), 3);
}

Test(leading, leaving_a_shard_cancels_the_work_and_runs_no_finalizer)
{
    struct probe probe = probe_lead("widget:finalize", ARGV("--watch-label-selector=shard=a"));
    const char *path =
        create_widget(test_namespace(), "w", jsonf("{'shard': 'a'}"), jsonf("{'sleepMs': 600000}"));
    EVENTUALLY(probe_events(probe, "start", "w") == 1);
    api_ok(api_merge_patch(path, jsonf("{'metadata': {'labels': {'shard': 'b'}}}")));
    EVENTUALLY(probe_events(probe, "cancelled", "w") == 1);
    CONSISTENTLY(300,
                 probe_events(probe, "start", "w") + probe_events(probe, "finalize", "w") == 1);
    REQUIRE(api_field_is(path, "/metadata/finalizers/0", "shardfleet.io/widget"));
}

Test(leading, only_the_leader_works_and_it_finishes_before_the_standby_starts)
{
    struct probe leader = probe_lead("widget", one_lease);
    struct probe standby = stand_by();
    cr_assert_eq(local_get(standby.port, "/healthz").status, 200);
    cr_assert_eq(metric_value(standby.port, "leader_election_master_status"), 0);
    cr_assert_eq(metric_value(leader.port, "leader_election_master_status"), 1);

    /* It outlasts the Lease's duration, so the leader has to renew while it shuts down. */
    const char *path = widget("slow", "{'sleepMs': 7000, 'count': true}");
    EVENTUALLY(probe_events(leader, "start", "slow") == 1);
    proc_signal(leader.proc, SIGTERM);
    EVENTUALLY(proc_logged(leader.proc, "shutting down"));
    set_spec(path, "{'sleepMs': 0}");
    EVENTUALLY(proc_logged(standby.proc, " start "));
    cr_assert_eq(probe_events(leader, "end", "slow"), 1);
    cr_assert_eq(proc_wait(leader.proc), 0);
    cr_assert_eq(probe_events(leader, "start", "slow"), 1);
    EVENTUALLY(is_reconciled(path));
    REQUIRE(api_field_is(path, "/status/count", "2"));
}

Test(leading, shutdown_cancels_at_its_timeout_and_releases)
{
    struct probe probe =
        probe_lead("widget", argv_join(one_lease, ARGV("--graceful-shutdown-timeout=100ms")));
    widget("w", "{'sleepMs': 600000}");
    EVENTUALLY(probe_events(probe, "start", "w") == 1);
    proc_stop(probe.proc);
    cr_assert_eq(probe_events(probe, "cancelled", "w"), 1);
    REQUIRE(api_field_is(lease_path(), "/spec/holderIdentity", ""));
}

Test(leading, a_lost_lease_cancels_the_work_and_the_replica_contends_again)
{
    struct probe probe =
        probe_lead("widget", argv_join(one_lease, ARGV("--graceful-shutdown-timeout=0s")));
    widget("w", "{'sleepMs': 600000}");
    EVENTUALLY(probe_events(probe, "start", "w") == 1);
    api_ok(api_delete("%s", lease_path()));
    EVENTUALLY(probe_events(probe, "cancelled", "w") == 1 &&
               proc_logged(probe.proc, "standing by"));
    EVENTUALLY(probe_events(probe, "start", "w") == 2);
}

Test(leading, work_that_ignores_a_lost_lease_ends_the_process)
{
    struct probe probe = probe_lead("widget", one_lease);
    widget("w", "{'sleepMs': 600000, 'stubborn': true}");
    EVENTUALLY(probe_events(probe, "start", "w") == 1);
    api_ok(api_delete("%s", lease_path()));
    cr_assert_eq(proc_wait(probe.proc), 1);
    REQUIRE(proc_logged(probe.proc, "did not stop when it was cancelled"));
}

Test(leading, a_frozen_leader_wakes_to_write_nothing)
{
    struct probe leader = probe_lead("widget", one_lease);
    struct probe standby = stand_by();
    const char *path = widget("w", "{'sleepMs': 4000, 'count': true}");
    EVENTUALLY(probe_events(leader, "start", "w") == 1);
    proc_signal(leader.proc, SIGSTOP);
    set_spec(path, "{'sleepMs': 0}");
    EVENTUALLY(is_reconciled(path));
    cr_assert_eq(probe_events(standby, "end", "w"), 1);
    const char *version = api_field(path, "/metadata/resourceVersion");
    proc_signal(leader.proc, SIGCONT);
    EVENTUALLY(proc_logged(leader.proc, "lease lost"));
    CONSISTENTLY(500, api_field_is(path, "/metadata/resourceVersion", version));
    proc_kill(leader.proc);
}

Test(leading, a_singleton_has_one_worker_in_the_fleet_and_outlives_its_shard)
{
    const char *controllers = "sharded widget:singleton";
    struct probe first = probe_start(controllers, ARGV("--shard-label-selector=shard=a"));
    EVENTUALLY(proc_log_count(first.proc, "msg=leading") == 2);
    struct probe second = probe_lead(controllers, ARGV("--shard-label-selector=shard=b"));
    for (int i = 0; i < 4; i++)
        create_widget(test_namespace(), textf("w%d", i), jsonf("{'shard': 'b'}"),
                      jsonf("{'sleepMs': 100}"));
    EVENTUALLY(proc_log_count(first.proc, " end widget ") >= 4);
    cr_assert_eq(probe_peak(first, "widget"), 1);
    cr_assert_eq(probe_peak(second, "widget"), 0);
    proc_stop(first.proc);
    EVENTUALLY(proc_log_count(second.proc, " end widget ") >= 4);
}

static void assert_refused(int status, const char *expected, const char *const *flags)
{
    struct run_result result = proc_run(&(struct proc_options){
        .argv = argv_join(ARGV(binary_path("tests/probe"), "--log-level=error"), flags)});
    cr_assert_eq(result.status, status, "%s: %s", flags[0], result.err);
    cr_assert(text_contains(result.err, expected), "%s", result.err);
    cr_assert_eq(text_count(result.err, "\n"), 1, "%s", result.err);
}

Test(leading, a_usage_error_is_one_line_that_names_the_flag)
{
    assert_refused(2, "--shard-label-selector", ARGV("--shard-label-selector=a in b"));
    assert_refused(2, "--max-concurrent-reconciles", ARGV("--max-concurrent-reconciles", "-1"));
    assert_refused(2, "the controllers are: widget", ARGV("--concurrency=wigdet=2"));
    assert_refused(2, "--debounce", ARGV("--debounce=5"));
    assert_refused(2, "--nonsense", ARGV("--nonsense"));
    assert_refused(2, "<labelKey>=<shard>", ARGV("--ring=r"));
    assert_refused(2, "--leader-elect",
                   ARGV("--ring=r", "--shard-label-selector=a=b", "--leader-elect=false"));
    assert_refused(2, "--dedicated needs --ring", ARGV("--dedicated"));
    assert_refused(2, "--namespace", ARGV("--namespace=a,b"));
    assert_refused(2, "--leader-elect-renew-deadline", ARGV("--leader-elect-renew-deadline=20s"));
    assert_refused(2, "--metrics-bind-address", ARGV("--metrics-bind-address=nonsense"));
}

Test(leading, a_cluster_that_cannot_be_used_is_one_line_that_says_why)
{
    const char *nowhere = textf("127.0.0.1:%d", free_port());
    assert_refused(1, nowhere,
                   ARGV("--kubeconfig", kubeconfig_for(textf("https://%s", nowhere), NULL, NULL)));
    assert_refused(1, "/no/such/file", ARGV("--kubeconfig=/no/such/file"));
    const char *powerless = service_account_kubeconfig(test_namespace(), "powerless");
    assert_refused(1, "leases", ARGV("--kubeconfig", powerless));
    assert_refused(1, "widgets", ARGV("--kubeconfig", powerless, "--leader-elect=false"));
    assert_refused(1, "no-such-namespace", ARGV("--leader-election-namespace=no-such-namespace"));
}
