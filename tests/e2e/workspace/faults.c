/* Saves that the API server does not simply accept. */
#include "support/e2e.h"
#include "support/workspaces.h"

#include <glob.h>
#include <string.h>

#include "base/text.h"
#include "support/fault_proxy.h"
#include "support/webhook.h"

E2E_SUITE(faults);

static struct fault_proxy *proxy;

/* Leaves an apply waiting at the gate, with its saves still to come. */
static struct proc *start_apply(const char *more_module, const char *const *flags)
{
    proxy = fault_proxy_start();
    struct proc *shard =
        START_SHARD(.flags = argv_join(ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)), flags));
    create_workspace("w", textf("%s%s", gated_module(), more_module), NULL);
    await_gate();
    return shard;
}

static const char *request_on_secret(const char *method, const char *name)
{
    return textf("%s " SECRETS "%s", method, test_namespace(), name);
}

static void refuse_writes_to_the_head(int status)
{
    fault_proxy_inject(proxy, (struct fault){FAULT_ANSWER, request_on_secret("PATCH", "/tfstate.w"),
                                             .status = status});
}

static void assert_saved_with_no_conflict(void)
{
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_eq(times("waiting"), 1);
    cr_assert_eq(api_count(SECRETS "?labelSelector=shardfleet.io/state=aside", test_namespace()),
                 0);
}

Test(faults, a_save_whose_replies_were_lost_is_recognised)
{
    start_apply(bulky_resource(1200, 'x'), NULL);
    /* Or the log's Secret would be the one whose creation is struck. */
    EVENTUALLY(api_count(SECRETS "?labelSelector=shardfleet.io/state=run", test_namespace()) == 1);
    fault_proxy_inject(proxy,
                       (struct fault){FAULT_LOSE_REPLY, request_on_secret("POST", ""), .times = 1});
    fault_proxy_inject(proxy, (struct fault){FAULT_LOSE_REPLY,
                                             request_on_secret("PATCH", "/tfstate.w"), .times = 1});
    open_gate();
    assert_saved_with_no_conflict();
    cr_assert_eq(fault_proxy_strikes(proxy), 2);
    delete_workspace("w");
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("destroyed"), 1);
}

Test(faults, a_final_save_is_retried_during_shutdown)
{
    struct proc *shard = start_apply("", ARGV("--graceful-shutdown-timeout=100ms"));
    refuse_writes_to_the_head(503);
    proc_signal(shard, SIGTERM);
    EVENTUALLY(fault_proxy_strikes(proxy) >= 3);
    fault_proxy_heal(proxy);
    cr_assert_eq(proc_wait(shard), 0);
    cr_assert(text_contains(saved_state("w"), "\"gated\""));
}

Test(faults, a_state_that_is_refused_is_held_until_it_can_be_saved)
{
    start_apply("", NULL);
    refuse_writes_to_the_head(403);
    open_gate();
    await_failure("w", "StateNotSaved");
    fault_proxy_heal(proxy);
    assert_saved_with_no_conflict();
}

Test(faults, a_replica_of_a_pool_goes_on_saving_a_state_after_it_has_gone_to_another_shard)
{
    const struct widget_ring *ring = widget_ring_create(jsonf(
        "{'pool':{'shards':1},'resources':[{'group':'shardfleet.io','resource':'workspaces'}]}"));
    proxy = fault_proxy_start();
    struct proc *replica = START_SHARD(.flags = ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy),
                                                     "--ring", ring->name, "--pool"));
    create_workspace("w", gated_module(),
                     jsonf("{'metadata':{'labels':{'%s':'shard-0'}}}", ring->label_key));
    await_gate();
    refuse_writes_to_the_head(403);
    open_gate();
    await_failure("w", "StateNotSaved");

    const char *lease = textf(LEASES "/%s.shard-0", test_namespace(), ring->name);
    api_ok(api_merge_patch(
        lease, jsonf("{'spec':{'holderIdentity':'other','leaseDurationSeconds':3600}}")));
    api_ok(api_merge_patch(ring->path, jsonf("{'spec':{'pool':{'shards':2}}}")));
    EVENTUALLY(proc_logged(replica, textf("msg=leading lease=%s.shard-1", ring->name)));
    fault_proxy_heal(proxy);
    EVENTUALLY(proc_logged(replica, "is stored at last"));

    api_ok(api_merge_patch(lease, jsonf("{'spec':{'holderIdentity':''}}")));
    api_ok(api_merge_patch(ring->path, jsonf("{'spec':{'pool':{'shards':1}}}")));
    assert_saved_with_no_conflict();
}

static struct proc *end_with_an_unsaved_state(void)
{
    struct proc *shard = start_apply("", ARGV("--graceful-shutdown-timeout=100ms"));
    refuse_writes_to_the_head(403);
    open_gate();
    await_failure("w", "StateNotSaved");
    proc_signal(shard, SIGTERM);
    cr_assert_eq(proc_wait(shard), 1);
    return shard;
}

