/* From creation to deletion. */
#include "support/e2e.h"
#include "support/workspaces.h"

#include "base/text.h"

E2E_SUITE(lifecycle);

static const char *greeting(const char *word)
{
    return jsonf("%s output 'greeting' { value = '%s' }\n", traced_resource(), word);
}

Test(lifecycle, applies_updates_and_destroys)
{
    start_shard();
    create_workspace("w", greeting("hello"), NULL);
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(output("w", "greeting"), "hello");
    cr_assert(text_contains(saved_state("w"), "\"traced\""));

    set_module("w", greeting("again"));
    EVENTUALLY(is_synced("w"));
    cr_assert_str_eq(output("w", "greeting"), "again");
    cr_assert_eq(times("created"), 1);

    delete_workspace("w");
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("destroyed"), 1);
    cr_assert_eq(api_count(SECRETS, test_namespace()), 0);

    create_workspace("w", greeting("reborn"), NULL);
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 2);
}

Test(lifecycle, an_orphan_keeps_its_state_for_the_next_workspace_of_its_name)
{
    start_shard();
    create_workspace("w", greeting("hello"), jsonf("{'spec': {'deletionPolicy': 'Orphan'}}"));
    EVENTUALLY(is_synced("w"));
    delete_workspace("w");
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("destroyed"), 0);
    cr_assert_str_eq(api_field(secret_path("tfstate.w"), "/metadata/finalizers"), "");

    create_workspace("w", greeting("hello"), NULL);
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert(
        api_field_is(secret_path("tfstate.w"), "/metadata/finalizers/0", "shardfleet.io/state"));
}

/* As a backup tool restores one: with its annotations, and without its status or its owners. */
static void restore(const char *collection, sf_value object, const char *body)
{
    api_ok(
        api_post(textf(collection, test_namespace()),
                 jsonf("{'apiVersion': '%s', 'kind': '%s', '%s': %s, 'metadata':"
                       " {'name': '%s', 'annotations': %s}}",
                       json_text(object, "/apiVersion"), json_text(object, "/kind"), body,
                       json_text(object, textf("/%s", body)), json_text(object, "/metadata/name"),
                       *json_text(object, "/metadata/annotations")
                           ? json_text(object, "/metadata/annotations")
                           : "{}")));
}

static void lose_with_its_secrets(const char *name)
{
    delete_workspace(name);
    EVENTUALLY(is_gone(name));
    api_ok(api_delete(SECRETS, test_namespace()));
}

Test(lifecycle, one_that_is_restored_before_its_state_waits_for_that)
{
    start_shard();
    create_workspace("w", greeting("hello"),
                     jsonf("{'spec': {'deletionPolicy': 'Orphan',"
                           " 'writeConnectionSecretToRef': {'name': 'out'}}}"));
    const char *annotation = "/metadata/annotations/status.shardfleet.io~1lineage";
    EVENTUALLY(is_synced("w") && *api_field(workspace_path("w"), annotation));
    sf_value workspace = api_ok(api_get("%s", workspace_path("w")));
    sf_value state = api_ok(api_get("%s", secret_path("tfstate.w")));
    sf_value outputs = api_ok(api_get("%s", secret_path("out")));

    lose_with_its_secrets("w");
    restore(SECRETS, outputs, "data");
    restore(WORKSPACES, workspace, "spec");
    cr_assert(text_contains(await_failure("w", "StateMissing"), "restored or copied"));
    restore(SECRETS, state, "data");
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert(api_field_is(secret_path("out"), "/metadata/ownerReferences/0/name", "w"));

    lose_with_its_secrets("w");
    restore(WORKSPACES, workspace, "spec");
    await_failure("w", "StateMissing");
    annotate("w", "shardfleet.io/forget-state", json_text(workspace, annotation));
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 2);
}

