/* A state in a backend of the module's own. */
#include "base/text.h"
#include "support/e2e.h"
#include "support/fault_proxy.h"
#include "support/workspaces.h"

#include <string.h>
#include <unistd.h>

E2E_SUITE(backends);

static const char *with_local_backend(const char *path)
{
    return jsonf("terraform {\n backend 'local' { path = '%s' }\n}\n%s", path, traced_resource());
}

Test(backends, a_modules_own_backend_is_adopted_and_its_loss_noticed)
{
    const char *module = with_local_backend(trace("own.tfstate"));
    const char *directory = temp_dir();
    file_write(textf("%s/main.tf", directory), module);
    RUN_OK("tofu", textf("-chdir=%s", directory), "init");
    RUN_OK("tofu", textf("-chdir=%s", directory), "apply", "-auto-approve");

    start_shard();
    create_workspace("w", module, NULL);
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_str_eq(saved_state("w"), "");

    set_module("w", with_local_backend(trace("empty.tfstate")));
    delete_workspace("w");
    cr_assert(text_contains(await_failure("w", "StateMissing"), "backend holds no state"));
    set_module("w", module);
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("destroyed"), 1);
}

Test(backends, a_move_to_an_empty_backend_waits_for_consent)
{
    start_shard();
    create_workspace("w", traced_resource(), NULL);
    EVENTUALLY(is_synced("w"));
    set_module("w", with_local_backend("terraform.tfstate"));
    cr_assert(text_contains(await_failure("w", "InvalidSpec"), "removed after the run"));
    set_module("w", with_local_backend(trace("own.tfstate")));
    await_failure("w", "StateMissing");
    cr_assert_eq(times("created"), 1);

    const char *lineage = api_field(workspace_path("w"), "/status/atProvider/lineage");
    patch_workspace(
        "w", jsonf("{'metadata': {'annotations': {'shardfleet.io/forget-state': '%s'}}}", lineage));
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 2);
    cr_assert_str_neq(api_field(workspace_path("w"), "/status/atProvider/lineage"), lineage);
}

Test(backends, workspaces_that_share_a_provider_configs_backend_have_a_state_each)
{
    start_shard();
    apply_yaml("apiVersion: shardfleet.io/v1alpha1\n"
               "kind: ProviderConfig\n"
               "metadata: {name: default}\n"
               "spec:\n"
               "  configuration: \"terraform {\\n backend \\\"local\\\" {}\\n}\"\n"
               "  backendFile: 'workspace_dir = \"%s\"'\n",
               trace("states"));
    create_workspace("first", traced_resource(), NULL);
    create_workspace(
        "second", traced_resource(),
        jsonf("{'metadata': {'annotations': {'crossplane.io/external-name': 'old'}}}"));
    EVENTUALLY(is_synced("first") && is_synced("second"));
    cr_assert_eq(times("created"), 2);
    cr_assert(text_contains(
        file_read(trace(textf("states/%s.first/terraform.tfstate", test_namespace()))), "traced"));
    cr_assert(text_contains(file_read(trace("states/old/terraform.tfstate")), "traced"));
}

static const char *kubernetes_backend(const char *settings)
{
    return jsonf("terraform {\n backend 'kubernetes' {\n secret_suffix = 'shared'\n"
                 " namespace = '%s'\n %s\n }\n}\n",
                 test_namespace(), settings);
}

static const char *with_kubeconfig(const char *path)
{
    return kubernetes_backend(jsonf("config_path = '%s'", path));
}

