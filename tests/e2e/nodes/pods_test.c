/* executor: Pod, with real kubelets. tests/e2e/pods has what needs none. */
#include "nodes.h"

#include <stdlib.h>

NODES_SUITE(pods);

static void install(const char *shards, const char *other_tenant)
{
    follow_pods(test_namespace());
    chart_install(textf("shards: %s\n"
                        "secrets: {namespaces: [%s, %s]}\n"
                        "controllers: {workspace: {workspace: {executor: Pod, runner: {\n"
                        "  resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {memory: 1Gi}}"
                        "}}}}\n",
                        shards, test_namespace(), other_tenant ? other_tenant : ""));
}

static const char *run_pod(const char *name, const char *pointer)
{
    return api_field(textf(PODS "/tfrun-%s", test_namespace(), name), pointer);
}

static void assert_made_once_by_one_run(const char *name)
{
    EVENTUALLY(is_synced(name));
    cr_assert_eq(cloud_creations(name), 1);
    cr_assert(text_contains(saved_state(name), "terraform_data"));
    cr_assert_str_eq(api_field(workspace_path(name), "/status/runs/0/result"), "Succeeded");
    cr_assert_str_eq(api_field(workspace_path(name), "/status/runs/1"), "");
}

static void kill_shard(void)
{
    const char *name = json_text(shard_pod("shard-0"), "/metadata/name");
    const char *path = textf(PODS "/%s", chart_release(), name);
    RUN("kubectl", "exec", "-n", chart_release(), name, "--", "sh", "-c",
        "kill -KILL $(cat /proc/1/task/1/children)");
    EVENTUALLY(api_field_is(path, "/status/containerStatuses/0/restartCount", "1"));
}

static void roll_out(void)
{
    const char *old =
        textf(PODS "/%s", chart_release(), json_text(shard_pod("shard-0"), "/metadata/name"));
    RUN_OK("kubectl", "rollout", "restart", "deployment", "-n", chart_release(), "--selector",
           "app.kubernetes.io/component=shard");
    EVENTUALLY(api_get("%s", old).status == 404);
}

static void uncordon(void *node)
{
    RUN("kubectl", "uncordon", node);
}

Test(pods, an_apply_outlives_a_killed_shard_a_rollout_a_drain_and_an_uninstall)
{
    cluster_take();
    install("{shared: 1}", NULL);
    create_workspace("first", cloud_slow_resource("first"), NULL);
    EVENTUALLY(cloud_creations("first") == 1);
    const char *uid = run_pod("first", "/metadata/uid");

    kill_shard();
    roll_out(); /* the old shard has gone while the apply is still waiting */
    cr_assert_str_eq(run_pod("first", "/metadata/uid"), uid);

    const char *node = run_pod("first", "/spec/nodeName");
    test_defer(uncordon, (void *)node);
    struct proc *drain = START("kubectl", "drain", node, "--delete-emptydir-data", "--pod-selector",
                               "app.kubernetes.io/component notin (webhook,keeper)");
    EVENTUALLY(*run_pod("first", "/metadata/deletionTimestamp"));
    create_workspace("last", cloud_slow_resource("last"), NULL);
    EVENTUALLY(cloud_creations("last") == 1);
    cr_assert_str_eq(run_pod("first", "/metadata/uid"), uid);
    cloud_finish("first");
    cr_assert_eq(proc_wait(drain), 0);
    assert_made_once_by_one_run("first");

    struct proc *helm = START("helm", "uninstall", chart_release(), "-n", chart_release());
    EVENTUALLY(*run_pod("last", "/metadata/deletionTimestamp"));
    cr_assert(proc_running(helm));
    cloud_finish("last");
    cr_assert_eq(proc_wait(helm), 0);
    cr_assert(text_contains(saved_state("last"), "terraform_data"));
    cr_assert_eq(cloud_creations("last"), 1);
}

static const char *glutton(void)
{
    return jsonf("resource 'terraform_data' 'glutton' {\n"
                 "  provisioner 'local-exec' { command = 'tail /dev/zero' }\n"
                 "}\n");
}

/* As a user would read the outputs of another state. */
static const char *reader_of(const char *namespace)
{
    return jsonf("data 'terraform_remote_state' 'other' {\n"
                 "  backend = 'kubernetes'\n"
                 "  config  = { namespace = '%s', secret_suffix = 's', in_cluster_config = true }\n"
                 "}\n",
                 namespace);
}