Test(lifecycle, a_pause_holds_back_both_apply_and_destroy)
{
    start_shard();
    create_workspace("w", traced_resource(),
                     jsonf("{'metadata': {'annotations': {'crossplane.io/paused': 'true'}}}"));
    await_failure("w", "ReconcilePaused");
    cr_assert_eq(times("created"), 0);
    patch_workspace("w", jsonf("{'metadata': {'annotations': null}}"));
    EVENTUALLY(is_synced("w"));

    patch_workspace("w", jsonf("{'metadata': {'annotations': {'shardfleet.io/paused': 'true'}}}"));
    delete_workspace("w");
    EVENTUALLY(api_field_is(workspace_path("w"), "/status/observedGeneration", "2"));
    cr_assert_str_eq(condition("w", "Synced", "reason"), "ReconcilePaused");
    cr_assert_eq(times("destroyed"), 0);
    patch_workspace("w", jsonf("{'metadata': {'annotations': null}}"));
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("destroyed"), 1);
}

static struct proc *start_shard_that_waits_after_its_plan(void)
{
    return START_SHARD(.before_tool =
                           textf("if [ $1 = plan ]; then tofu \"$@\"; status=$?; echo >>%s\n"
                                 "until [ -e %s ]; do sleep 0.05; done; exit $status; fi",
                                 trace("waiting"), trace("gate")));
}

Test(lifecycle, a_pause_during_the_plan_stops_the_apply)
{
    start_shard_that_waits_after_its_plan();
    create_workspace("w", traced_resource(), NULL);
    await_gate();
    annotate("w", "shardfleet.io/paused", "true");
    open_gate();
    await_failure("w", "ReconcilePaused");
    cr_assert_eq(commands("apply"), 0);
}

Test(lifecycle, what_is_applied_is_the_plan_that_was_made)
{
    start_shard_that_waits_after_its_plan();
    file_write(trace("world"), "planned");
    create_workspace("w",
                     jsonf("resource 'terraform_data' 'a' { input = file('%s') }\n"
                           "output 'o' { value = terraform_data.a.output }",
                           trace("world")),
                     NULL);
    await_gate();
    file_write(trace("world"), "changed");
    open_gate();
    /* The tool evaluates the file again, and refuses to apply anything else than it planned. */
    EVENTUALLY(events("ApplyFailed") == 1 || sf_same(output("w", "o"), "planned"));
}

static double reconciles(int port)
{
    return metric_value(port, "controller_runtime_reconcile_total");
}

static double writes(int port)
{
    const char *metrics = local_get(port, "/metrics").body;
    return metric_in(metrics, "rest_client_requests_total") -
           metric_in(metrics, "rest_client_requests_total{method=\"GET\"}");
}

Test(lifecycle, drift_is_mended_and_a_steady_workspace_causes_no_writes)
{
    int port = free_port();
    START_SHARD(.flags = ARGV("--leader-elect=false", "--metrics-bind-address",
                              textf("127.0.0.1:%d", port)));
    put_secret("credentials", "token", "some-token");
    file_write(trace("world"), "before");
    create_workspace("w", jsonf("output 'world' { value = file('%s') }", trace("world")),
                     jsonf("{'spec': {'driftCheckInterval': '1s',"
                           " 'writeConnectionSecretToRef': {'name': 'connection'},"
                           " 'forProvider': {'env': [{'name': 'TOKEN',"
                           "   'secretKeyRef': {'name': 'credentials', 'key': 'token'}}]}}}"));
    EVENTUALLY(is_synced("w"));
    file_write(trace("world"), "after");
    EVENTUALLY(sf_same(output("w", "world"), "after") && events("Applied") == 2);

    double runs = reconciles(port);
    EVENTUALLY(reconciles(port) >= runs + 1);
    double before = writes(port);
    cr_assert_gt(before, 0);
    EVENTUALLY(reconciles(port) >= runs + 3);
    cr_assert_eq(writes(port), before);
}

Test(lifecycle, its_own_writes_start_no_second_run)
{
    int port = free_port();
    START_SHARD(.flags = ARGV("--metrics-bind-address", textf("127.0.0.1:%d", port)));
    create_workspace("w", traced_resource(), NULL);
    EVENTUALLY(is_synced("w") && reconciles(port) == 1);
    CONSISTENTLY(2000, reconciles(port) == 1 &&
                           metric_value(port, "controller_runtime_active_workers") == 0);
}

Test(lifecycle, the_tools_error_reaches_the_condition_and_a_broken_workspace_can_go)
{
    start_shard();
    create_workspace("w", jsonf("output 'x' { value = var.nowhere }"), NULL);
    const char *message = await_failure("w", "PlanFailed");
    cr_assert(text_contains(message, "Reference to undeclared input variable on main.tf line 1"),
              "%s", message);
    cr_assert_str_eq(condition("w", "Ready", "status"), "False");
    delete_workspace("w");
    EVENTUALLY(is_gone("w"));
}