Test(backends, namesakes_in_two_namespaces_have_a_state_each_and_cannot_be_given_one)
{
    const char *other = new_namespace("other", NULL);
    const char *theirs = textf(WORKSPACES "/network", other);
    START_SHARD(.flags = ARGV("--namespace", other));
    const char *config =
        jsonf("{'configuration': %s}", quoted(with_kubeconfig(kubeconfig_for(NULL, NULL, NULL))));
    put_provider_config(test_namespace(), "default", config);
    put_provider_config(other, "default", config);
    create_workspace("network", traced_resource(), NULL);
    api_ok(
        api_post(textf(WORKSPACES, other),
                 workspace_json("network", jsonf("resource 'terraform_data' 'theirs' {}"), NULL)));
    EVENTUALLY(is_synced("network") && is_synced_at(theirs));
    cr_assert_eq(api_get("%s", secret_path(textf("tfstate-%s.network-shared", other))).status, 200);

    const char *name = api_field(workspace_path("network"), "/status/atProvider/workspace");
    api_ok(api_post(
        textf(WORKSPACES, other),
        workspace_json(
            "intruder", "#",
            jsonf("{'metadata': {'annotations': {'crossplane.io/external-name': '%s'}}}", name))));
    const char *intruder = textf(WORKSPACES "/intruder", other);
    EVENTUALLY(sf_same(condition_at(intruder, "Synced", "reason"), "StateTaken"));
    cr_assert(text_contains(condition_at(intruder, "Synced", "message"),
                            textf("%s/network", test_namespace())));
    api_ok(api_delete("%s", intruder));
    EVENTUALLY(api_get("%s", intruder).status == 404);
    cr_assert_eq(times("created"), 1);
    cr_assert_eq(times("destroyed"), 0);
}

Test(backends, of_two_that_arrive_at_one_empty_backend_together_one_runs)
{
    const char *module = with_local_backend(trace("own.tfstate"));
    create_workspace("first", module, NULL);
    create_workspace("second", module, NULL);
    start_shard();
    EVENTUALLY(is_synced("first") || is_synced("second"));
    await_failure(is_synced("first") ? "second" : "first", "StateTaken");

    cr_assert_eq(symlink(trace(""), trace("link")), 0);
    create_workspace("late", with_local_backend(trace("link/own.tfstate")), NULL);
    cr_assert(text_contains(await_failure("late", "StateTaken"), "or a copy of it"));
    cr_assert_eq(times("created"), 1);
}

/* Their settings differ, so only the state that appears can tell the slower one. */
Test(backends, of_two_that_plan_on_one_empty_backend_by_different_names_one_applies)
{
    START_SHARD(.before_tool = textf("[ $1 = apply ] && [ \"$SLOW\" ] && echo >>%s && until [ -e "
                                     "%s ]; do sleep 0.05; done",
                                     trace("waiting"), trace("gate")));
    cr_assert_eq(symlink(trace(""), trace("link")), 0);
    create_workspace("slow",
                     text_replace(with_local_backend(trace("link/own.tfstate")), "traced", "other"),
                     jsonf("{'spec': {'forProvider': {'env': [{'name': 'SLOW', 'value': '1'}]}}}"));
    await_gate();
    create_workspace("quick", with_local_backend(trace("own.tfstate")), NULL);
    EVENTUALLY(is_synced("quick"));
    open_gate();
    cr_assert(text_contains(await_failure("slow", "StateTaken"), "did not write"));
    cr_assert_eq(times("created"), 1);
    cr_assert_eq(times("destroyed"), 0);
}

Test(backends, one_that_loses_what_it_accepted_holds_the_workspace)
{
    START_SHARD(.before_tool = textf("[ $1 = state ] && rm -f %s", trace("own.tfstate")));
    create_workspace("w", with_local_backend(trace("own.tfstate")), NULL);
    cr_assert(
        text_contains(await_failure("w", "Held"), "does not have the state that it was given"));
    file_write(trace("cut.tfstate"), jsonf("{'version': 4, 'lin"));
    create_workspace("cut", with_local_backend(trace("cut.tfstate")), NULL);
    EVENTUALLY(text_contains(condition("cut", "Synced", "message"), "state file"));
    cr_assert_eq(times("created"), 1);
}

