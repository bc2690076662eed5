/* applyPolicy, and approving a plan. */
#include "scene.h"
#include "support/fleet.h"

E2E_SUITE(approval);

Test(approval, a_plan_waits_is_shown_and_is_applied_once_approved_and_so_is_a_destroy)
{
    START_SHARD(.flags = ARGV("--max-concurrent-reconciles=1"));
    create_workspace("w", mirroring_module(), with_policy("Approve"));
    const char *id = await_plan("w", "");
    cr_assert_str_eq(shown("w", "/plan/add"), "2");
    cr_assert(text_contains(shown("w", "/plan/resources"),
                            jsonf("{'action':'create','address':'terraform_data.mirror'}")));
    cr_assert_str_eq(shown("w", "/runs/0/result"), "Planned");
    const char *text = EXITS(0, WORKSPACE("plan", "w"));
    expect_text(text, "+ input = \"first\"");
    expect_text(text, textf("workspace approve w %s", id));
    expect_json(JSON_OF(0, WORKSPACE("plan", "workspaces/w")), "/id", id);

    /* The only worker is free. */
    create_workspace("other", "#", NULL);
    EVENTUALLY(is_synced("other"));
    annotate("w", "shardfleet.io/approve", "p000000000000000");
    REFUSES(1, textf("the plan that waits is %s", id), WORKSPACE("approve", "w", "p0"));
    run_once("w");
    cr_assert_str_eq(shown("w", "/plan/id"), id);
    cr_assert_eq(times("created"), 0);

    expect_json(JSON_OF(0, WORKSPACE("approve", "w", id)), "/plan", id);
    expect_text(EXITS(0, WORKSPACE("logs", "w", "-f")), "Apply complete! Resources: 2 added");
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_str_eq(shown("w", "/plan"), "");
    cr_assert_str_eq(shown("w", "/runs/0/plan"), id);
    REFUSES(1, "has no plan that waits", WORKSPACE("approve", "w"));

    delete_workspace("w");
    await_plan("w", id);
    cr_assert_str_eq(shown("w", "/plan/destroy"), "2");
    cr_assert_eq(times("destroyed"), 0);
    EXITS(0, WORKSPACE("approve", "w"));
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("destroyed"), 1);
    cr_assert_eq(api_count(SECRETS "?labelSelector=shardfleet.io/workspace=w", test_namespace()),
                 0);
}

Test(approval, changes_that_differ_by_the_time_of_the_apply_wait_again)
{
    START_SHARD(.before_tool = "");
    change_world("first");
    create_workspace(
        "w",
        jsonf("resource 'terraform_data' 'a' { input = sensitive(file('%s')) }", trace("world")),
        with_policy("Approve"));
    const char *first = await_plan("w", "");
    change_world("second");
    annotate("w", "shardfleet.io/approve", first);
    const char *second = await_plan("w", first);
    cr_assert_eq(commands("apply"), 0);
    EVENTUALLY(events("PlanChanged") == 1);
    annotate("w", "shardfleet.io/approve", second);
    EVENTUALLY(is_synced("w"));
    cr_assert(text_contains(saved_state("w"), "second"));
    cr_assert_eq(commands("show"), 5, "each run needs a digest, but only a new plan its text");
}

Test(approval, counts_once_though_its_annotation_stays)
{
    put_secret("cli", "settings", provider_mirror_settings());
    put_provider_config(test_namespace(), "default",
                        jsonf("{'credentials': [{'filename': '.tofurc', 'source': 'Secret',"
                              " 'secretRef': {'name': 'cli', 'key': 'settings'}}]}"));
    start_shard();
    create_workspace(
        "w",
        jsonf("resource 'local_file' 'a' {\n filename = '%s'\n content = 'x'\n}", trace("file")),
        with_policy("Approve"));
    const char *id = await_plan("w", "");
    annotate("w", "shardfleet.io/approve", id);
    EVENTUALLY(is_synced("w"));
    RUN_OK("rm", trace("file"));
    poke("w");
    await_plan("w", id);
    cr_assert_not(file_exists(trace("file")));
}

Test(approval, a_policy_that_is_tightened_during_the_plan_stops_the_apply)
{
    START_SHARD(.before_tool =
                    textf("[ $1 = plan ] && echo >>%s && until [ -e %s ]; do sleep 0.05; "
                          "done",
                          trace("waiting"), trace("gate")));
    create_workspace("w", traced_resource(), NULL);
    await_gate();
    cr_assert_str_eq(shown("w", "/phase"), "Planning");
    patch_workspace("w", with_policy("Approve"));
    open_gate();
    await_plan("w", "");
    cr_assert_eq(commands("apply"), 0);
}

Test(approval, approve_destructive_asks_only_before_a_resource_goes)
{
    start_shard();
    const char *replaceable = "%s resource 'terraform_data' 'b' { triggers_replace = %d }";
    create_workspace("w", jsonf(replaceable, mirroring_module(), 1),
                     with_policy("ApproveDestructive"));
    EVENTUALLY(is_synced("w"));
    change_world("second");
    run_once("w");
    cr_assert_str_eq(output("w", "world"), "second");
    expect_text(EXITS(0, WORKSPACE("plan", "w")), "~ input = \"first\" -> \"second\"");

    set_module("w", jsonf(replaceable, mirroring_module(), 2));
    await_plan("w", "");
    cr_assert_str_eq(shown("w", "/plan/resources/0/action"), "replace");
    cr_assert_str_eq(condition("w", "Ready", "status"), "True");
    set_module("w", jsonf(replaceable, mirroring_module(), 1));
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(shown("w", "/plan"), "");
}

