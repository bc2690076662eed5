/* Runs that do not reach their end. Each has created one resource by then, so times("created")
 * shows whether the state of that was saved. */
#include "base/text.h"
#include "support/e2e.h"
#include "support/workspaces.h"

#include <stdlib.h>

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
    create_workspace("w", gated_module(), jsonf("{'spec': {'timeout': '8s'}}"));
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

/* The next shard has another disk. */
static void kill_during_apply(const char *module, const char *patch)
{
    struct proc *shard = START_SHARD(.flags = ARGV("--leader-elect=false"), .temp = temp_dir());
    create_workspace("w", module, patch);
    await_gate();
    if (text_contains(module, "traced"))
        EVENTUALLY(text_contains(secret_value("tfstate.w", "manifest"), "traced\",\"id\""));
    proc_kill(shard);
}

Test(interruption, a_killed_run_holds_its_workspace_and_says_what_it_was_creating)
{
    kill_during_apply(gated_module(), NULL);
    start_shard();
    const char *message = await_failure("w", "Held");
    const char *id = api_field(workspace_path("w"), "/status/held/resources/0/id");
    cr_assert(*id && text_contains(
                         message, textf("terraform_data.traced (id %s), terraform_data.gated", id)),
              "%s", message);

    annotate("w", "shardfleet.io/resume", "another-run");
    patch_workspace("w", jsonf("{'spec': {'timeout': '2h'}}"));
    EVENTUALLY(sf_same(condition("w", "Synced", "observedGeneration"), "2"));
    cr_assert_str_eq(condition("w", "Synced", "reason"), "Held");
    cr_assert_eq(times("created"), 1);

    open_gate();
    resume("w");
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(api_field(workspace_path("w"), "/status/held"), "");
    cr_assert(text_contains(condition("w", "RunCutOff", "message"), "the apply that began at 20"));
    patch_workspace("w", jsonf("{'spec': {'timeout': '1h'}}"));
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(condition("w", "RunCutOff", "status"), "");
}

Test(interruption, a_tool_that_crashes_holds_its_workspace)
{
    START_SHARD(.before_tool = textf("echo $$ >%s", trace("pid")));
    create_workspace("w", gated_module(), NULL);
    await_gate();
    cr_assert_eq(kill((pid_t)strtol(file_read(trace("pid")), NULL, 10), SIGQUIT), 0);
    cr_assert(text_contains(await_failure("w", "Held"), "crashed with status 2"));
    cr_assert_str_eq(condition("w", "RunCutOff", "status"), "True");
    CONSISTENTLY(2500, commands("apply") == 1);
}

Test(interruption, after_cut_off_continue_opts_out_of_the_hold)
{
    kill_during_apply(gated_module(), jsonf("{'spec': {'afterCutOff': 'Continue'}}"));
    open_gate();
    start_shard();
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(condition("w", "RunCutOff", "status"), "True");
}

Test(interruption, nothing_is_destroyed_while_it_is_held)
{
    kill_during_apply(jsonf("resource 'terraform_data' 'endless' {\n"
                            "  provisioner 'local-exec' { command = 'echo >>%s; sleep 600' }\n"
                            "}",
                            trace("waiting")),
                      NULL);
    delete_workspace("w");
    start_shard();
    cr_assert(text_contains(await_failure("w", "Held"), "terraform_data.endless"));
    resume("w");
    EVENTUALLY(is_gone("w"));
}

Test(interruption, the_lock_that_a_killed_run_left_in_its_own_backend_is_broken)
{
    kill_during_apply(jsonf("terraform {\n backend 'kubernetes' {\n"
                            "  secret_suffix = 'own'\n namespace = '%s'\n config_path = '%s'\n"
                            " }\n}\n%s",
                            test_namespace(), kubeconfig_for(NULL, NULL, NULL), gated_module()),
                      NULL);
    const char *lock = textf(LEASES "/lock-tfstate-default-own", test_namespace());
    cr_assert_str_neq(api_field(lock, "/spec/holderIdentity"), "");
    start_shard();
    open_gate();
    resume("w");
    EVENTUALLY(is_synced("w"));
    EVENTUALLY(events("LockBroken") == 1);
}

/* The tool's parent is the shard. The innocent Workspace is at work each time that it can be. */
Test(interruption, a_workspace_that_keeps_killing_its_shard_is_set_aside_and_no_other_is)
{
    const char *script = textf("[ $1 = plan ] && [ $ROLE = innocent ] && sleep 1\n"
                               "[ $1 = plan ] && [ $ROLE = killer ] && sleep 0.5 && kill -9 $PPID");
    for (const char *const *name = ARGV("innocent", "killer"); *name; name++)
        create_workspace(
            *name, "#",
            jsonf("{'spec': {'forProvider': {'env': [{'name': 'ROLE', 'value': '%s'}]}}}", *name));
    const char *const *flags = ARGV("--leader-elect=false");
    for (int deaths = 0; deaths < 3; deaths++)
        cr_assert_eq(proc_wait(START_SHARD(.flags = flags, .temp = temp_dir(),
                                           .before_tool = script, .settings = "sandbox: Disabled")),
                     128 + SIGKILL);

    struct proc *shard = START_SHARD(.flags = flags, .temp = temp_dir(), .before_tool = script,
                                     .settings = "sandbox: Disabled");
    cr_assert(text_contains(await_failure("killer", "SetAside"), "3 in a row died while it ran"));
    EVENTUALLY(is_synced("innocent") && events("SetAside") == 1);
    cr_assert(proc_running(shard));
    patch_workspace(
        "killer",
        jsonf("{'spec': {'forProvider': {'env': [{'name': 'ROLE', 'value': 'mended'}]}}}"));
    EVENTUALLY(is_synced("killer"));
}