static void assert_refused_in(const char *name, const char *namespace)
{
    const char *message = await_failure(name, "RetryLimitReached");
    const char *refusal =
        textf("User \"system:serviceaccount:%s:%s-shardfleet-runner\" cannot get resource "
              "\"secrets\" in API group \"\" in the namespace \"%s\"",
              test_namespace(), chart_release(), namespace);
    cr_assert(text_contains(message, refusal), "%s", message);
}

Test(pods, a_module_has_its_own_memory_and_reads_only_its_own_namespace)
{
    const char *other = new_tenant(), *once = jsonf("{'spec': {'retryLimit': 1}}");
    install("{shared: 1}", other);
    create_workspace("bystander", cloud_slow_resource("bystander"), NULL);
    EVENTUALLY(cloud_creations("bystander") == 1);
    create_workspace("glutton", glutton(),
                     jsonf("{'spec': {'runner': {'resources': {'limits': {'memory': '300Mi'}}}}}"));
    EVENTUALLY(text_contains(condition("glutton", "Synced", "message"), "out of memory at 300Mi"));
    annotate("glutton", "shardfleet.io/paused", "true");

    create_workspace("neighbour", reader_of(other), once);
    create_workspace("shards", reader_of(chart_release()), once);
    assert_refused_in("neighbour", other);
    assert_refused_in("shards", chart_release());

    cloud_finish("bystander");
    assert_made_once_by_one_run("bystander");
    cr_assert_str_eq(json_text(shard_pod("shard-0"), "/status/containerStatuses/0/restartCount"),
                     "0");
}

/* A volume on the first node for the namespace's claim. It comes with a mirror of one provider. */
static const char *provide_volume(void)
{
    const char *name = test_namespace();
    const char *directory = textf("%s/state/node1/lib/%s", getenv("CLUSTER_DIR"), name);
    const char *mirror = textf("%s/mirror/registry.opentofu.org/hashicorp", directory);
    RUN_OK("mkdir", "-p", mirror);
    RUN_OK("cp", "-R", source_path(".tools/providers/registry.opentofu.org/hashicorp/random"),
           mirror);
    RUN_OK("chmod", "-R", "a+rwX", directory);
    apply_yaml("apiVersion: v1\nkind: PersistentVolume\nmetadata: {name: %s}\n"
               "spec:\n"
               "  capacity: {storage: 10Gi}\n"
               "  accessModes: [ReadWriteOnce]\n"
               "  storageClassName: %s\n"
               "  hostPath: {path: /var/lib/%s}\n"
               "  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [\n"
               "    {key: kubernetes.io/hostname, operator: In, values: [node1]}]}]}}\n",
               name, name, name);
    return name;
}

static const char *log_of_run_with_provider(const char *name)
{
    create_workspace(name, jsonf("resource 'random_id' 'id' { byte_length = 4 }"), NULL);
    EVENTUALLY(is_synced(name));
    const char *run = api_field(workspace_path(name), "/status/runs/0/id");
    return secret_value(textf("tfstate-run-%s.%s", run, name), "log");
}

Test(pods, a_provider_is_fetched_once_and_a_deleted_namespace_can_be_destroyed_by_the_shard)
{
    follow_pods(test_namespace());
    chart_install(textf("shards: {shared: 1}\n"
                        "controllers: {workspace: {workspace: {executor: Pod, runner: {\n"
                        "  destroyInShard: true, providerCache: {storageClassName: %s}}}}}\n",
                        provide_volume()));
    put_secret("tool", "rc",
               jsonf("provider_installation {\n"
                     "  filesystem_mirror { path = '/var/cache/shardfleet/mirror' }\n}\n"));
    put_provider_config(test_namespace(), "default",
                        jsonf("{'credentials': [{'filename': '.tofurc', 'source': 'Secret', "
                              "'secretRef': {'name': 'tool', 'key': 'rc'}}]}"));
    cr_assert(text_contains(log_of_run_with_provider("first"), "Installing hashicorp/random"));
    const char *log = log_of_run_with_provider("second");
    cr_assert(text_contains(log, "from the shared cache"), "%s", log);

    patch_workspace("first", jsonf("{'spec': {'deletionPolicy': 'Orphan'}}"));
    patch_workspace("second", jsonf("{'spec': {'deletionPolicy': 'Orphan'}}"));
    delete_workspace("first");
    delete_workspace("second");
    create_workspace("server", cloud_slow_resource("server"), NULL);
    EVENTUALLY(cloud_creations("server") == 1);
    api_ok(api_delete(NAMESPACES "/%s", test_namespace()));
    EVENTUALLY(*run_pod("server", "/metadata/deletionTimestamp"));
    cloud_finish("server");
    EVENTUALLY(is_gone("server"));
    cr_assert_eq(cloud_destructions("server"), 1);
}
