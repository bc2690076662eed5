/* The commands of docs/operations.md, as they stand there, while applies are under way. */
#include "nodes.h"

#include <stdlib.h>
#include <string.h>

#define REGISTRY_IMAGE "registry.example.com/shardfleet"
#define SYSTEM "shardfleet-system"
#define SHARDS "app.kubernetes.io/component=shard"

NODES_SUITE(operations);

/* Starts the page's first block of commands that has `marker`. `variable` may be NULL. */
static struct proc *start_documented(const char *marker, const char *variable)
{
    char *rest = file_read(source_path("docs/operations.md"));
    while ((rest = strstr(rest, "```sh\n"))) {
        char *commands = rest + strlen("```sh\n"), *end = strstr(commands, "```");
        *end = '\0';
        rest = end + 1;
        if (!strstr(commands, marker))
            continue;
        return proc_start(&(struct proc_options){
            .argv = ARGV("bash", "-eux", "-c", commands),
            .env = ARGV(textf("image=%s", REGISTRY_IMAGE), textf("chart=%s", source_path("chart")),
                        textf("PATH=%s:%s", binary_path(""), getenv("PATH")), variable),
            .name = marker});
    }
    test_fail("the page has no commands with %s", marker);
}

static void finish(struct proc *commands)
{
    EVENTUALLY_WITHIN(240, !proc_running(commands));
    REQUIRE(proc_wait(commands) == 0);
}

static void remove_everything(void *unused)
{
    (void)unused;
    RUN("kubectl", "uncordon", "node1", "node2");
    RUN("helm", "uninstall", "fleet", "--namespace", SYSTEM, "--no-hooks");
    RUN("kubectl", "delete", "--wait=false", "--filename", source_path("chart/crds"));
    RUN("bash", "-c",
        "kubectl get workspaces.shardfleet.io --all-namespaces --output json | jq "
        "'del(.items[].metadata.finalizers)' | kubectl replace --filename -");
    EVENTUALLY(RUN("kubectl", "get", "--ignore-not-found", "--filename", source_path("chart/crds"))
                   .out[0] == '\0');
    api_delete(LEASES, SYSTEM);
}

static void begin_on_a_cluster_that_has_no_fleet(void)
{
    cluster_take();
    remove_everything(NULL);
    follow_pods(SYSTEM);
    test_defer(remove_everything, NULL);
    image_load(REGISTRY_IMAGE ":new", ARGV(binary_path("shardfleet")));
}

static const char *create_in(const char *namespace, const char *name, const char *module)
{
    api_ok(api_post(textf(WORKSPACES, namespace), workspace_json(name, module, NULL)));
    return textf(WORKSPACES "/%s", namespace, name);
}

static const char *begin_apply(const char *namespace, const char *name)
{
    const char *path = create_in(namespace, name, cloud_slow_resource(name));
    EVENTUALLY(cloud_creations(name) > 0);
    return path;
}

static sf_value pod_of(const char *workspace)
{
    const char *shard = api_field(workspace, "/metadata/labels/shard.shardfleet.io~1fleet");
    return find_pod(SYSTEM, textf("shardfleet.io/shard=%s", shard));
}

/* Lets the apply end only once its pod has been told to stop. Returns whether the commands were
 * still waiting then. */
static bool outlast(const char *workspace, const char *marker, const char *variable)
{
    const char *name = strrchr(workspace, '/') + 1;
    const char *pod = textf(PODS "/%s", SYSTEM, json_text(pod_of(workspace), "/metadata/name"));
    struct proc *commands = start_documented(marker, variable);
    EVENTUALLY_WITHIN(180, *api_field(pod, "/metadata/deletionTimestamp"));
    CONSISTENTLY(2000, api_field_is(pod, "/status/phase", "Running"));
    bool has_waited = proc_running(commands);
    cloud_finish(name);
    finish(commands);
    return has_waited;
}

static void assert_made_once(const char *workspace)
{
    EVENTUALLY(is_synced_at(workspace));
    cr_assert_eq(cloud_creations(strrchr(workspace, '/') + 1), 1);
}

Test(operations, install_add_a_tenant_upgrade_drain_and_remove)
{
    begin_on_a_cluster_that_has_no_fleet();
    image_load(REGISTRY_IMAGE ":first", ARGV(binary_path("shardfleet")));
    finish(start_documented("helm install fleet", "tag=first"));
    finish(start_documented("create rolebinding", NULL));

    const char *rolled = begin_apply("team-c", "rolled");
    RUN_OK("kubectl", "--namespace", SYSTEM, "scale", "deployment", "fleet-shardfleet-webhook",
           "--replicas=1");
    outlast(rolled, "helm upgrade fleet", "tag=new");
    assert_made_once(rolled);
    cr_assert(json_is(pod_of(rolled), "/spec/containers/0/image", REGISTRY_IMAGE ":new"));

    const char *drained = begin_apply("team-b", "drained");
    const char *node = json_text(pod_of(drained), "/spec/nodeName");
    cr_assert(outlast(drained, "kubectl drain", textf("node=%s", node)));
    assert_made_once(drained);
    cr_assert_not(json_is(pod_of(drained), "/spec/nodeName", node));

    const char *removed = begin_apply("team-b", "removed");
    cr_assert(outlast(removed, "helm uninstall", NULL));
    cr_assert_eq(api_count(PODS "?labelSelector=" SHARDS, SYSTEM), 0);
    EVENTUALLY(api_count("/apis/rbac.authorization.k8s.io/v1/namespaces/team-b/rolebindings") == 0);
    assert_made_once(removed);
}

Test(operations, upgrade_from_the_last_release)
{
    begin_on_a_cluster_that_has_no_fleet();
    image_load(REGISTRY_IMAGE ":0.1.0", ARGV(source_path(".tools/release/build/shardfleet")));
    const char *team = test_namespace();
    RUN_OK("helm", "install", "fleet", source_path(".tools/release/source/chart"), "--namespace",
           SYSTEM, "--create-namespace", "--wait",
           textf("--set=image.repository=%s", REGISTRY_IMAGE),
           textf("--set=controllers.workspace.workspace.passEnv=%s",
                 "{KUBERNETES_SERVICE_HOST,KUBERNETES_SERVICE_PORT}"),
           textf("--set=secrets.namespaces={%s},shards.shared=1,webhook.replicas=1", team));
    const char *backend = jsonf("terraform {\n backend 'kubernetes' {\n  secret_suffix = 'own'\n"
                                "  namespace = '%s'\n  in_cluster_config = true\n }\n}\n",
                                team);
    RUN_OK("kubectl", "--namespace", team, "create", "rolebinding", "backend", "--clusterrole=edit",
           textf("--serviceaccount=%s:fleet-shardfleet-shared", SYSTEM));
    create_workspace("identity", textf("%s%s", backend, cloud_resource("identity")), NULL);
    EVENTUALLY(is_synced("identity"));

    const char *upgraded = begin_apply(team, "upgraded");
    outlast(upgraded, "helm upgrade fleet", "tag=new");
    assert_made_once(upgraded);
    cr_assert(json_is(pod_of(upgraded), "/spec/containers/0/image", REGISTRY_IMAGE ":new"));

    set_module("identity",
               textf("%s%s%s", backend, cloud_resource("identity"), cloud_resource("more")));
    assert_made_once(workspace_path("identity"));
    cr_assert_eq(cloud_creations("more"), 1);

    /* The way out for a release whose Job cannot start. */
    finish(start_documented("shardfleet chart stop", NULL));
    cr_assert_eq(api_count(PODS "?labelSelector=" SHARDS, SYSTEM), 0);
}