Test(backends, a_state_that_has_moved_is_followed_aloud_and_its_old_copy_refused)
{
    start_shard();
    create_workspace("w", traced_resource(), NULL);
    EVENTUALLY(is_synced("w"));
    file_write(trace("own.tfstate"), saved_state("w"));
    const char *more = jsonf("resource 'terraform_data' 'more' {}");
    set_module("w", textf("%s%s", with_local_backend(trace("own.tfstate")), more));
    EVENTUALLY(is_synced("w") && events("StateChanged") == 1);

    set_module("w", textf("%s%s", traced_resource(), more));
    const char *message = await_failure("w", "StateOutdated");
    cr_assert(text_contains(message, "the backend has changed") &&
                  text_contains(message, "undo the change"),
              "%s", message);
    cr_assert_not(text_contains(saved_state("w"), "more"));
}

Test(backends, a_word_in_the_provider_config_declares_no_backend)
{
    const char *module =
        jsonf("terraform {\n backend 'local' {\n path = '%s'\n workspace_dir = '%s'\n }\n}\n%s",
              trace("own.tfstate"), trace("others"), traced_resource());
    const char *directory = temp_dir();
    file_write(textf("%s/main.tf", directory), module);
    RUN_OK("tofu", textf("-chdir=%s", directory), "init");
    RUN_OK("tofu", textf("-chdir=%s", directory), "apply", "-auto-approve");
    put_provider_config(
        test_namespace(), "default",
        jsonf("{'configuration': %s}",
              quoted(jsonf(
                  "# terraform { backend 's3' {} }\nlocals { tags = { team = 'backend' } }"))));
    start_shard();
    create_workspace("w", module, NULL);
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 1);
}

Test(backends, a_workspace_can_wait_for_the_provider_config_that_names_its_backend)
{
    start_shard();
    create_workspace("w", traced_resource(),
                     jsonf("{'spec': {'providerConfigRef': {'name': 'default'}}}"));
    create_workspace("adopts", traced_resource(), jsonf("{'spec': {'requireState': true}}"));
    await_failure("w", "InputMissing");
    await_failure("adopts", "StateMissing");
    put_provider_config(
        test_namespace(), "default",
        jsonf("{'configuration': %s}", quoted(with_kubeconfig(kubeconfig_for(NULL, NULL, NULL)))));
    EVENTUALLY(is_synced("w"));
    EVENTUALLY(text_contains(condition("adopts", "Synced", "message"),
                             "kubernetes backend holds no state"));
    cr_assert_eq(times("created"), 1);
    cr_assert_eq(
        api_get("%s", secret_path(textf("tfstate-%s.adopts-shared", test_namespace()))).status,
        404);
}

Test(backends, a_save_that_the_backend_refuses_holds_the_workspace_until_it_is_taken)
{
    struct fault_proxy *proxy = fault_proxy_start();
    START_SHARD(.before_tool = "");
    create_workspace("w",
                     textf("%s%s", with_kubeconfig(fault_proxy_kubeconfig(proxy)), gated_module()),
                     jsonf("{'spec': {'afterCutOff': 'Continue'}}"));
    await_gate();
    fault_proxy_inject(proxy, (struct fault){FAULT_ANSWER, textf("PUT " SECRETS, test_namespace()),
                                             .status = 403});
    open_gate();
    cr_assert(text_contains(await_failure("w", "Held"), "backend refused its state"));
    EVENTUALLY(text_contains(condition("w", "Synced", "message"), "state: "));
    cr_assert_str_eq(condition("w", "StateConflict", "status"), "True");
    cr_assert_eq(commands("apply"), 1);

    fault_proxy_heal(proxy);
    poke("w");
    EVENTUALLY(is_synced("w"));
    cr_assert_eq(times("created"), 1);
    cr_assert_str_eq(condition("w", "StateConflict", "status"), "");
}