Test(lifecycle, a_missing_tool_is_named)
{
    const char *config = temp_file(
        "config.yaml", "controllers:\n"
                       "- name: workspace\n"
                       "  for: {apiVersion: shardfleet.io/v1alpha1, resource: workspaces}\n"
                       "  workspace: {binary: no-such-tofu}\n");
    START_SHARD(.flags = ARGV("--config", config));
    create_workspace("w", traced_resource(), NULL);
    cr_assert(text_contains(await_failure("w", "InitFailed"), "no-such-tofu: not found in PATH"));
}

Test(lifecycle, a_long_apply_delays_no_other_workspace)
{
    start_shard();
    create_workspace("slow", gated_module(), NULL);
    await_gate();
    create_workspace("quick", jsonf("output 'x' { value = 1 }"), NULL);
    EVENTUALLY(is_synced("quick"));
    cr_assert_str_eq(condition("slow", "Ready", "reason"), "Creating");
    open_gate();
    EVENTUALLY(is_synced("slow"));
}

Test(lifecycle, one_tenant_leaves_a_worker_for_the_others)
{
    const char *other = new_namespace("other", NULL);
    START_SHARD(.flags = ARGV("--namespace", other, "--max-concurrent-reconciles", "2"));
    create_workspace("first", gated_module(), NULL);
    create_workspace("second", gated_module(), NULL);
    await_gate();
    api_ok(api_post(textf(WORKSPACES, other),
                    workspace_json("quick", jsonf("output 'x' { value = 1 }"), NULL)));
    EVENTUALLY(is_synced_at(textf(WORKSPACES "/quick", other)));
    cr_assert_eq(times("waiting"), 1);
    open_gate();
    EVENTUALLY(is_synced("first") && is_synced("second"));
}

Test(lifecycle, a_partial_destroy_keeps_the_state)
{
    start_shard();
    create_workspace(
        "w", jsonf("%s resource 'terraform_data' 'other' {}", traced_resource()),
        jsonf("{'spec': {'forProvider': {'destroyArgs': ['-target=terraform_data.other']}}}"));
    EVENTUALLY(is_synced("w"));
    delete_workspace("w");
    cr_assert(text_contains(await_failure("w", "DestroyFailed"), "still holds resources (1)"));
    patch_workspace("w", jsonf("{'spec': {'forProvider': {'destroyArgs': null}}}"));
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("destroyed"), 1);
}

Test(lifecycle, the_definition_refuses_bad_specs)
{
    const char *two_sources = "{'forProvider': {'env': [{'name': 'A', 'value': '',"
                              " 'secretKeyRef': {'name': 'a', 'key': 'b'}}]}}";
    const char *const *specs =
        ARGV("{'timeout': 'soon'}", "{'driftCheckInterval': '1ms'}", "{'deletionPolicy': 'Keep'}",
             "{'forProvider': {'entrypoint': 'inline'}}",
             "{'forProvider': {'source': 'Remote', 'entrypoint': 'a/../../b'}}",
             "{'forProvider': {'source': 'Remote', 'entrypoint': '/a'}}",
             "{'forProvider': {'varFiles': [{'source': 'SecretKey'}]}}",
             "{'forProvider': {'env': [{'name': 'A=B'}]}}", two_sources);
    const char *collection = textf(WORKSPACES, test_namespace());
    for (; *specs; specs++) {
        const char *patch = jsonf(textf("{'spec': %s}", *specs), NULL);
        cr_assert_eq(api_post(collection, workspace_json("w", "#", patch)).status, 422, "%s",
                     patch);
    }
    cr_assert_eq(api_post(collection, workspace_json(textf("%064d", 0), "#", NULL)).status, 422);
    const char *escaping =
        jsonf("{'apiVersion': 'shardfleet.io/v1alpha1', 'kind': 'ProviderConfig',"
              " 'metadata': {'name': 'p'},"
              " 'spec': {'credentials': [{'filename': '../a', 'source': 'None'}]}}");
    cr_assert_eq(api_post(textf(PROVIDERCONFIGS, test_namespace()), escaping).status, 422);
}