Test(faults, a_process_that_ends_with_an_unsaved_state_exits_1_and_the_next_one_saves_it)
{
    struct proc *shard = end_with_an_unsaved_state();
    glob_t found;
    cr_assert_eq(glob(textf("%s/unsaved.*.tfstate", shared_temp()), 0, NULL, &found), 0);
    const char *path = textf("%s", found.gl_pathv[0]);
    globfree(&found);
    cr_assert(text_contains(file_read(path), "\"gated\""));
    cr_assert(proc_logged(shard, strrchr(path, '/')));

    /* A leader without that disk holds the Workspace, and a mere standby with it ends the hold. */
    START_SHARD(.temp = temp_dir());
    await_failure("w", "Held");
    start_shard();
    assert_saved_with_no_conflict();
    cr_assert_str_eq(condition("w", "RunCutOff", "status"), "");
    EVENTUALLY(!file_exists(path));
}

Test(faults, a_late_save_never_replaces_a_state_that_came_after_its_run)
{
    end_with_an_unsaved_state();
    START_SHARD(.temp = temp_dir());
    resume("w");
    EVENTUALLY(is_synced("w"));
    const char *newer = saved_state("w");

    start_shard();
    EVENTUALLY(api_count(SECRETS "?labelSelector=shardfleet.io/state=aside", test_namespace()) ==
               1);
    cr_assert_str_eq(saved_state("w"), newer);
}

Test(faults, an_apply_whose_state_is_too_large_is_not_repeated)
{
    struct proc *shard =
        START_SHARD(.flags = ARGV("--graceful-shutdown-timeout=100ms"),
                    .before_tool = "if [ $1 = apply ]; then tofu \"$@\"; head -c 64M /dev/zero | "
                                   "tr '\\0' ' ' >>terraform.tfstate; exit; fi");
    create_workspace("w", traced_resource(), NULL);
    const char *message = await_failure("w", "StateNotSaved");
    cr_assert(text_contains(message, "grew past 64 MiB") && text_contains(message, "/unsaved."),
              "%s", message);
    set_module("w", textf("%s locals {}", traced_resource()));
    EVENTUALLY(sf_same(condition("w", "Synced", "observedGeneration"), "2"));
    cr_assert_eq(times("created"), 1);
    proc_signal(shard, SIGTERM);
    cr_assert_eq(proc_wait(shard), 1);
}

Test(faults, a_crash_between_two_parts_leaves_the_last_state_whole)
{
    proxy = fault_proxy_start();
    struct proc *shard = START_SHARD(.flags = ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy),
                                                   "--leader-elect=false"));
    create_workspace("w", textf("%s%s", traced_resource(), bulky_resource(1200, 'x')), NULL);
    EVENTUALLY(is_synced("w"));

    for (const char *const *part = ARGV("/tfstate-a-01.w", "/tfstate-b-01.w"); *part; part++)
        fault_proxy_inject(
            proxy, (struct fault){FAULT_ANSWER, request_on_secret("PATCH", *part), .status = 503});
    set_module("w", textf("%s%s", traced_resource(), bulky_resource(1200, 'y')));
    EVENTUALLY(fault_proxy_strikes(proxy) > 0);
    proc_kill(shard);

    START_SHARD(.temp = temp_dir());
    resume("w");
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_str_eq(condition("w", "RunCutOff", "status"), "True");
}

static const char SECRET_RULES[] =
    "{apiGroups: [''], resources: [secrets], verbs: [get, list, create, patch, delete]}";

static void grant(const char *name, const char *rules)
{
    apply_yaml("apiVersion: rbac.authorization.k8s.io/v1\n"
               "kind: Role\n"
               "metadata: {name: %s}\n"
               "rules: [%s]\n"
               "---\n"
               "apiVersion: rbac.authorization.k8s.io/v1\n"
               "kind: RoleBinding\n"
               "metadata: {name: %s}\n"
               "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %s}\n"
               "subjects: [{kind: ServiceAccount, name: shard, namespace: %s}]\n",
               name, rules, name, name, test_namespace());
}

Test(faults, nothing_is_applied_until_secrets_are_granted_and_one_namespace_of_them_is_enough)
{
    grant("workspaces",
          "{apiGroups: [shardfleet.io], resources: [workspaces], verbs: [get, list, watch, patch]},"
          "{apiGroups: [shardfleet.io], resources: [workspaces/status], verbs: [patch]},"
          "{apiGroups: [shardfleet.io], resources: [providerconfigs], verbs: [get]}");
    const char *kubeconfig = service_account_kubeconfig(test_namespace(), "shard");
    START_SHARD(.flags = ARGV("--leader-elect=false", "--kubeconfig", kubeconfig));
    create_workspace("w", traced_resource(),
                     jsonf("{'spec': {'writeConnectionSecretToRef': {'name': 'out'}}}"));
    cr_assert(text_contains(await_failure("w", "StateUnavailable"), "secrets"));
    cr_assert_eq(times("created"), 0);
    create_workspace("given-up", traced_resource(), NULL);
    await_failure("given-up", "StateUnavailable");
    delete_workspace("given-up");
    EVENTUALLY(is_gone("given-up"));

    grant("secrets", SECRET_RULES);
    EVENTUALLY(is_synced("w"));

    /* Once it has a state, losing the right to read that blocks the destroy. */
    api_ok(api_delete("/apis/rbac.authorization.k8s.io/v1/namespaces/%s/rolebindings/secrets",
                      test_namespace()));
    EVENTUALLY(RUN("kubectl", "--kubeconfig", kubeconfig, "-n", test_namespace(), "get", "secrets")
                   .status != 0);
    delete_workspace("w");
    await_failure("w", "StateUnavailable");
    grant("secrets", SECRET_RULES);
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("destroyed"), 1);
}
