/* The guide to sharding a Deployment, on a controller-runtime program that has no selector flag,
 * in an image that holds nothing else. */
#include "nodes.h"

#include <stdlib.h>
#include <string.h>

#define HOME "widget-system"
#define OUR_WIDGETS "/apis/example.com/v1/namespaces/" HOME "/widgets"
#define SHARD_LABEL "/metadata/labels/shard.shardfleet.io~1widget-controller"

NODES_SUITE(shard_a_controller);

enum {
    WIDGET_COUNT = 24
};

static void remove_all(void *unused)
{
    (void)unused;
    RUN("helm", "uninstall", "shardfleet", "--namespace", SYSTEM, "--no-hooks");
    api_delete(SHARDRINGS "/widget-controller");
    RUN("kubectl", "delete", "--wait=false", textf("namespace/%s", HOME),
        "crd/widgets.example.com");
}

static void run_the_original(void)
{
    test_defer(remove_all, NULL);
    follow_pods(HOME);
    const char *program = textf("%s/manager", temp_dir());
    RUN_OK("cp", binary_path("tests/static_peer"), program);
    RUN_OK(source_path("scripts/cluster"), "load-bare", getenv("CLUSTER_DIR"), program);
    RUN_OK("kubectl", "apply", "-f", source_path("tests/e2e/nodes/widget-controller.yaml"));
    EVENTUALLY(api_get(OUR_WIDGETS).status == 200);
    for (int i = 0; i < WIDGET_COUNT; i++)
        api_ok(api_post(OUR_WIDGETS, jsonf("{'apiVersion': 'example.com/v1', 'kind': 'Widget',"
                                           " 'metadata': {'name': 'w%d'}}",
                                           i)));
    EVENTUALLY(api_get(CONFIGMAPS "/w0", HOME).status == 200);
}

/* How many shards share the Widgets, or 0 until each has been reconciled by its own, and has its
 * child there. The program writes its pod's shard into each Widget's status. */
static int shards_at_work(void)
{
    const char *seen = "";
    int count = 0;
    SF_EACH (widget, sf_at(api_ok(api_get(OUR_WIDGETS)), "/items")) {
        const char *shard = json_text(widget.value, SHARD_LABEL);
        const char *child =
            textf(CONFIGMAPS "/%s", HOME, json_text(widget.value, "/metadata/name"));
        if (!*shard || !json_is(widget.value, "/status/shard", shard) ||
            !api_field_is(child, SHARD_LABEL, shard))
            return 0;
        if (!text_contains(seen, shard)) {
            seen = textf("%s %s", seen, shard);
            count++;
        }
    }
    return count;
}

static void replace_a_leader_with_its_standby(void)
{
    const char *lease = textf(LEASES "/widget-controller.shard-0", HOME);
    char *holder = textf("%s", api_field(lease, "/spec/holderIdentity"));
    const char *leader = strsep(&holder, "_");
    api_ok(api_delete(PODS "/%s", HOME, leader));
    EVENTUALLY(api_get(PODS "/%s", HOME, leader).status == 404);
}

Test(shard_a_controller, a_running_deployment_becomes_shards_and_goes_back)
{
    crds_install("chart/crds", SHARDRINGS);
    run_the_original();
    struct page *guide = guide_open("shard-a-controller");
    reader_build_image(NULL);
    page_run(guide, ">original.yaml");
    page_run(guide, "helm install");
    page_run(guide, "shardfleet inject");
    page_run(guide, "kubectl apply");
    EVENTUALLY_WITHIN(240, shards_at_work() == 3);
    EVENTUALLY(page_try(guide, "shardfleet status", 0));
    EVENTUALLY(!find_pod(HOME, "!shardfleet.io/shard").json);

    const char *deployment =
        "/apis/apps/v1/namespaces/" HOME "/deployments/widget-controller-shard-0";
    api_ok(api_merge_patch(deployment, jsonf("{'spec': {'replicas': 2}}")));
    EVENTUALLY(api_field_is(deployment, "/status/readyReplicas", "2"));
    replace_a_leader_with_its_standby();

    page_run(guide, "shardfleet drain");
    EVENTUALLY(shards_at_work() == 2);

    page_run(guide, "delete shardring");
    EVENTUALLY(api_field_is(OUR_WIDGETS "/w0", "/status/shard", ""));
    cr_assert_eq(api_count(CONFIGMAPS "?fieldSelector=metadata.name!=kube-root-ca.crt", HOME),
                 WIDGET_COUNT);
}
