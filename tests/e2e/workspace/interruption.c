/* Runs that do not reach their end. Each has created one resource by then, so times("created")
 * shows whether the state of that was saved. */
#include "fixture.h"

#define SHORT_LEASE                                                                                \
    "--leader-elect-lease-duration=12s", "--leader-elect-renew-deadline=6s",                       \
        "--leader-elect-retry-period=500ms"

E2E_SUITE(interruption);

static void assert_carries_on(void)
{
    open_gate();
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_str_eq(condition("w", "RunCutOff", "status"), "");
    cr_assert_str_eq(condition("w", "StateConflict", "status"), "");
}

Test(interruption, a_failed_apply_saves)
{
    start_shard();
    create_workspace("w",
                     jsonf("%s resource 'terraform_data' 'fails' {\n"
                           "  depends_on = [terraform_data.traced]\n"
                           "  provisioner 'local-exec' { command = 'test -e %s' }\n"
                           "}",
                           traced_resource(), trace("gate")),
                     NULL);
    cr_assert(text_contains(await_failure("w", "ApplyFailed"), "local-exec provisioner error"));
    assert_carries_on();
}

Test(interruption, a_run_that_times_out_saves)
{
    start_shard();
    create_workspace("w", gated_module(), jsonf("{'spec': {'timeout': '15s'}}"));
    await_gate();
    EVENTUALLY(text_contains(saved_state("w"), "\"traced\""));
    cr_assert(text_contains(await_failure("w", "TimedOut"), "raise spec.timeout"));
    patch_workspace("w", jsonf("{'spec': {'timeout': null}}"));
    assert_carries_on();
}

Test(interruption, sigterm_lets_a_run_finish)
{
    struct proc *shard = START_SHARD(.flags = ARGV("--graceful-shutdown-timeout=5m"));
    create_workspace("w", gated_module(), NULL);
    await_gate();
    proc_signal(shard, SIGTERM);
    CONSISTENTLY(500, proc_running(shard));
    open_gate();
    cr_assert_eq(proc_wait(shard), 0);
    cr_assert(is_synced("w"));
}

Test(interruption, a_run_that_outlasts_the_shutdown_timeout_saves)
{
    struct proc *shard = START_SHARD(.flags = ARGV("--graceful-shutdown-timeout=100ms"));
    create_workspace("w", gated_module(), NULL);
    await_gate();
    proc_stop(shard);
    cr_assert(text_contains(saved_state("w"), "\"traced\""));
    start_shard();
    assert_carries_on();
}

Test(interruption, a_run_that_loses_its_lease_saves)
{
    START_SHARD(.flags = ARGV("--leader-election-id=lease", SHORT_LEASE));
    create_workspace("w", gated_module(), NULL);
    await_gate();
    api_ok(api_delete(LEASES "/lease", test_namespace()));
    EVENTUALLY(text_contains(saved_state("w"), "\"traced\""));
    assert_carries_on();
}

Test(interruption, another_shard_carries_on_from_the_state)
{
    START_SHARD(.flags = ARGV("--shard-label-selector", "shard=one"));
    START_SHARD(.flags = ARGV("--shard-label-selector", "shard=two"));
    create_workspace("w", gated_module(), jsonf("{'metadata': {'labels': {'shard': 'one'}}}"));
    await_gate();
    cr_assert_str_eq(api_field(workspace_path("w"), "/status/shard"), "one");
    patch_workspace("w", jsonf("{'metadata': {'labels': {'shard': 'two'}}}"));
    EVENTUALLY(times("waiting") == 2);
    assert_carries_on();
    cr_assert_str_eq(api_field(workspace_path("w"), "/status/shard"), "two");
}

static void kill_during_apply(const char *module)
{
    struct proc *shard = START_SHARD(.flags = ARGV("--leader-elect=false"));
    create_workspace("w", module, NULL);
    await_gate();
    proc_kill(shard);
}

Test(interruption, the_next_owner_reports_a_run_that_was_killed_until_the_spec_changes)
{
    kill_during_apply(gated_module());
    start_shard();
    EVENTUALLY(times("waiting") == 2);
    open_gate();
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(condition("w", "RunCutOff", "status"), "True");
    cr_assert(text_contains(condition("w", "RunCutOff", "message"), "the apply that began at 20"));

    patch_workspace("w", jsonf("{'spec': {'timeout': '1h'}}"));
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(condition("w", "RunCutOff", "status"), "");
}

Test(interruption, a_destroy_does_not_succeed_empty_after_the_only_apply_was_killed)
{
    /* The tool saves when a resource is done, if 20 s have passed. Here none is ever done. */
    kill_during_apply(jsonf("resource 'terraform_data' 'endless' {\n"
                            "  provisioner 'local-exec' { command = 'echo >>%s; sleep 600' }\n"
                            "}",
                            trace("waiting")));
    delete_workspace("w");
    start_shard();
    cr_assert(text_contains(await_failure("w", "StateMissing"), "cut off before it saved"));
    patch_workspace("w", jsonf("{'spec': {'deletionPolicy': 'Orphan'}}"));
    EVENTUALLY(is_gone("w"));
}

Test(interruption, the_lock_that_a_killed_run_left_in_its_own_backend_is_broken)
{
    kill_during_apply(jsonf("terraform {\n backend 'kubernetes' {\n"
                            "  secret_suffix = 'own'\n namespace = '%s'\n config_path = '%s'\n"
                            " }\n}\n%s",
                            test_namespace(), cluster_file("kubeconfig"), gated_module()));
    const char *lock = textf(LEASES "/lock-tfstate-default-own", test_namespace());
    cr_assert_str_neq(api_field(lock, "/spec/holderIdentity"), "");
    start_shard();
    EVENTUALLY(times("waiting") == 2);
    open_gate();
    EVENTUALLY(is_synced("w"));
    EVENTUALLY(text_contains(api_get(EVENTS, test_namespace()).body, "LockBroken"));
}
