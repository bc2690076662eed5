/* status.runs, logs, cancelling and retrying. */
#include "scene.h"

#include <string.h>

E2E_SUITE(runs);

Test(runs, one_under_way_is_seen_followed_cancelled_and_resumed)
{
    struct proc *shard = start_shard();
    create_workspace("w", gated_module(), NULL);
    struct proc *follower = START(binary_path("shardfleet"), WORKSPACE("logs", "w", "--follow"));
    await_gate();
    const char *id = shown("w", "/runs/0/id");
    cr_assert_str_eq(shown("w", "/phase"), "Applying");
    expect_text(EXITS(0, WORKSPACE("runs", "w")), textf("%s apply Running: Applying +2 ~0 -0", id));
    EVENTUALLY(events("Applying") == 1 && proc_logged(follower, "terraform_data.gated: Creating"));
    REFUSES(1, "has yet to save its state",
            WORKSPACE("state", "push", "w", "--force",
                      temp_file("state", jsonf("{'lineage': 'x', 'serial': 9}"))));
    annotate("w", "shardfleet.io/cancel", "another-run");
    CONSISTENTLY(600, sf_same(shown("w", "/runs/0/result"), "Running"));

    expect_json(JSON_OF(0, WORKSPACE("cancel", "w")), "/run", id);
    await_failure("w", "Cancelled");
    cr_assert_eq(proc_wait(follower), 0);
    cr_assert_str_eq(proc_log(follower), EXITS(0, WORKSPACE("logs", "w", id)));
    cr_assert(proc_logged(follower, "--- Cancelled"));
    cr_assert_str_eq(shown("w", "/phase"), "");
    cr_assert(text_contains(saved_state("w"), "\"traced\""));
    REFUSES(1, "has no run under way", WORKSPACE("cancel", "w"));

    proc_stop(shard);
    start_shard();
    CONSISTENTLY(2000, sf_same(shown("w", "/runs/0/id"), id));
    open_gate();
    EXITS(0, WORKSPACE("resume", "w"));
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_str_eq(shown("w", "/runs/0/result"), "Succeeded");
    cr_assert_str_eq(shown("w", "/runs/1/result"), "Cancelled");
    REFUSES(1, "is not held", WORKSPACE("resume", "w"));
}

Test(runs, one_that_died_with_its_shard_is_shown_as_cut_off_and_keeps_its_log)
{
    struct proc *shard = START_SHARD(.flags = ARGV("--leader-elect=false"), .temp = temp_dir());
    create_workspace("w", gated_module(), NULL);
    await_gate();
    EVENTUALLY(text_contains(EXITS(0, WORKSPACE("logs", "w")), "gated: Creating"));
    proc_kill(shard);
    start_shard();
    await_failure("w", "Held");
    cr_assert_str_eq(shown("w", "/runs/0/result"), "CutOff");
    cr_assert_str_eq(shown("w", "/phase"), "");
    expect_text(EXITS(0, WORKSPACE("logs", "w", "-f")), "gated: Creating");
    REFUSES(1, "workspace resume", WORKSPACE("run", "w"));
    open_gate();
    expect_text(EXITS(0, WORKSPACE("resume", "w")), "terraform_data.gated");
    EVENTUALLY(is_synced("w"));
}

Test(runs, retry_limit_stops_on_any_shard_until_something_changes)
{
    struct proc *shard = START_SHARD(.before_tool = "");
    put_secret("input", "works", "false");
    create_workspace("w",
                     jsonf("resource 'terraform_data' 'a' {\n"
                           "  provisioner 'local-exec' { command = '$WORKS' }\n}"),
                     jsonf("{'spec': {'retryLimit': 2, 'forProvider': {'env': [{'name': 'WORKS',"
                           " 'secretKeyRef': {'name': 'input', 'key': 'works'}}]}}}"));
    const char *message = await_failure("w", "RetryLimitReached");
    expect_text(message, "after 2 failed runs");
    expect_text(message, "ApplyFailed: ");
    expect_text(EXITS(0, WORKSPACE("logs", "w")), "Error: local-exec provisioner error");
    proc_stop(shard);
    START_SHARD(.before_tool = "", .flags = ARGV("--shard-label-selector=!other"));
    EVENTUALLY(sf_same(shown("w", "/shard"), "!other"));
    cr_assert_eq(commands("apply"), 2);
    cr_assert_str_eq(condition("w", "Synced", "message"), message);

    run_once("w");
    EVENTUALLY(sf_same(shown("w", "/runs/0/failures"), "2") && reason_is("w", "RetryLimitReached"));
    cr_assert_str_eq(shown("w", "/runs/1/failures"), "1");
    put_secret("input", "works", "true");
    EVENTUALLY(is_synced("w"));
}

static const char *stored(const char *key)
{
    return secret_value(textf("tfstate-run-%s.w", shown("w", "/runs/0/id")), key);
}

