#include "nodes.h"

#include <string.h>

static const char *tenant_labels(void)
{
    return jsonf("{'fleet': '%s', 'pod-security.kubernetes.io/enforce': 'restricted'}",
                 chart_release());
}

const char *new_tenant(void)
{
    return new_namespace("tenant", tenant_labels());
}

/* With no wait for runs that a failed test has left. */
static void remove_release(void *unused)
{
    (void)unused;
    RUN("helm", "uninstall", chart_release(), "--namespace", chart_release(), "--no-hooks");
    api_delete(PODS "?gracePeriodSeconds=0", chart_release());
    api_delete(PODS "?gracePeriodSeconds=0", test_namespace());
}

const char *chart_release(void)
{
    static const char *name;
    if (name)
        return name;
    name = new_namespace("fleet", NULL);
    follow_pods(name);
    test_defer(remove_release, NULL);
    return name;
}

static const char *base_values(void)
{
    return textf("image: {repository: " IMAGE ", tag: dev, pullPolicy: Never}\n"
                 "secrets: {namespaces: [%s]}\n"
                 "shards: {shared: 2, resources: {requests: {cpu: 10m, ephemeral-storage: 1Mi}}}\n"
                 "webhook: {replicas: 1, resources: {requests: {cpu: 10m}}}\n"
                 "leaderElection: {leaseDuration: 15s, renewDeadline: 12s, retryPeriod: 1s}\n"
                 "ring: {namespaceSelector: {matchLabels: {fleet: %s}}}\n",
                 test_namespace(), chart_release());
}

void crds_install(const char *directory, const char *collection)
{
    /* Two tests at once would race to create them. */
    if (api_get("%s", collection).status != 200)
        RUN_OK("flock", source_path(directory), "kubectl", "apply", "--server-side",
               "--force-conflicts", "--filename", source_path(directory));
    EVENTUALLY(api_get("%s", collection).status == 200);
}

static void install(const char *values)
{
    const char *release = chart_release();
    api_ok(api_merge_patch(textf(NAMESPACES "/%s", test_namespace()),
                           jsonf("{'metadata': {'labels': %s}}", tenant_labels())));
    crds_install("chart/crds", SHARDRINGS);
    RUN_OK("helm", "upgrade", "--install", release, source_path("chart"), "--namespace", release,
           "--skip-crds", "--wait", "--values", temp_file("base.yaml", base_values()), "--values",
           temp_file("values.yaml", values));
}

void chart_install_webhook(void)
{
    install(textf("controllers: {workspace: {enabled: false}}\nshards: {shared: 0}\n"
                  "ring: {enabled: false}\nwebhook: {extraArgs: [--ring=%s]}\n",
                  chart_release()));
}

void chart_install(const char *values)
{
    const char *release = chart_release();
    install(values);
    EVENTUALLY(strcmp(condition_at(textf(SHARDRINGS "/%s", release), "Ready", "status"), "True") ==
               0);
}

const char *shard_of(const char *path)
{
    return api_field(path, textf("/metadata/labels/shard.shardfleet.io~1%s", chart_release()));
}

sf_value shard_pod(const char *shard)
{
    return find_pod(chart_release(), textf("shardfleet.io/shard=%s", shard));
}
