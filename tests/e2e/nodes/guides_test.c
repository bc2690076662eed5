/* The guides to a fleet of Workspaces, and the commands of docs/operations.md, as they stand on
 * their pages and while applies are under way. */
#include "nodes.h"

#include <string.h>

#define SHARDS "app.kubernetes.io/component=shard"
#define NETWORK "/apis/shardfleet.io/v1alpha1/namespaces/team-a/workspaces/network"

NODES_SUITE(guides);

static void remove_namespace(const char *name)
{
    api_delete(NAMESPACES "/%s", name);
    EVENTUALLY(api_get(NAMESPACES "/%s", name).status == 404);
}

/* As if the cluster were new. Nothing is destroyed, since no shard is left to do it. */
static void remove_everything(void *unused)
{
    (void)unused;
    RUN("kubectl", "uncordon", "node1", "node2");
    RUN("helm", "uninstall", "fleet", "--namespace", SYSTEM, "--no-hooks");
    api_delete(PODS "?gracePeriodSeconds=0", SYSTEM);
    RUN("kubectl", "delete", "--wait=false", "--filename", source_path("chart/crds"));
    remove_finalizers("workspaces.shardfleet.io");
    remove_finalizers("secrets --selector shardfleet.io/state");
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
static bool outlast(const char *workspace, struct page *page, const char *marker)
{
    const char *name = strrchr(workspace, '/') + 1;
    const char *pod = textf(PODS "/%s", SYSTEM, json_text(pod_of(workspace), "/metadata/name"));
    struct proc *commands = page_start(page, marker);
    EVENTUALLY_WITHIN(180, *api_field(pod, "/metadata/deletionTimestamp"));
    CONSISTENTLY(2000, api_field_is(pod, "/status/phase", "Running"));
    bool has_waited = proc_running(commands);
    cloud_finish(name);
    page_finish(page, marker, commands);
    return has_waited;
}

static void assert_made_once(const char *workspace)
{
    EVENTUALLY(is_synced_at(workspace));
    cr_assert_eq(cloud_creations(strrchr(workspace, '/') + 1), 1);
}

static bool has_greeting(void)
{
    const char *secret = textf(SECRETS "/hello-outputs", "team-a");
    const char *uid = api_field(textf(WORKSPACES "/hello", "team-a"), "/metadata/uid");
    return api_field_is(secret, "/data/greeting", "SGVsbG8sIHdvcmxk") &&
           api_field_is(secret, "/metadata/ownerReferences/0/uid", uid);
}

/* ---- One fleet's life ---- */

static void run_a_first_fleet(void)
{
    struct page *guide = guide_open("first-fleet");
    reader_build_image(guide);
    page_run(guide, "helm install");
    page_run(guide, "get deployments");
    page_run(guide, "apply -f hello.yaml");
    cr_assert(has_greeting());
    page_run(guide, "workspace logs");
    EVENTUALLY(page_try(guide, "shardfleet status", 0));
}

static void add_a_tenant(struct page *operations)
{
    page_run(operations, "create rolebinding");
    const char *added = create_in("team-c", "added", cloud_resource("added"));
    assert_made_once(added);
    api_ok(api_delete(NAMESPACES "/team-c"));
    EVENTUALLY(api_get("%s", added).status == 404);
    cr_assert_eq(cloud_destructions("added"), 1);
}

static void isolate_a_tenant(void)
{
    struct page *guide = guide_open("isolate-a-tenant");
    const char *moved = begin_apply("team-b", "moved");
    /* A count that was set by hand does not stop an upgrade. */
    RUN_OK("kubectl", "--namespace", SYSTEM, "scale", "deployment", "fleet-shardfleet-webhook",
           "--replicas=1");
    outlast(moved, guide, "helm upgrade");
    page_run(guide, "wait workspaces");
    assert_made_once(moved);
    page_run(guide, "accounts=");
    EVENTUALLY(page_try(guide, "can-i patch", 0));
}

static void set_network(const char *module)
{
    api_ok(api_merge_patch(NETWORK,
                           jsonf("{'spec': {'forProvider': {'module': %s}}}", quoted(module))));
}

static void restore_one_workspace(struct page *guide)
{
    assert_made_once(create_in("team-a", "network", cloud_resource("network")));
    page_run(guide, "state pull");
    const char *state = textf(SECRETS "/tfstate.network", "team-a");
    api_ok(api_delete("%s", state));
    api_merge_patch(state, jsonf("{'metadata': {'finalizers': null}}"));
    set_network(textf("%s\n", cloud_resource("network")));
    EVENTUALLY(strcmp(condition_at(NETWORK, "Synced", "reason"), "StateMissing") == 0);
    page_run(guide, "state push");
    assert_made_once(NETWORK);
}

/* Backs up, and then makes a subnet, which the backup lacks and the manifests in git have. */
static const char *back_up_and_move_on(struct page *guide)
{
    page_run(guide, "mkdir");
    const char *module = textf("%s%s", cloud_resource("network"), cloud_resource("subnet"));
    set_network(module);
    EVENTUALLY(is_synced_at(NETWORK));
    file_write(reader_path("backup/team-a-workspaces.json"),
               RUN_OK("kubectl", "get", "workspaces.shardfleet.io", "-n", "team-a", "-o", "json"));
    return module;
}

static void lose_the_namespace(void)
{
    for (const char *const *name = ARGV("hello", "network"); *name; name++)
        api_ok(api_merge_patch(textf(WORKSPACES "/%s", "team-a", *name),
                               jsonf("{'spec': {'deletionPolicy': 'Orphan'}}")));
    remove_namespace("team-a");
}

static void restore_the_namespace(struct page *guide, const char *module)
{
    page_run(guide, "helm upgrade --install");
    page_run(guide, "namespace=team-a");
    page_run(guide, "annotate --local");
    REQUIRE(page_try(guide, "workspace check", 1));
    set_network(textf("%s%s", module, page_read(guide, "import {")));
    page_run(guide, "paused-");
    assert_made_once(NETWORK);
    cr_assert_eq(cloud_creations("subnet"), 1);
    cr_assert_eq(cloud_destructions("network") + cloud_destructions("subnet"), 0);
    EVENTUALLY(has_greeting());
}

static void drain_a_node(struct page *operations)
{
    const char *drained = begin_apply("team-b", "drained");
    const char *node = json_text(pod_of(drained), "/spec/nodeName");
    reader_set("node", node);
    cr_assert(outlast(drained, operations, "kubectl drain"));
    assert_made_once(drained);
    cr_assert_not(json_is(pod_of(drained), "/spec/nodeName", node));
}

static void remove_the_fleet(struct page *operations)
{
    const char *removed = begin_apply("team-a", "removed");
    cr_assert(outlast(removed, operations, "helm uninstall"));
    cr_assert_eq(api_count(PODS "?labelSelector=" SHARDS, SYSTEM), 0);
    EVENTUALLY(api_count("/apis/rbac.authorization.k8s.io/v1/namespaces/team-a/rolebindings") == 0);
    assert_made_once(removed);
}

Test(guides, a_fleet_is_installed_isolated_lost_and_restored_and_makes_nothing_twice)
{
    begin_on_a_cluster_that_has_no_fleet();
    struct page *operations = page_open(source_path("docs/operations.md"));
    run_a_first_fleet();
    add_a_tenant(operations);
    isolate_a_tenant();

    struct page *backup = guide_open("back-up-and-restore");
    restore_one_workspace(backup);
    const char *module = back_up_and_move_on(backup);
    lose_the_namespace();
    restore_the_namespace(backup, module);

    drain_a_node(operations);
    /* The dedicated shard, too, keeps its rights until it has destroyed its tenant's resources. */
    remove_namespace("team-b");
    cr_assert_eq(cloud_destructions("moved"), 1);
    remove_the_fleet(operations);

    remove_everything(NULL);
    remove_namespace("team-a");
    restore_the_namespace(backup, module);
}

/* ---- The last release ---- */

static void install_the_last_release(const char *team)
{
    image_load(READERS_IMAGE ":0.1.0", ARGV(source_path(".tools/release/build/shardfleet")));
    RUN_OK("helm", "install", "fleet", source_path(".tools/release/source/chart"), "--namespace",
           SYSTEM, "--create-namespace", "--wait",
           textf("--set=image.repository=%s", READERS_IMAGE),
           textf("--set=controllers.workspace.workspace.passEnv=%s",
                 "{KUBERNETES_SERVICE_HOST,KUBERNETES_SERVICE_PORT}"),
           textf("--set=secrets.namespaces={%s},shards.shared=1,webhook.replicas=1", team));
}

Test(guides, the_last_release_is_upgraded_during_an_apply_and_rolled_back)
{
    begin_on_a_cluster_that_has_no_fleet();
    const char *team = test_namespace();
    install_the_last_release(team);
    const char *backend = jsonf("terraform {\n backend 'kubernetes' {\n  secret_suffix = 'own'\n"
                                "  namespace = '%s'\n  in_cluster_config = true\n }\n}\n",
                                team);
    RUN_OK("kubectl", "--namespace", team, "create", "rolebinding", "backend", "--clusterrole=edit",
           textf("--serviceaccount=%s:fleet-shardfleet-shared", SYSTEM));
    const char *identity = textf("%s%s", backend, cloud_resource("identity"));
    create_workspace("identity", identity, NULL);
    EVENTUALLY(is_synced("identity"));

    struct page *guide = guide_open("upgrade");
    reader_build_image(NULL);
    const char *upgraded = begin_apply(team, "upgraded");
    page_run(guide, "chart/crds");
    outlast(upgraded, guide, "helm upgrade");
    assert_made_once(upgraded);
    EVENTUALLY(page_try(guide, "shardfleet status", 0));
    cr_assert(json_is(pod_of(upgraded), "/spec/containers/0/image",
                      READERS_IMAGE ":" SHARDFLEET_VERSION));
    set_module("identity", textf("%s%s", identity, cloud_resource("more")));
    assert_made_once(workspace_path("identity"));
    cr_assert_eq(cloud_creations("more"), 1);

    page_run(guide, "helm rollback");
    EVENTUALLY(api_count(PODS "?labelSelector=" SHARDS, SYSTEM) == 1);
    cr_assert(json_is(pod_of(upgraded), "/spec/containers/0/image", READERS_IMAGE ":0.1.0"));
    set_module("upgraded", textf("%s%s", cloud_slow_resource("upgraded"), cloud_resource("back")));
    assert_made_once(upgraded);
    cr_assert_eq(cloud_creations("back"), 1);

    /* The way out for a release whose Job cannot start. */
    page_run(page_open(source_path("docs/operations.md")), "shardfleet chart stop");
    cr_assert_eq(api_count(PODS "?labelSelector=" SHARDS, SYSTEM), 0);
}
