/* The alerts and the dashboard, against a real Prometheus that scrapes a real fleet. */
#include "release.h"
#include "support/workspaces.h"

#include <string.h>

#define JOB "system/fleet-shardfleet-pods"

E2E_SUITE(monitoring);

static sf_value render_monitoring(void)
{
    return render("monitoring: {podMonitor: {enabled: true}, alerts: {enabled: true},"
                  " dashboard: {enabled: true}}");
}

Test(monitoring, the_pod_monitor_selects_every_pod)
{
    sf_value objects = render_monitoring();
    sf_value monitor = find_object(objects, "PodMonitor", "");
    cr_assert_str_eq(textf("%s/%s", json_text(monitor, "/metadata/namespace"),
                           json_text(monitor, "/metadata/name")),
                     JOB);
    cr_assert_str_eq(json_text(monitor, "/spec/podMetricsEndpoints/0/port"), "metrics");
    cr_assert_gt(sf_count(sf_at(monitor, "/spec/selector/matchLabels")), 0);
    for (const char *const *name = ARGV("webhook", "shard-0"); *name; name++) {
        sf_value pod = sf_at(find_object(objects, "Deployment", *name), "/spec/template/metadata");
        SF_EACH (label, sf_at(monitor, "/spec/selector/matchLabels"))
            cr_assert(
                sf_equal(sf_member(sf_at(pod, "/labels"), json_text(label.key, "")), label.value));
    }
}

Test(monitoring, each_alert_fires_when_it_should_and_not_before)
{
    sf_value rule = find_object(render_monitoring(), "PrometheusRule", "");
    const char *directory = temp_dir();
    file_write(textf("%s/rules.json", directory), json_text(rule, "/spec"));
    file_write(textf("%s/test.yaml", directory),
               file_read(source_path("tests/e2e/chart/alerts.yaml")));
    RUN_OK("promtool", "test", "rules", textf("%s/test.yaml", directory));
}

/* With a hook controller, so that the rules derived from owns, watches and singleton are used too.
 */
static void install_hook_fleet(const char *team, int redis_port)
{
    release_install(textf(
        "ring:\n"
        "  tenantLabel: team\n"
        "  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}\n"
        "shards: {shared: 1, pool: {enabled: true}, namespaces: [%s]}\n"
        "secrets: {namespaces: [%s]}\n"
        "tuning: {kubeApiBudgetScope: fleet}\n"
        "redis: {url: 'redis://127.0.0.1:%d'}\n"
        "controllers:\n"
        "  widget:\n"
        "    for: {apiVersion: test.shardfleet.io/v1, resource: widgets}\n"
        "    owns: [{apiVersion: v1, resource: configmaps, updateStrategy: InPlace}]\n"
        "    watches: [{apiVersion: v1, resource: secrets, referencedBy: spec.secretName}]\n"
        "    concurrency: 2\n"
        "    hooks: {sync: {exec: [./sync]}}\n"
        "  census:\n"
        "    for: {apiVersion: v1, resource: serviceaccounts}\n"
        "    singleton: true\n"
        "    hooks: {sync: {exec: [./sync]}}\n"
        "files:\n"
        "  sync: |\n"
        "    #!/bin/sh\n"
        "    exec jq '{status: {seen: true}, children: [{apiVersion: \"v1\", kind: \"ConfigMap\",\n"
        "              metadata: {name: .parent.metadata.name}}]}'\n",
        team, team, team, redis_port));
}

static int start_prometheus(const struct pod *pods, size_t count)
{
    const char *config = "global: {scrape_interval: 500ms}\n"
                         "scrape_configs:\n"
                         "- job_name: " JOB "\n"
                         "  static_configs:\n";
    for (size_t i = 0; i < count; i++)
        config = textf("%s  - {targets: ['127.0.0.1:%d'], labels: {pod: pod-%zu}}\n", config,
                       pods[i].metrics_port, i);
    int port = free_port();
    START("prometheus", "--config.file", temp_file("prometheus.yaml", config),
          "--storage.tsdb.path", temp_dir(), textf("--web.listen-address=127.0.0.1:%d", port));
    EVENTUALLY(local_get(port, "/-/ready").status == 200);
    return port;
}