static double count_of(int port, const char *state)
{
    return metric_value(port, textf("shardfleet_workspaces{state=\"%s\"}", state));
}

static double writes(int port)
{
    const char *metrics = local_get(port, "/metrics").body;
    return metric_in(metrics, "rest_client_requests_total") -
           metric_in(metrics, "rest_client_requests_total{method=\"GET\"}");
}

Test(approval, plan_only_reports_drift_once_and_mends_and_destroys_nothing)
{
    int port = free_port();
    START_SHARD(.before_tool = "", .flags = ARGV("--leader-elect=false", "--metrics-bind-address",
                                                 textf("127.0.0.1:%d", port)));
    create_workspace("w", mirroring_module(), NULL);
    EVENTUALLY(is_synced("w"));
    patch_workspace("w",
                    jsonf("{'spec': {'applyPolicy': 'PlanOnly', 'driftCheckInterval': '1s'}}"));
    EVENTUALLY(is_synced("w") && count_of(port, "synced") == 1);
    change_world("drifted");
    await_failure("w", "Drifted");
    EVENTUALLY(events("DriftDetected") == 1 && events("Drifted") == 1);
    cr_assert_str_eq(shown("w", "/plan/change"), "1");
    REFUSES(1, "PlanOnly", WORKSPACE("approve", "w"));
    annotate("w", "shardfleet.io/approve", shown("w", "/plan/id"));

    int plans = commands("plan");
    EVENTUALLY(commands("plan") > plans);
    double before = writes(port);
    EVENTUALLY(commands("plan") > plans + 2);
    cr_assert_eq(writes(port), before);
    cr_assert_eq(count_of(port, "drifted"), 1);
    cr_assert_eq(metric_value(port, "shardfleet_workspace_drifts_total"), 1);
    const char *tenant = textf("{tenant=\"%s\"}", test_namespace());
    cr_assert_gt(metric_value(port, textf("shardfleet_tenant_run_cpu_seconds_total%s", tenant)), 0);
    cr_assert_gt(metric_value(port, textf("shardfleet_tenant_run_peak_memory_bytes%s", tenant)), 0);

    delete_workspace("w");
    EVENTUALLY(text_contains(condition("w", "Synced", "message"), "set deletionPolicy to Orphan"));
    patch_workspace("w", jsonf("{'spec': {'deletionPolicy': 'Orphan'}}"));
    EVENTUALLY(is_gone("w") && count_of(port, "drifted") == 0);
    cr_assert_eq(commands("apply"), 1);
}

static struct proc *start_in(const struct widget_ring *ring, const char *shard)
{
    return START_SHARD(.temp = temp_dir(), .before_tool = "",
                       .flags =
                           ARGV("--ring", ring->name, BRIEF_LEASE,
                                textf("--shard-label-selector=%s=%s", ring->label_key, shard)));
}

/* No two of the processes share a disk. */
Test(approval, survives_a_restart_a_handoff_and_a_failover)
{
    const struct widget_ring *ring = widget_ring_create(
        jsonf("{'resources': [{'group': 'shardfleet.io', 'resource': 'workspaces'}]}"));
    struct proc *first = start_in(ring, "a");
    create_workspace("w", mirroring_module(),
                     jsonf("{'metadata': {'labels': {'%s': 'a'}}, 'spec': {'applyPolicy': "
                           "'Approve'}}",
                           ring->label_key));
    const char *id = await_plan("w", "");
    int plans = commands("plan");
    proc_stop(first);
    start_in(ring, "a");
    struct proc *second = start_in(ring, "b");
    patch_workspace("w", jsonf("{'metadata': {'labels': {'%s': 'b'}}}", ring->drain_key));
    EVENTUALLY(sf_same(shown("w", "/shard"), "b"));
    cr_assert_str_eq(await_plan("w", ""), id);
    expect_text(EXITS(0, WORKSPACE("plan", "w")), "+ input = \"first\"");
    cr_assert_eq(commands("plan"), plans);

    proc_kill(second);
    EXITS(0, WORKSPACE("approve", "w", id));
    start_in(ring, "b");
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_str_eq(shown("w", "/runs/0/plan"), id);
    expect_text(EXITS(0, WORKSPACE("plan", "w")), "+ input = \"first\"");
}

Test(approval, a_plan_that_cannot_be_shown_is_applied_only_if_nobody_has_to_judge_it)
{
    START_SHARD(.before_tool = "[ \"$1 $2\" != 'show -no-color' ] || exit 1");
    create_workspace("w", mirroring_module(), NULL);
    EVENTUALLY(is_synced("w"));
    change_world("second");
    run_once("w");
    cr_assert_str_eq(output("w", "world"), "second");
    expect_text(EXITS(0, WORKSPACE("plan", "w")), "~ terraform_data.mirror (update)");
    change_world("third");
    patch_workspace("w", with_policy("Approve"));
    await_failure("w", "PlanFailed");
    cr_assert_str_eq(shown("w", "/plan"), "");
}

Test(approval, a_policy_that_is_given_as_an_annotation_is_refused_and_not_ignored)
{
    start_shard();
    create_workspace(
        "w", traced_resource(),
        jsonf("{'metadata': {'annotations': {'shardfleet.io/apply-policy': 'Approve'}}}"));
    expect_text(await_failure("w", "InvalidSpec"), "set spec.applyPolicy");
    cr_assert_eq(times("created"), 0);
}