Test(backends, variables_reach_a_backend_a_modules_source_and_an_encryption_key)
{
    const char *child = temp_dir();
    file_write(textf("%s/main.tf", child), traced_resource());
    put_secret("vars", "file", jsonf("passphrase = 'a passphrase of some length'"));
    const char *module = jsonf(
        "variable 'path' {}\nvariable 'child' {}\nvariable 'passphrase' {}\n"
        "terraform {\n%%s\n encryption {\n"
        "  key_provider 'pbkdf2' 'k' {\n passphrase = var.passphrase\n iterations = 200000\n }\n"
        "  method 'aes_gcm' 'm' { keys = key_provider.pbkdf2.k }\n"
        "  state { method = method.aes_gcm.m }\n  plan { method = method.aes_gcm.m }\n }\n}\n"
        "module 'child' { source = var.child }\noutput 'o' { value = 'seen' }");
    const char *spec = jsonf("{'spec': {'forProvider': {'vars': [{'key': 'path', 'value': '%s'}],"
                             " 'varmap': {'child': '%s'}, 'varFiles': [{'source': 'SecretKey',"
                             " 'secretKeyRef': {'name': 'vars', 'key': 'file'}}]}}}",
                             trace("own.tfstate"), child);
    start_shard();
    create_workspace("own", textf(module, jsonf("backend 'local' { path = var.path }")), spec);
    create_workspace("built-in", textf(module, ""), spec);
    EVENTUALLY(is_synced("own") && is_synced("built-in"));
    cr_assert(text_contains(saved_state("built-in"), "encrypted_data"));
    cr_assert(text_contains(file_read(trace("own.tfstate")), "encrypted_data"));
    cr_assert_str_eq(output("built-in", "o"), "seen");
    delete_workspace("own");
    delete_workspace("built-in");
    EVENTUALLY(is_gone("own") && is_gone("built-in"));
    cr_assert_eq(times("destroyed"), 2);
}

static void grant_shard(const char *rules)
{
    apply_yaml(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: shard}\n"
        "rules:\n- {apiGroups: [shardfleet.io], resources: ['*'], verbs: ['*']}\n%s\n---\n"
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: shard}\n"
        "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shard}\n"
        "subjects: [{kind: ServiceAccount, name: shard, namespace: %s}]\n",
        rules, test_namespace());
}

/* The tool looks for its token at a fixed path, so it gets a mount namespace that has one. */
Test(backends, the_kubernetes_backend_works_with_the_shards_own_identity)
{
    grant_shard(
        "- {apiGroups: [''], resources: [secrets], verbs: [get, list, create, patch, delete]}");
    const char *account = temp_dir();
    file_write(textf("%s/token", account), service_account_token(test_namespace(), "shard"));
    file_write(textf("%s/ca.crt", account), file_read(cluster_file("ca.crt")));
    const char *in_pod = textf(
        "exec unshare -rm sh -c 'mount -t tmpfs none /var/run &&"
        " mkdir -p /var/run/secrets/kubernetes.io &&"
        " ln -s %s /var/run/secrets/kubernetes.io/serviceaccount && exec tofu \"$@\"' - \"$@\"",
        account);
    START_SHARD(.flags = ARGV("--leader-elect=false", "--kubeconfig",
                              service_account_kubeconfig(test_namespace(), "shard")),
                .env = ARGV("KUBERNETES_SERVICE_HOST=127.0.0.1",
                            textf("KUBERNETES_SERVICE_PORT=%s", strrchr(cluster_url(), ':') + 1)),
                .before_tool = in_pod, .settings = "sandbox: Disabled");
    create_workspace(
        "w", textf("%s%s", kubernetes_backend("in_cluster_config = true"), traced_resource()),
        NULL);
    EVENTUALLY(
        text_contains(condition("w", "Synced", "message"),
                      "update on secrets, get on leases, create on leases, update on leases"));
    cr_assert_eq(commands("init"), 0);

    grant_shard(
        "- {apiGroups: [''], resources: [secrets], verbs: [get, list, create, patch, update, "
        "delete]}\n"
        "- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}");
    EVENTUALLY(is_synced("w"));
    delete_workspace("w");
    EVENTUALLY(is_gone("w"));
    cr_assert_eq(times("destroyed"), 1);
}