static size_t series_count(int port, const char *query)
{
    const char *form = "query=";
    for (const char *at = query; *at; at++)
        form = textf("%s%%%02x", form, (unsigned char)*at);
    struct reply reply =
        http_send(&(struct http_call){.method = "POST",
                                      .url = textf("http://127.0.0.1:%d/api/v1/query", port),
                                      .content_type = "application/x-www-form-urlencoded",
                                      .body = form});
    cr_assert_eq(reply.status, 200, "%s: %s", query, reply.body);
    return sf_count(sf_at(reply.json, "/data/result"));
}

static void await_data(int port, const char *query)
{
    for (struct test_wait wait = test_wait_begin(60000); series_count(port, query) == 0;)
        test_wait_or_fail(&wait, __FILE__, __LINE__, textf("data for %s", query));
}

static const char *with_grafana_variables(const char *query)
{
    return text_replace(text_replace(query, "$job", JOB), "$__rate_interval", "5m");
}

static void assert_queries_have_data(int port)
{
    sf_value objects = render_monitoring();
    const char *dashboard =
        json_text(find_object(objects, "ConfigMap", "dashboard"), "/data/shardfleet.json");
    sf_value panels = sf_at(sf_parse(dashboard, strlen(dashboard)), "/panels");
    cr_assert_gt(sf_count(panels), 0);
    SF_EACH (panel, panels)
        SF_EACH (target, sf_at(panel.value, "/targets"))
            await_data(port, with_grafana_variables(json_text(target.value, "/expr")));
    await_data(port, "leader_election_master_status"); /* fills the dashboard's job menu */

    /* All is well, so no alert holds. Turned round, each must: it reads series that exist. */
    sf_value rules = sf_at(find_object(objects, "PrometheusRule", ""), "/spec/groups/0/rules");
    cr_assert_gt(sf_count(rules), 0);
    SF_EACH (rule, rules) {
        const char *condition = json_text(rule.value, "/expr");
        EVENTUALLY(series_count(port, condition) == 0);
        const char *for_any_reason = text_replace(condition, ", reason=\"CannotList\"", "");
        await_data(port, text_replace(for_any_reason, " > ", " <= "));
    }
}

Test(monitoring, every_query_finds_data_in_a_running_fleet)
{
    const char *team = new_namespace("team", jsonf("{'team': 'blue'}"));
    int redis_port = free_port();
    struct proc *redis = START("redis-server", "--bind", "127.0.0.1", "--port",
                               textf("%d", redis_port), "--save", "", "--dir", temp_dir());
    EVENTUALLY(proc_logged(redis, "Ready to accept"));
    install_hook_fleet(team, redis_port);

    struct pod pods[3] = {pod_start("webhook"), pod_start("pool")};
    await_live("shard-0");
    for (int i = 0; i < 20; i++)
        create_widget(team, textf("widget-%d", i), NULL, NULL);
    EVENTUALLY(api_count(CONFIGMAPS, team) == 20);
    api_ok(api_merge_patch(textf(SHARDRINGS "/%s", test_namespace()),
                           jsonf("{'spec': {'pool': {'shards': 2}}}")));
    pods[2] = pod_start("pool");
    EVENTUALLY(api_count(CONFIGMAPS "?labelSelector=shard.shardfleet.io/%s=shard-1", team,
                         test_namespace()) > 0);
    api_ok(api_post(textf(WORKSPACES, team), workspace_json("empty", "#", NULL)));
    EVENTUALLY(is_synced_at(textf(WORKSPACES "/empty", team)));

    assert_queries_have_data(start_prometheus(pods, 3));
    assert_nothing_was_forbidden();
}