Test(runs, logs_and_plans_are_redacted_bounded_and_only_for_readers_of_the_state)
{
    start_shard();
    put_secret("input", "token", "hunter2-hunter2");
    const char *module = jsonf("variable 'token' {}\n"
                               "resource 'terraform_data' 'a' {\n"
                               "  for_each = toset([var.token])\n"
                               "  input = [var.token, 'plain', file('%s')]\n"
                               "  provisioner 'local-exec' {\n"
                               "    command = 'seq -f %%0200g 1000; echo got $TF_VAR_token'\n"
                               "  }\n}",
                               temp_file("bulk", textf("%0600000d", 0)));
    create_workspace(
        "w", module,
        jsonf("{'spec': {'applyPolicy': 'Approve', 'forProvider': {'env': [{'name': "
              "'TF_VAR_token', 'secretKeyRef': {'name': 'input', 'key': 'token'}}]}}}"));
    await_plan("w", "");
    const char *plan = stored("plan");
    cr_assert(text_contains(plan, "\"[redacted]\",") && !text_contains(plan, "hunter2"));
    cr_assert(strlen(plan) <= 512 * 1024 && text_contains(plan, "of this plan are left out"));
    cr_assert_not(text_contains(shown("w", ""), "hunter2"));

    const char *limited = kubeconfig_without_secrets();
    const char *addresses = EXITS(0, "--kubeconfig", limited, WORKSPACE("plan", "w"));
    expect_text(addresses, "+ terraform_data.a[\"[redacted]\"] (create)");
    cr_assert_not(text_contains(addresses, "plain"));
    REFUSES(1, "secrets", "--kubeconfig", limited, WORKSPACE("logs", "w"));
    EXITS(0, "--kubeconfig", limited, WORKSPACE("approve", "w"));

    EVENTUALLY(is_synced("w"));
    const char *log = stored("log");
    cr_assert(text_contains(log, "got [redacted]") && !text_contains(log, "hunter2"));
    cr_assert_leq(strlen(log), 128 * 1024);
    expect_text(EXITS(0, WORKSPACE("logs", "w")), "bytes are no longer kept]");
    expect_json(JSON_OF(0, WORKSPACE("logs", "w")), "/result", "Succeeded");
}

Test(runs, ten_are_kept_with_their_logs_and_an_apply_outlasts_those_that_did_nothing)
{
    const char *repository = temp_dir();
    file_write(textf("%s/main.tf", repository), traced_resource());
    const char *script = "cd $0 && git init -q && git add . && "
                         "git -c user.name=t -c user.email=t@localhost commit -qm first && "
                         "git log -1 --format=format:%H";
    const char *commit = RUN_OK("sh", "-c", script, repository);
    start_shard();
    create_workspace("w", textf("git::file://%s", repository),
                     jsonf("{'spec': {'forProvider': {'source': 'Remote'}}}"));
    EVENTUALLY(is_synced("w"));
    const char *applied = shown("w", "/runs/0/id");
    cr_assert_str_eq(shown("w", "/runs/0/commit"), commit);
    for (int i = 0; i < 10; i++)
        run_once("w");
    sf_value runs = sf_at(JSON_OF(0, WORKSPACE("runs", "w")), "/runs");
    cr_assert_eq(sf_count(runs), 10);
    expect_json(runs, "/0/result", "NoChanges");
    expect_json(runs, "/9/id", applied);
    cr_assert_eq(api_count(SECRETS "?labelSelector=shardfleet.io/state=run", test_namespace()), 10);
    expect_text(EXITS(0, WORKSPACE("plan", "w", applied)), "+ terraform_data.traced (create)");
    REFUSES(1, "has no run r0", WORKSPACE("logs", "w", "r0"));
    REFUSES(1, "there is no Workspace absent", WORKSPACE("logs", "absent"));
    REFUSES(2, "is not the name of a Workspace", WORKSPACE("logs", "w/../x"));
}

Test(runs, a_plan_has_colour_on_a_terminal_and_no_escape_of_the_modules)
{
    start_shard();
    create_workspace("w", jsonf("resource 'terraform_data' 'a' { input = 'x\\n\\u001b[2J\\n' }"),
                     with_policy("Approve"));
    await_plan("w", "");
    const char *command =
        textf("%s workspace plan w -n %s", binary_path("shardfleet"), test_namespace());
    const char *screen = proc_output(&(struct proc_options){
        ARGV("script", "-qec", command, "/dev/null"), ARGV("TERM=xterm", "NO_COLOR")});
    expect_text(screen, "\033[32m + resource \"terraform_data\" \"a\"");
    cr_assert_not(text_contains(screen, "\033[2J"));
}

Test(runs, a_first_run_that_is_cancelled_while_it_waits_for_memory_stays_stopped)
{
    START_SHARD(.settings = "memoryLimit: 1Mi");
    create_workspace("ahead", gated_module(), NULL);
    await_gate();
    create_workspace("w", "#", NULL);
    EVENTUALLY(sf_same(shown("w", "/phase"), "WaitingForMemory"));
    EXITS(0, WORKSPACE("cancel", "w"));
    await_failure("w", "Cancelled");
    open_gate();
    EVENTUALLY(is_synced("ahead"));
    CONSISTENTLY(500, reason_is("w", "Cancelled") && !*shown("w", "/runs/1"));
    EXITS(0, WORKSPACE("resume", "w"));
    EVENTUALLY(is_synced("w"));
}

Test(runs, a_destroy_is_followed_until_its_workspace_is_gone)
{
    start_shard();
    create_workspace("w",
                     jsonf("resource 'terraform_data' 'a' {\n provisioner 'local-exec' {\n"
                           "  when = destroy\n command = 'until [ -e %s ]; do sleep 0.05; done'\n"
                           " }\n}",
                           trace("gate")),
                     NULL);
    EVENTUALLY(is_synced("w"));
    delete_workspace("w");
    EVENTUALLY(sf_same(shown("w", "/phase"), "Destroying"));
    struct proc *follower = START(binary_path("shardfleet"), WORKSPACE("logs", "w", "-f"));
    EVENTUALLY(proc_logged(follower, "terraform_data.a: Destroying"));
    open_gate();
    cr_assert_eq(proc_wait(follower), 0);
    cr_assert(proc_logged(follower, "/w is gone") || proc_logged(follower, "--- Succeeded"));
}
