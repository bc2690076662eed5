/* A controller-runtime program with no selector flag, sharded by `shardfleet inject`. */
#include "nodes.h"

#include <string.h>

NODES_SUITE(wrap);

#define DEPLOYMENTS "/apis/apps/v1/namespaces/%s/deployments"

enum {
    WIDGET_COUNT = 24
};

/* The ring has the release's name, and the controller runs in test_namespace(). */
static void install_webhook_and_widgets(void)
{
    chart_install_webhook();
    crds_install("tests/support/crds", textf(WIDGETS, test_namespace()));
    apply_yaml("---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: peer}}\n---\n"
               "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: peer},\n"
               " rules: [{apiGroups: ['', test.shardfleet.io, coordination.k8s.io], resources: "
               "[widgets, widgets/status, configmaps, events, leases], verbs: [get, list, watch, "
               "create, update, patch]}]}\n---\n"
               "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: "
               "peer},\n roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: peer},\n"
               " subjects: [{kind: ServiceAccount, name: peer}]}");
    follow_pods(test_namespace());
    for (int i = 0; i < WIDGET_COUNT; i++)
        create_widget(test_namespace(), textf("w%d", i), NULL, NULL);
}

/* A Deployment's spec. The program writes the pod's `shard_field` into each Widget's status. */
static const char *spec_of(const char *container, const char *image, const char *shard_field)
{
    return jsonf(
        "{'selector': {'matchLabels': {'app': 'peer'}}, 'template': {'metadata': {'labels': "
        "{'app': 'peer'}}, 'spec': {'serviceAccountName': 'peer', 'containers': [{'name': '%s', "
        "'image': '%s', 'args': ['--namespace=%s', '--leader-elect', "
        "'--health-probe-bind-address=:8081'], 'env': [{'name': 'PROBE_SHARD', 'valueFrom': "
        "{'fieldRef': {'fieldPath': '%s'}}}], 'ports': [{'name': 'health', 'containerPort': 8081}],"
        " 'readinessProbe': {'httpGet': {'path': '/readyz', 'port': 'health'}, 'periodSeconds': 2,"
        " 'timeoutSeconds': 10}, 'securityContext': {'runAsUser': 2000, 'runAsNonRoot': true, "
        "'readOnlyRootFilesystem': true, 'allowPrivilegeEscalation': false, 'capabilities': "
        "{'drop': ['ALL']}, 'seccompProfile': {'type': 'RuntimeDefault'}}}]}}}",
        container, image, test_namespace(), shard_field);
}

static const char *deployment_of(const char *spec)
{
    return jsonf("{'apiVersion': 'apps/v1', 'kind': 'Deployment', 'metadata': {'name': 'peer'}, "
                 "'spec': %s}",
                 spec);
}

static const char *inject(const char *manifest, const char *const *more)
{
    const char *const *argv =
        ARGV(binary_path("shardfleet"), "inject", "-f", "-", "-n", test_namespace(), "--shards=2",
             textf("--image=%s:dev", IMAGE), "--resource=widgets.test.shardfleet.io=configmaps",
             "--controller-lease=plain-peer", "--ring", chart_release(), "--ring-spec",
             textf("namespaceSelector: {matchLabels: {fleet: %s}}", chart_release()),
             textf("--wrap-flag=--namespace=%s", test_namespace()), "--webhook-account",
             textf("%s/%s-shardfleet-webhook", chart_release(), chart_release()));
    api_delete_later(textf(SHARDRINGS "/%s", chart_release()));
    return proc_output(&(struct proc_options){argv_join(argv, more), .input = manifest});
}

/* How many shards share the Widgets, or 0 until each has been reconciled by its own, and has its
 * child there. */
static size_t shards_at_work(void)
{
    const char *seen = "";
    size_t count = 0;
    for (int i = 0; i < WIDGET_COUNT; i++) {
        const char *widget = textf(WIDGETS "/w%d", test_namespace(), i);
        const char *shard = shard_of(widget);
        if (!*shard || !api_field_is(widget, "/status/shard", shard) ||
            strcmp(shard_of(textf(CONFIGMAPS "/w%d", test_namespace(), i)), shard) != 0)
            return 0;
        if (!text_contains(seen, shard)) {
            seen = textf("%s %s", seen, shard);
            count++;
        }
    }
    return count;
}

static int pod_count(const char *shard)
{
    return api_count(PODS "?labelSelector=shardfleet.io/shard=%s", test_namespace(), shard);
}

Test(wrap, a_pool_takes_over_from_a_deployment_for_each_shard_and_shrinks)
{
    install_webhook_and_widgets();
    image_load("pooled", ARGV(binary_path("tests/static_peer")));
    const char *original = deployment_of(
        spec_of("manager", IMAGE ":pooled", "metadata.labels['shardfleet.io/shard']"));
    RUN_OK("kubectl", "apply", "-f",
           temp_file("shards.yaml", inject(original, ARGV("--", "static_peer"))));
    EVENTUALLY_WITHIN(240, shards_at_work() == 2);

    RUN_OK("kubectl", "apply", "-f",
           temp_file("pool.yaml", inject(original, ARGV("--pool", "--", "static_peer"))));
    EVENTUALLY(api_field_is(textf(DEPLOYMENTS "/peer-pool", test_namespace()),
                            "/status/readyReplicas", "3"));
    RUN_OK("kubectl", "delete", "deployment", "-n", test_namespace(), "peer-shard-0",
           "peer-shard-1");
    EVENTUALLY(pod_count("shard-0") + pod_count("shard-1") == 0);
    const char *widget = create_widget(test_namespace(), "late", NULL, NULL);
    EVENTUALLY(api_field_is(widget, "/status/shard", "pool"));

    RUN_OK("kubectl", "scale", "shardring", chart_release(), "--replicas=1");
    EVENTUALLY(pod_count("pool") == 2);
    cr_assert_eq(api_count(WIDGETS "?labelSelector=shard.shardfleet.io/%s=shard-0",
                           test_namespace(), chart_release()),
                 WIDGET_COUNT + 1);
}

Test(wrap, a_runtime_config_shards_a_program_that_knows_only_the_in_cluster_configuration)
{
    install_webhook_and_widgets();
    image_load("peer", ARGV(binary_path("tests/static_peer")));
    const char *config =
        jsonf("{'apiVersion': 'pkg.crossplane.io/v1beta1', 'kind': 'DeploymentRuntimeConfig', "
              "'metadata': {'name': 'peer'}, 'spec': {'deploymentTemplate': {'spec': %s}}}",
              spec_of("package-runtime", IMAGE ":peer", "metadata.name"));
    char *lines =
        textf("%s", inject(config, ARGV("-ojson", "--", "env", "-u", "KUBECONFIG", "static_peer")));
    for (const char *line; *(line = strsep(&lines, "\n"));) {
        /* As Crossplane would. */
        const char *spec = json_text(sf_parse(line, strlen(line)), "/spec/deploymentTemplate/spec");
        RUN_OK("kubectl", "apply", "-f",
               temp_file("object.json", *spec ? deployment_of(spec) : line), "-n",
               test_namespace());
    }
    EVENTUALLY_WITHIN(240, shards_at_work() == 2);

    api_ok(api_merge_patch(textf(DEPLOYMENTS "/peer", test_namespace()),
                           jsonf("{'spec': {'replicas': 1}}")));
    EVENTUALLY(shards_at_work() == 1);
}
