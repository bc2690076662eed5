/* The webhook's side of a pool. No controller runs here, so a Deployment is only an object, and
 * each test starts the replicas itself. */
#include "common.h"

#define DEPLOYMENTS "/apis/apps/v1/namespaces/%s/deployments"
#define RBAC "/apis/rbac.authorization.k8s.io/v1"
#define PODS NAMESPACES "/%s/pods"
#define TARGET "'scaleTargetRef':{'kind':'Deployment','name':'pool'}"
#define POD_SPEC "{'containers':[{'name':'c','image':'none'}]}"
#define COST "/metadata/annotations/controller.kubernetes.io~1pod-deletion-cost"

E2E_SUITE(resize);

static void create_deployment(void)
{
    api_ok(api_post(
        textf(DEPLOYMENTS, test_namespace()),
        jsonf("{'metadata':{'name':'pool'},'spec':{'selector':{'matchLabels':{'app':"
              "'pool'}},'template':{'metadata':{'labels':{'app':'pool'}},'spec':" POD_SPEC "}}}")));
}

static const char *deployment(void)
{
    return textf(DEPLOYMENTS "/pool", test_namespace());
}

static bool replicas_are(int count)
{
    return api_field_is(deployment(), "/spec/replicas", textf("%d", count));
}

static void scale(const char *path, int count)
{
    api_ok(api_merge_patch(textf("%s/scale", path), textf("{\"spec\":{\"replicas\":%d}}", count)));
}

static const char *pool_status(const struct widget_ring *ring, const char *field)
{
    return api_field(ring->path, textf("/status/pool/%s", field));
}

static const char *shardfleet(const char *const *arguments)
{
    return proc_run(&(struct proc_options){argv_join(ARGV(binary_path("shardfleet")), arguments)})
        .out;
}

Test(resize, drains_before_it_removes_and_waits_for_pins_and_long_reconciles)
{
    struct fleet *fleet = fleet_new(jsonf("{'failoverAfter':'1h','pool':{'shards':1," TARGET "}}"));
    const struct widget_ring *ring = fleet->ring;
    create_deployment();
    struct webhook_replica webhook = webhook_replica_start(ring, NULL);
    fleet_lead(fleet, NULL, NULL);
    await_placement_on(ring, "shard-0");
    create_widgets(test_namespace(), WIDGET_COUNT, NULL);
    EVENTUALLY(replicas_are(2));

    scale(ring->path, 3);
    EVENTUALLY(replicas_are(4));
    EVENTUALLY(ring_condition_is(ring, "Scaled", "True", "Resizing"));
    REQUIRE(text_contains(shardfleet(ARGV("status", ring->name)), "1 of 3 shards live"));
    fleet_start(fleet, NULL, NULL);
    fleet_start(fleet, NULL, NULL);
    EVENTUALLY(fleet_has_settled(fleet, test_namespace(), ARGV("shard-0", "shard-1", "shard-2")));
    EVENTUALLY(api_field_is(textf("%s/scale", ring->path), "/status/replicas", "3"));
    REQUIRE(api_field_is(textf("%s/scale", ring->path), "/status/selector", "app=pool"));
    REQUIRE(text_contains(shardfleet(ARGV("plan", ring->name, "--pool-shards=1")),
                          textf("%d of %d objects would move",
                                WIDGET_COUNT - fleet_share(fleet, test_namespace(), "shard-0"),
                                WIDGET_COUNT)));

    /* A pin keeps its shard, also under the next webhook, and growing again takes that back. */
    const char *pinned = create_pinned(fleet, "pinned", "shard-2", NULL);
    scale(ring->path, 1);
    EVENTUALLY(replicas_are(3) && ring_condition_is(ring, "Scaled", "False", "Pinned"));
    REQUIRE(text_contains(shardfleet(ARGV("status", ring->name)), "/pinned on shard-2"));
    EVENTUALLY(fleet_state_is(fleet, "shard-1", "Waiting"));
    /* The Lease of a retired shard lasts for failoverAfter, and must alarm nobody. */
    EVENTUALLY(text_contains(shardfleet(ARGV("status", ring->name)), "2 of 2 shards live"));
    const char *status = shardfleet(ARGV("status", ring->name));
    REQUIRE(text_contains(status, "Live, retiring") && !text_contains(status, "Waiting"));
    EVENTUALLY(metric_value(webhook.metrics_port, "shardfleet_ring_shards") == 2);
    REQUIRE(moves(webhook, "failover") == 0);
    proc_stop(webhook.proc);
    scale(ring->path, 2);
    webhook = webhook_replica_start(ring, NULL);
    EVENTUALLY(fleet_has_settled(fleet, test_namespace(), ARGV("shard-0", "shard-1")));
    EVENTUALLY(replicas_are(4));
    REQUIRE(marks_are(ring, pinned, "shard-2,,-") && fleet_state_is(fleet, "shard-2", "Live"));

    /* The workload shrinks only when the last reconcile there has ended. */
    const char *name = textf("%s/pinned ", test_namespace());
    int starts = journal_count(fleet, textf(" start widget %s", name));
    api_ok(api_merge_patch(pinned, jsonf("{'spec':{'sleepMs':2500}}")));
    EVENTUALLY(journal_count(fleet, textf(" start widget %s", name)) > starts);
    repin(fleet, pinned, "shard-0");
    EVENTUALLY(replicas_are(3));
    REQUIRE(journal_count(fleet, textf(" end widget %s", name)) > starts);
    REQUIRE(fleet_share(fleet, test_namespace(), "shard-2") == 0);
    EVENTUALLY(ring_condition_is(ring, "Scaled", "True", "AtSize"));
    REQUIRE(journal_count(fleet, " cancelled ") == 0 && moves(webhook, "failover") == 0);
    require_no_overlap(fleet);
}

