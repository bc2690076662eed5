/* The chart's pool: the way there and back, its spares, and all that may set its size. */
#include "nodes.h"
#include "support/page.h"

#include <string.h>

#define POOL "shardfleet.io/shard=pool"

NODES_SUITE(pool);

static const char *ring(void)
{
    return textf(SHARDRINGS "/%s", chart_release());
}

static bool pool_has(const char *field, int number)
{
    return api_field_is(ring(), textf("/status/pool/%s", field), textf("%d", number));
}

static int pod_count(const char *selector)
{
    return api_count(PODS "?labelSelector=%s", chart_release(), selector);
}

/* Every shard is led, and one spare is all that is left over. */
static bool has_settled_at(int shards)
{
    return pool_has("size", shards) && pool_has("liveShards", shards) &&
           pod_count(POOL) == shards + 1;
}

/* The name of the pod that holds the shard's Lease. */
static const char *leader_of(const char *shard)
{
    const char *lease = textf(LEASES "/%s.%s", chart_release(), chart_release(), shard);
    char *identity = textf("%s", api_field(lease, "/spec/holderIdentity"));
    return strsep(&identity, "_");
}

static bool is_led_from(const char *shard, const char *deployment)
{
    return text_contains(leader_of(shard), textf("-%s-", deployment));
}

static void scale_ring(int shards)
{
    RUN_OK("kubectl", "scale", "shardring", chart_release(), textf("--replicas=%d", shards));
}

/* A Workspace that the ring itself has put on that shard, and whose apply lasts until
 * cloud_finish(). Those that hash elsewhere stay, paused. */
static const char *begin_apply_on(const char *shard)
{
    static int serial;
    for (;;) {
        const char *name = textf("w%d", serial++);
        create_workspace(name, cloud_slow_resource(name),
                         jsonf("{'metadata': {'annotations': {'shardfleet.io/paused': 'true'}}}"));
        EVENTUALLY(*shard_of(workspace_path(name)));
        if (strcmp(shard_of(workspace_path(name)), shard) != 0)
            continue;
        annotate(name, "shardfleet.io/paused", "false");
        EVENTUALLY(cloud_creations(name) > 0);
        return name;
    }
}

/* It would have begun twice if it had been cut short, or had had two workers. */
static void finish_apply(const char *name)
{
    cloud_finish(name);
    EVENTUALLY(is_synced(name));
    cr_assert_eq(cloud_creations(name), 1);
}

/* Other than to give it a first shard. */
static bool has_moved_anything(void)
{
    sf_value webhook = find_pod(chart_release(), "app.kubernetes.io/component=webhook");
    const char *url = textf("http://%s:8080/metrics", json_text(webhook, "/status/podIP"));
    const char *metrics = http_send(&(struct http_call){.url = url}).body;
    REQUIRE(metric_in(metrics, "shardfleet_ring_shards") > 0);
    return metric_in(metrics, "shardfleet_moves_total") >
           metric_in(metrics, "shardfleet_moves_total{reason=\"unassigned\"}");
}

/* With this test's release in place of the one that it names. */
static struct page *open_manual(void)
{
    const char *release = chart_release();
    const char *text = file_read(source_path("docs/pool-chart.md"));
    text = text_replace(text, " fleet ", textf(" %s ", release));
    text = text_replace(text, "fleet-shardfleet-pool", textf("%s-shardfleet-pool", release));
    reader_set("chart", source_path("chart"));
    return page_open(temp_file("pool-chart.md", text_replace(text, "shardfleet-system", release)));
}

static void become_a_pool_during_an_apply(struct page *manual)
{
    const char *applying = begin_apply_on("shard-0");
    page_run(manual, "rollout status");
    EVENTUALLY(pod_count(POOL) == 3);
    cr_assert(is_led_from("shard-0", "shard-0") && is_led_from("shard-1", "shard-1"));

    page_run(manual, "--set shards.pool.keepDeployments=false");
    EVENTUALLY(is_led_from("shard-0", "pool") && is_led_from("shard-1", "pool"));
    cr_assert_eq(pod_count("shardfleet.io/shard=shard-0"), 1);
    finish_apply(applying);
    EVENTUALLY(has_settled_at(2));
}

static const char *spare(void)
{
    const char *leaders = textf("%s %s", leader_of("shard-0"), leader_of("shard-1"));
    SF_EACH (pod, sf_at(api_get(PODS "?labelSelector=" POOL, chart_release()).json, "/items"))
        if (!text_contains(leaders, json_text(pod.value, "/metadata/name")))
            return json_text(pod.value, "/metadata/name");
    test_fail("the pool has no spare");
}

