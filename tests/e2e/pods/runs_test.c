/* executor: Pod, with the test in the place of the scheduler and the kubelet. tests/e2e/nodes has
 * the real ones. */
#include "support/e2e.h"
#include "support/fault_proxy.h"
#include "support/kubelet.h"
#include "support/workspaces.h"

#include <signal.h>
#include <string.h>

E2E_SUITE(pods);

#define IN_PODS "executor: Pod, runner: {image: shardfleet, providerCache: {enabled: false}}"

static const char *shown(const char *name, const char *pointer)
{
    return api_field(workspace_path(name), textf("/status%s", pointer));
}

static bool has_reason(const char *name, const char *reason)
{
    return strcmp(condition(name, "Synced", "reason"), reason) == 0;
}

static bool has_pod(const char *name)
{
    return api_get("%s", run_pod_path(name)).status == 200;
}

static void set_pod_status(const char *name, const char *status)
{
    api_ok(
        api_merge_patch(textf("%s/status", run_pod_path(name)), jsonf("{'status': %s}", status)));
}

static void reach_gate(const char *name, const char *patch)
{
    create_workspace(name, gated_module(), patch);
    WITH_KUBELET(times("waiting") > 0);
}

Test(pods, a_run_is_planned_approved_applied_and_destroyed_in_pods_that_then_go)
{
    START_SHARD(.settings = IN_PODS);
    put_secret("cloud", "token", "correct-horse-battery");
    create_workspace(
        "w",
        jsonf("%s variable 'token' {}\noutput 'echo' { value = var.token }\n"
              "output 'plain' { value = 'hello' }\n",
              traced_resource()),
        jsonf("{'spec': {'applyPolicy': 'Approve', 'writeConnectionSecretToRef': {'name': 'out'}, "
              "'forProvider': {'env': [{'name': 'TF_VAR_token', "
              "'secretKeyRef': {'name': 'cloud', 'key': 'token'}}]}}}"));
    WITH_KUBELET(has_reason("w", "AwaitingApproval"));
    cr_assert_eq(times("created"), 0);

    annotate("w", "shardfleet.io/approve", shown("w", "/plan/id"));
    WITH_KUBELET(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_str_eq(shown("w", "/atProvider/outputs"), jsonf("{'plain':'hello'}"));
    cr_assert_str_eq(secret_value("out", "echo"), "correct-horse-battery");
    cr_assert(
        text_contains(secret_value(textf("tfstate-run-%s.w", shown("w", "/runs/0/id")), "log"),
                      "Apply complete!"));
    EVENTUALLY(events("Applied") == 1 && !has_pod("w"));
    CONSISTENTLY(500, !has_pod("w"));
    cr_assert_eq(kubelet_pods_started(), 2);

    patch_workspace("w", jsonf("{'metadata': {'annotations': {'shardfleet.io/paused': 'true'}}, "
                               "'spec': {'applyPolicy': 'Automatic'}}"));
    api_ok(api_delete("%s", secret_path("cloud")));
    delete_workspace("w");
    annotate("w", "shardfleet.io/paused", "false");
    WITH_KUBELET(is_gone("w"));
    cr_assert_eq(times("destroyed"), 1);
    cr_assert_eq(api_count(SECRETS "?labelSelector=shardfleet.io/state", test_namespace()), 0);
}

Test(pods, a_pod_saves_with_no_shard_and_the_next_one_takes_its_outcome_for_that_generation_only)
{
    struct proc *shard = START_SHARD(.settings = IN_PODS);
    reach_gate("w", NULL);
    proc_stop(shard);
    proc_signal(kubelet_last_container(), SIGTERM);
    patch_workspace("w", jsonf("{'spec': {'timeout': '9m'}}"));
    open_gate();
    cr_assert_eq(proc_wait(kubelet_last_container()), 0);
    cr_assert(text_contains(saved_state("w"), "gated"));

    START_SHARD(.settings = IN_PODS);
    EVENTUALLY(strcmp(shown("w", "/runs/0/result"), "Succeeded") == 0);
    cr_assert_str_eq(condition("w", "Synced", "observedGeneration"), "1");
    WITH_KUBELET(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_eq(times("waiting"), 1);
}

Test(pods, a_plan_waits_for_a_shard_and_its_eviction_applies_nothing)
{
    struct proc *shard = START_SHARD(.settings = IN_PODS);
    create_workspace("w", traced_resource(), NULL);
    EVENTUALLY(has_pod("w"));
    proc_stop(shard);
    WITH_KUBELET(text_contains(secret_value("tfstate-pod.w", "report"), "question"));
    cr_assert_str_eq(secret_value("tfstate-pod.w", "order"), "");
    proc_signal(kubelet_last_container(), SIGTERM);
    cr_assert_eq(proc_wait(kubelet_last_container()), 0);
    START_SHARD(.settings = IN_PODS);
    await_failure("w", "PodEvicted");
    cr_assert_eq(times("created"), 0);
}

Test(pods, drift_checks_keep_their_interval_and_leave_no_run_in_the_status)
{
    START_SHARD(.settings = IN_PODS);
    int64_t created_ms = test_now_ms();
    create_workspace("w", traced_resource(), jsonf("{'spec': {'driftCheckInterval': '2s'}}"));
    WITH_KUBELET(kubelet_pods_started() == 3);
    cr_assert_geq(test_now_ms() - created_ms, 2 * 2000);
    cr_assert(is_synced("w"));
    cr_assert_str_eq(shown("w", "/runs/1"), "");
    cr_assert_eq(times("created"), 1);
}

Test(pods, a_run_goes_with_its_workspace_to_another_shard_and_repeats_no_event)
{
    START_SHARD(.settings = IN_PODS, .flags = ARGV("--shard-label-selector=shard=a"));
    START_SHARD(.settings = IN_PODS, .flags = ARGV("--shard-label-selector=shard=b"));
    reach_gate("w", jsonf("{'metadata': {'labels': {'shard': 'a'}}}"));
    EVENTUALLY(events("Applying") == 1);
    patch_workspace("w", jsonf("{'metadata': {'labels': {'shard': 'b'}}}"));
    EVENTUALLY(strcmp(shown("w", "/shard"), "b") == 0);
    open_gate();
    EVENTUALLY(is_synced("w") && events("Applied") == 1);
    cr_assert_eq(events("Applying"), 1);
    cr_assert_eq(times("waiting"), 1);
}

Test(pods, no_second_pod_is_made_while_a_lost_one_may_be_running_and_its_late_save_counts)
{
    START_SHARD(.settings = IN_PODS);
    reach_gate("w", jsonf("{'spec': {'afterCutOff': 'Continue'}}"));
    set_pod_status("w", jsonf("{'conditions': [{'type': 'Ready', 'status': 'False'}, "
                              "{'type': 'ContainersReady', 'status': 'True'}]}"));
    await_failure("w", "NodeLost");
    api_ok(api_delete("%s?gracePeriodSeconds=0", run_pod_path("w")));
    cr_assert(text_contains(await_failure("w", "PodLost"), "shardfleet.io/resume="));
    patch_workspace("w", jsonf("{'spec': {'afterCutOff': 'Hold'}}"));
    await_failure("w", "Held");
    CONSISTENTLY(500, !has_pod("w"));

    open_gate();
    WITH_KUBELET(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_str_eq(shown("w", "/held"), "");
}

Test(pods, a_restarted_container_only_saves_and_the_hold_says_why)
{
    START_SHARD(.settings = IN_PODS);
    reach_gate("w", NULL);
    proc_kill(kubelet_last_container());
    kubelet_restart_last_container();
    cr_assert_eq(proc_wait(kubelet_last_container()), 0);
    set_pod_status("w", jsonf("{'containerStatuses': [{'name': 'runner', 'restartCount': 1, "
                              "'lastState': {'terminated': {'exitCode': 137, "
                              "'reason': 'OOMKilled'}}}]}"));
    cr_assert(text_contains(await_failure("w", "Held"), "out of memory at 2Gi"));
    cr_assert_str_eq(shown("w", "/runs/0/result"), "CutOff");
    cr_assert(text_contains(shown("w", "/held/resources"), "terraform_data.gated"));
    EVENTUALLY(!has_pod("w"));
    CONSISTENTLY(500, !has_pod("w"));
    cr_assert_eq(times("created"), 1);

    open_gate();
    resume("w");
    WITH_KUBELET(is_synced("w"));
}

Test(pods, a_run_is_cancelled_in_its_pod_and_a_failing_one_backs_off)
{
    START_SHARD(.settings = IN_PODS);
    reach_gate("w", NULL);
    EVENTUALLY(strcmp(shown("w", "/phase"), "Applying") == 0);
    annotate("w", "shardfleet.io/cancel", shown("w", "/pod/run"));
    await_failure("w", "Cancelled");
    cr_assert(text_contains(saved_state("w"), "traced"));

    int64_t broken_ms = test_now_ms();
    set_module("w", "not a module");
    WITH_KUBELET(has_reason("w", "InitFailed"));
    WITH_KUBELET(kubelet_pods_started() == 4);
    cr_assert_geq(test_now_ms() - broken_ms, 1000 + 2000);
}

Test(pods, one_that_cannot_run_says_why)
{
    START_SHARD(.settings = IN_PODS);
    create_workspace("w", traced_resource(), jsonf("{'spec': {'runner': {'image': 'other'}}}"));
    cr_assert(text_contains(await_failure("w", "InvalidSpec"), "runner.allowedImages"));

    const char *quota = textf(NAMESPACES "/%s/resourcequotas", test_namespace());
    api_ok(api_post(quota, jsonf("{'metadata': {'name': 'q'}, 'spec': {'hard': {'pods': 0}}}")));
    api_ok(api_merge_patch(textf("%s/q/status", quota),
                           jsonf("{'status': {'hard': {'pods': 0}, 'used': {'pods': 0}}}")));
    const char *probe = jsonf("{'metadata': {'name': 'probe'}, "
                              "'spec': {'containers': [{'name': 'c', 'image': 'i'}]}}");
    EVENTUALLY(api_post(textf(NAMESPACES "/%s/pods?dryRun=All", test_namespace()), probe).status ==
               403);
    patch_workspace("w", jsonf("{'spec': {'runner': null}}"));
    cr_assert(text_contains(await_failure("w", "PodOverQuota"), "exceeded quota: q"));
    api_ok(api_delete("%s/q", quota));

    EVENTUALLY(has_pod("w"));
    set_pod_status("w", jsonf("{'conditions': [{'type': 'PodScheduled', 'status': 'False', "
                              "'message': '0/2 nodes are available.'}]}"));
    cr_assert(text_contains(await_failure("w", "PodUnschedulable"), "0/2 nodes"));
    set_pod_status("w", jsonf("{'phase': 'Failed', 'reason': 'Evicted', 'message': 'Disk full'}"));
    cr_assert(text_contains(await_failure("w", "PodEvicted"), "Disk full"));
    WITH_KUBELET(is_synced("w"));
}

Test(pods, the_tenants_cap_counts_pods_also_those_of_an_earlier_shard)
{
    const char *const *flags = ARGV("--max-reconciles-per-tenant=1");
    struct proc *shard = START_SHARD(.settings = IN_PODS, .flags = flags);
    reach_gate("z-first", NULL);
    proc_stop(shard);
    create_workspace("a-second", "#", NULL);
    START_SHARD(.settings = IN_PODS, .flags = flags);
    EVENTUALLY(strcmp(shown("a-second", "/phase"), "WaitingForPod") == 0);
    CONSISTENTLY(500, !has_pod("a-second"));
    open_gate();
    WITH_KUBELET(is_synced("z-first") && is_synced("a-second"));
}

Test(pods, a_shard_with_the_process_executor_sees_a_pod_out_and_refuses_a_runner)
{
    struct proc *shard = START_SHARD(.settings = IN_PODS);
    reach_gate("w", NULL);
    proc_stop(shard);
    start_shard();
    create_workspace("other", "#", jsonf("{'spec': {'runner': {'serviceAccountName': 'a'}}}"));
    cr_assert(text_contains(await_failure("other", "InvalidSpec"), "executor to Pod"));
    open_gate();
    EVENTUALLY(is_synced("w") && !has_pod("w"));
    cr_assert_eq(times("waiting"), 1);
}

Test(pods, a_shard_that_may_not_see_a_pod_does_not_take_it_for_lost)
{
    struct proc *shard = START_SHARD(.settings = IN_PODS);
    reach_gate("w", NULL);
    proc_stop(shard);
    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(proxy, (struct fault){FAULT_ANSWER, "/pods", .status = 403});
    START_SHARD(.flags = ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    cr_assert(text_contains(await_failure("w", "StateUnavailable"), "may not get"));
    patch_workspace("w", jsonf("{'metadata': {'annotations': {'shardfleet.io/resume': '%s'}}}",
                               shown("w", "/pod/run")));
    CONSISTENTLY(1500, has_reason("w", "StateUnavailable") && times("waiting") == 1);
    open_gate();
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 1);
}