Test(resize, keeps_a_shard_whose_objects_have_nowhere_to_go_and_outlasts_a_failing_server)
{
    struct fleet *fleet = fleet_new(
        jsonf("{'pool':{'shards':2," TARGET "},'shards':[{'name':'shard-0','tenants':['x']}]}"));
    const struct widget_ring *ring = fleet->ring;
    create_deployment();
    struct fault_proxy *proxy = fault_proxy_start();
    webhook_replica_start(ring, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    fleet_lead(fleet, NULL, NULL);
    fleet_lead(fleet, NULL, NULL);
    await_placement_on(ring, "shard-1");
    create_widgets(test_namespace(), WIDGET_COUNT, NULL);
    EVENTUALLY(replicas_are(3));

    scale(ring->path, 1);
    EVENTUALLY(ring_condition_is(ring, "Scaled", "False", "NowhereToGo"));
    REQUIRE(replicas_are(3) && fleet_share(fleet, test_namespace(), "shard-1") == WIDGET_COUNT);

    fault_proxy_inject(
        proxy, (struct fault){FAULT_ANSWER, "PATCH /apis/apps/v1/namespaces/", .status = 500});
    edit_ring(fleet, jsonf("{'shards':null}"));
    EVENTUALLY(ring_condition_is(ring, "Scaled", "False", "TargetFailing"));
    REQUIRE(replicas_are(3) && fleet_share(fleet, test_namespace(), "shard-0") == WIDGET_COUNT);

    fault_proxy_heal(proxy);
    EVENTUALLY(replicas_are(2) && ring_condition_is(ring, "Scaled", "True", "AtSize"));
    require_no_overlap(fleet);
}

static const char *create_pod(const char *name, const char *annotations)
{
    api_ok(api_post(textf(PODS, test_namespace()),
                    jsonf("{'metadata':{'name':'%s','labels':{'app':'pool'},'annotations':{%s}"
                          "},'spec':" POD_SPEC "}",
                          name, annotations)));
    return textf(PODS "/%s", test_namespace(), name);
}

/* To the default account. A Role's rules hold in the test's namespace. */
static void grant(const char *kind, const char *name, const char *rules)
{
    const char *roles = sf_same(kind, "Role") ? textf(RBAC "/namespaces/%s/role", test_namespace())
                                              : RBAC "/clusterrole";
    api_ok(api_post(textf("%ss", roles),
                    jsonf("{'metadata':{'name':'%s'},'rules':[%s]}", name, rules)));
    api_ok(
        api_post(textf("%sbindings", roles),
                 jsonf("{'metadata':{'name':'%s'},'roleRef':{'kind':'%s','name':'%s'},'subjects':"
                       "[{'kind':'ServiceAccount','name':'default','namespace':'%s'}]}",
                       name, kind, name, test_namespace())));
}

/* With every right that it needs but those on workloads and pods. */
static void start_webhook_as_default_account(const struct widget_ring *ring)
{
    grant(
        "ClusterRole", ring->name,
        jsonf("{'apiGroups':['shardfleet.io','test.shardfleet.io','coordination.k8s.io',"
              "'admissionregistration.k8s.io'],'resources':['*'],'verbs':['*']},{'apiGroups':[''],"
              "'resources':['namespaces','secrets','configmaps','events'],'verbs':['*']}"));
    webhook_replica_start(
        ring, ARGV("--kubeconfig", service_account_kubeconfig(test_namespace(), "default")));
}

Test(resize, says_why_it_cannot_scale_and_removes_spares_first)
{
    const struct widget_ring *ring = widget_ring_create(jsonf("{'pool':{'spares':2," TARGET "}}"));
    widget_ring_hold_lease(ring, "shard-0");
    api_ok(api_merge_patch(textf(LEASES "/%s.shard-0", test_namespace(), ring->name),
                           jsonf("{'spec':{'holderIdentity':'pool-a_0123456789ab'}}")));
    start_webhook_as_default_account(ring);
    EVENTUALLY(ring_has_event(ring, "TargetForbidden"));
    EVENTUALLY(text_contains(shardfleet(ARGV("status", ring->name)), "grant get on deployments"));

    grant(
        "Role", "scale",
        jsonf("{'apiGroups':['apps'],'resources':['deployments/scale'],'verbs':['get','patch']}"));
    EVENTUALLY(ring_condition_is(ring, "Scaled", "False", "TargetMissing"));
    create_deployment();
    EVENTUALLY(replicas_are(3));

    const char *leader =
        create_pod("pool-a", jsonf("'controller.kubernetes.io/pod-deletion-cost':'-1'"));
    const char *spare = create_pod("pool-ab", "");
    api_ok(api_merge_patch(ring->path, jsonf("{'spec':{'pool':{'spares':0}}}")));
    EVENTUALLY(text_contains(ring_condition_message(ring, "Scaled"), "on pods"));
    REQUIRE(replicas_are(3));
    grant("Role", "pods",
          jsonf("{'apiGroups':[''],'resources':['pods'],'verbs':['list','patch']}"));
    EVENTUALLY(replicas_are(1));
    REQUIRE(api_field_is(leader, COST, "") && api_field_is(spare, COST, "-1"));

    /* A manifest that leaves the size out keeps it. */
    scale(ring->path, 4);
    EVENTUALLY(sf_same(pool_status(ring, "size"), "4"));
    api_ok(api_merge_patch(ring->path, jsonf("{'spec':{'pool':{'shards':null}}}")));
    EVENTUALLY(api_field_is(ring->path, "/spec/pool/shards", "4"));
    REQUIRE(sf_same(pool_status(ring, "reason"), "NoReport"));

    /* An HPA asks for the scale of something in its own namespace. */
    const char *pools =
        textf("/apis/shardfleet.io/v1alpha1/namespaces/%s/shardpools", test_namespace());
    const char *pool = textf("%s/%s", pools, ring->name);
    api_ok(api_post(pools, jsonf("{'apiVersion':'shardfleet.io/v1alpha1','kind':'ShardPool',"
                                 "'metadata':{'name':'%s'}}",
                                 ring->name)));
    EVENTUALLY(api_field_is(textf("%s/scale", pool), "/status/selector", "app=pool"));
    REQUIRE(api_field_is(pool, "/spec/shards", "4"));
    scale(pool, 6);
    EVENTUALLY(replicas_are(6));
    api_ok(api_merge_patch(ring->path, jsonf("{'spec':{'pool':{'autoscale':{'max':5}}}}")));
    EVENTUALLY(replicas_are(5) && ring_condition_is(ring, "Scaled", "False", "TwoAutoscalers"));

    api_ok(api_merge_patch(ring->path, jsonf("{'spec':{'pool':null}}")));
    EVENTUALLY(api_field_is(ring->path, "/status/pool", ""));
}

Test(resize, wants_more_shards_when_work_waits_and_autoscale_sets_that)
{
    struct fleet *fleet = fleet_new(jsonf("{'pool':{'shards':1," TARGET "}}"));
    const struct widget_ring *ring = fleet->ring;
    fleet->controllers = "widget:workers=1";
    create_deployment();
    struct webhook_replica webhook = webhook_replica_start(ring, NULL);
    fleet_lead(fleet, NULL, ARGV("--leader-elect-retry-period=500ms"));
    await_placement_on(ring, "shard-0");
    create_widgets(test_namespace(), WIDGET_COUNT, jsonf("{'sleepMs':300,'requeueAfterMs':10}"));

    EVENTUALLY(metric_value(webhook.metrics_port, "shardfleet_pool_wanted_shards") > 1);
    EVENTUALLY(sf_same(pool_status(ring, "reason"), "Late"));
    REQUIRE(api_field_is(ring->path, "/spec/pool/shards", "1"));

    api_ok(api_merge_patch(ring->path, jsonf("{'spec':{'pool':{'autoscale':{'max':2}}}}")));
    EVENTUALLY(api_field_is(ring->path, "/spec/pool/shards", "2") && replicas_are(3));
    EVENTUALLY(sf_same(pool_status(ring, "reason"), "AwaitingShard"));
    EVENTUALLY(metric_value(webhook.metrics_port, "shardfleet_pool_resizes_total") == 1);

    api_ok(api_merge_patch(ring->path,
                           jsonf("{'spec':{'pool':{'scaleTargetRef':{'kind':'DaemonSet'}}}}")));
    EVENTUALLY(text_contains(ring_condition_message(ring, "Scaled"), "no scale subresource"));
}
