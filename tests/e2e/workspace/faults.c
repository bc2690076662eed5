/* Saves that the API server does not simply accept. */
#include "fixture.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "support/fault_proxy.h"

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

Test(faults, a_state_that_is_refused_to_the_end_is_left_on_disk)
{
    struct proc *shard = start_apply("", ARGV("--graceful-shutdown-timeout=100ms"));
    refuse_writes_to_the_head(403);
    open_gate();
    await_failure("w", "StateNotSaved");
    proc_stop(shard);
    glob_t found;
    cr_assert_eq(glob(trace("unsaved.*.tfstate"), 0, NULL, &found), 0);
    cr_assert(text_contains(file_read(found.gl_pathv[0]), "\"gated\""));
    cr_assert(proc_logged(shard, strrchr(found.gl_pathv[0], '/')));
    globfree(&found);
}

/* Starts a shard whose tool is OpenTofu, except that an apply leaves its state in errored.tfstate,
 * as it does when the backend refuses it. That state is padded to this size. */
static void start_with_a_failing_backend(int state_mib)
{
    const char *tool = trace("tool");
    file_write(tool,
               textf("#!/bin/sh\n"
                     "[ \"$1\" = apply ] || exec tofu \"$@\"\n"
                     "echo >>%s\n"
                     "{ echo '{\"lineage\": \"only\"}'; head -c %dM /dev/zero | tr '\\0' ' '; }"
                     " >errored.tfstate\n"
                     "exit 1\n",
                     trace("applied"), state_mib));
    cr_assert_eq(chmod(tool, 0700), 0);
    const char *config = trace("config.yaml");
    file_write(config, textf("controllers:\n"
                             "- name: workspace\n"
                             "  for: {apiVersion: shardfleet.io/v1alpha1, resource: workspaces}\n"
                             "  workspace: {binary: %s}\n",
                             tool));
    START_SHARD(.flags = ARGV("--config", config));
}

Test(faults, an_apply_whose_state_is_too_large_is_not_repeated_until_the_spec_changes)
{
    start_with_a_failing_backend(64);
    create_workspace("w", traced_resource(), NULL);
    EVENTUALLY(text_contains(condition("w", "Synced", "message"), "grew past 64 MiB"));
    cr_assert_str_eq(condition("w", "RunCutOff", "status"), "True");
    cr_assert_eq(times("applied"), 1);

    set_module("w", "locals {}");
    EVENTUALLY(is_synced("w"));
}

Test(faults, a_destroy_does_not_succeed_empty_while_the_only_state_is_kept_aside)
{
    start_with_a_failing_backend(0);
    create_workspace("w",
                     jsonf("terraform {\n backend 'local' { path = '%s' }\n}\n%s",
                           trace("own.tfstate"), traced_resource()),
                     NULL);
    await_failure("w", "ApplyFailed");
    delete_workspace("w");
    cr_assert(text_contains(await_failure("w", "StateMissing"), "kept aside"));

    patch_workspace("w", jsonf("{'spec': {'deletionPolicy': 'Orphan'}}"));
    EVENTUALLY(is_gone("w"));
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

    start_shard();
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