/* As when a node dies: the leader says no goodbye, and no new pod takes its place in time. */
static void lose_a_leader(void)
{
    const char *lost = leader_of("shard-1"), *successor = spare();
    RUN_OK("kubectl", "exec", "--namespace", chart_release(), lost, "--", "sh", "-c",
           "kill -STOP $(cat /proc/1/task/1/children)");
    EVENTUALLY(strcmp(leader_of("shard-1"), successor) == 0);
    api_ok(api_delete(PODS "/%s?gracePeriodSeconds=0", chart_release(), lost));
}

static void go_back_during_an_apply(struct page *manual)
{
    const char *applying = begin_apply_on("shard-1");
    page_run(manual, "shards.pool.enabled=false");
    EVENTUALLY(is_led_from("shard-0", "shard-0") && is_led_from("shard-1", "shard-1"));
    finish_apply(applying);
    EVENTUALLY(pod_count(POOL) == 0);
    cr_assert(api_field_is(ring(), "/spec/pool", ""));
}

Test(pool, deployments_become_a_pool_and_go_back_with_no_move)
{
    chart_install("");
    struct page *manual = open_manual();
    become_a_pool_during_an_apply(manual);
    lose_a_leader();
    go_back_during_an_apply(manual);
    cr_assert_not(has_moved_anything());
}

static void shrink_during_an_apply(void)
{
    const char *applying = begin_apply_on("shard-1");
    const char *staying = leader_of("shard-0"), *retiring = leader_of("shard-1");
    scale_ring(1);
    EVENTUALLY(api_field_is(ring(), "/status/pool/retiring/0", "shard-1"));
    CONSISTENTLY(2000, pod_count(POOL) == 3 && strcmp(leader_of("shard-1"), retiring) == 0);
    finish_apply(applying);
    EVENTUALLY(has_settled_at(1));
    cr_assert_str_eq(shard_of(workspace_path(applying)), "shard-0");
    cr_assert_str_eq(leader_of("shard-0"), staying);
}

/* The nodes have no metrics API, and so the HPA's controller acts only on its bounds. */
static void have_an_hpa_ask_for(int shards)
{
    const char *target = textf("/apis/shardfleet.io/v1alpha1/namespaces/%s/shardpools/%s",
                               chart_release(), chart_release());
    api_ok(api_apply(target, jsonf("{'apiVersion': 'shardfleet.io/v1alpha1', 'kind': 'ShardPool', "
                                   "'metadata': {'name': '%s'}}",
                                   chart_release())));
    const char *path =
        textf("/apis/autoscaling/v2/namespaces/%s/horizontalpodautoscalers/pool", chart_release());
    api_ok(api_apply(path, textf("apiVersion: autoscaling/v2\n"
                                 "kind: HorizontalPodAutoscaler\n"
                                 "metadata: {name: pool}\n"
                                 "spec:\n"
                                 "  minReplicas: %d\n"
                                 "  maxReplicas: %d\n"
                                 "  scaleTargetRef: {apiVersion: shardfleet.io/v1alpha1,"
                                 " kind: ShardPool, name: %s}\n",
                                 shards, shards, chart_release())));
    EVENTUALLY(has_settled_at(shards));
    api_ok(api_delete("%s", path));
    api_ok(api_delete("%s", target));
}

static void install_pool(const char *settings)
{
    chart_install(textf("shards: {shared: 1, pool: {enabled: true, %s}}\n"
                        "tuning: {maxConcurrentReconciles: 1}\n",
                        settings));
}

static void uninstall_during(const char *applying)
{
    const char *pod =
        textf(PODS "/%s", chart_release(), leader_of(shard_of(workspace_path(applying))));
    struct proc *helm = START("helm", "uninstall", chart_release(), "--namespace", chart_release());
    EVENTUALLY(*api_field(pod, "/metadata/deletionTimestamp"));
    cr_assert(proc_running(helm));
    finish_apply(applying);
    REQUIRE(proc_wait(helm) == 0);
    cr_assert_eq(pod_count(POOL), 0);
}

Test(pool, is_sized_by_kubectl_an_hpa_and_its_own_load)
{
    install_pool("");
    scale_ring(2);
    EVENTUALLY(has_settled_at(2));
    shrink_during_an_apply();
    have_an_hpa_ask_for(2);

    install_pool("autoscale: {max: 3, targetWait: 1s}");
    cr_assert(api_field_is(ring(), "/spec/pool/shards", "2"));
    const char *applying = begin_apply_on("shard-0"), *other = begin_apply_on("shard-1");
    for (int i = 0; i < 6; i++)
        create_workspace(textf("queued%d", i), "#", NULL);
    EVENTUALLY(has_settled_at(3));
    finish_apply(other);
    uninstall_during(applying);
}
