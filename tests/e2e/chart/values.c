/* What the values render to. */
#include "release.h"

E2E_SUITE(values);

static const char *arguments_of(sf_value objects, const char *workload)
{
    sf_value deployment = find_object(objects, "Deployment", workload);
    REQUIRE(sf_is_set(deployment));
    return json_text(deployment, "/spec/template/spec/containers/0/args");
}

static void assert_has_argument(const char *arguments, const char *argument)
{
    cr_assert(text_contains(arguments, textf("\"%s\"", argument)), "%s is not in %s", argument,
              arguments);
}

static void assert_refused(const char *values, const char *reason)
{
    struct run_result result = try_render(values);
    cr_assert_neq(result.status, 0, "accepted: %s", values);
    cr_assert(text_contains(result.err, reason), "%s gave: %s", values, result.err);
}

Test(values, unset_values_and_zero_concurrency_render_no_argument)
{
    sf_value objects = render("tuning: {maxConcurrentReconciles: 0}\n"
                              "controllers: {workspace: {concurrency: 0}}\n");
    cr_assert_str_eq(arguments_of(objects, "shard-0"),
                     jsonf("['run','--config=/etc/shardfleet/config.yaml','--ring=fleet',"
                           "'--shard-label-selector=shard.shardfleet.io/fleet=shard-0',"
                           "'--graceful-shutdown-timeout=1200s','--metrics-bind-address=:8080',"
                           "'--health-probe-bind-address=:8081',"
                           "'--leader-election-namespace=system','--log-format=json']"));
}

Test(values, every_tuning_value_becomes_a_flag_that_the_program_has)
{
    sf_value objects = render(
        "tuning: {maxConcurrentReconciles: 8, maxReconcileRate: 2.5, maxReconcilesPerTenant: 3,\n"
        "  debounce: 1s, debounceMax: 5s, kubeApiQps: 0, kubeApiBurst: 1000000,\n"
        "  kubeApiBudgetScope: kind}\n"
        "controllers: {workspace: {concurrency: 12}}\n"
        "leaderElection: {leaseDuration: 30s, renewDeadline: 20s, retryPeriod: 4s}\n"
        "webhook: {maxMovesPerSecond: 7}\n");
    const char *help = RUN_OK(binary_path("shardfleet"), "run", "--help");
    const char *const flags[][2] = {
        {"--max-concurrent-reconciles", "8"},
        {"--max-reconcile-rate", "2.5"},
        {"--max-reconciles-per-tenant", "3"},
        {"--debounce", "1s"},
        {"--debounce-max", "5s"},
        {"--kube-api-qps", "0"},
        {"--kube-api-burst", "1000000"},
        {"--kube-api-budget-scope", "kind"},
        {"--concurrency", "workspace=12"},
        {"--leader-elect-lease-duration", "30s"},
        {"--leader-elect-renew-deadline", "20s"},
        {"--leader-elect-retry-period", "4s"},
    };
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        assert_has_argument(arguments_of(objects, "shard-2"),
                            textf("%s=%s", flags[i][0], flags[i][1]));
        cr_assert(text_contains(help, flags[i][0]), "run has no %s", flags[i][0]);
    }
    assert_has_argument(arguments_of(objects, "webhook"), "--max-moves-per-second=7");
}

Test(values, a_dedicated_shard_inherits_what_it_does_not_set)
{
    sf_value objects =
        render("tuning: {debounce: 1s, kubeApiQps: 20}\n"
               "shards:\n"
               "  standbys: 1\n"
               "  serviceAccount: {annotations: {role: shared}}\n"
               "  dedicated:\n"
               "  - {name: acme, tenants: [a, b], standbys: 0,\n"
               "     tuning: {kubeApiQps: 0}, resources: {limits: {memory: 9Gi}}}\n");
    const char *arguments = arguments_of(objects, "acme");
    assert_has_argument(arguments, "--dedicated");
    assert_has_argument(arguments, "--namespace=b");
    assert_has_argument(arguments, "--debounce=1s");
    assert_has_argument(arguments, "--kube-api-qps=0");
    assert_has_argument(arguments_of(objects, "shard-0"), "--kube-api-qps=20");

    sf_value acme = find_object(objects, "Deployment", "acme");
    cr_assert(json_is(acme, "/spec/replicas", "1"));
    cr_assert(json_is(acme, "/spec/template/spec/containers/0/resources/limits/memory", "9Gi"));
    cr_assert(json_is(find_object(objects, "Deployment", "shard-0"), "/spec/replicas", "2"));
    cr_assert(sf_is_set(find_object(objects, "PodDisruptionBudget", "shard-0")));
    cr_assert(json_is(find_object(objects, "ServiceAccount", "acme"), "/metadata/annotations", ""));
    cr_assert(json_is(find_object(objects, "ShardRing", "fleet"), "/spec/shards",
                      jsonf("[{'name':'acme','tenants':['a','b']}]")));
}

Test(values, a_program_on_the_library_gets_no_config_flag)
{
    sf_value objects = render("shards: {command: [/site-controller]}");
    cr_assert_not(text_contains(arguments_of(objects, "shard-0"), "--config"));
    cr_assert_not(text_contains(arguments_of(objects, "shard-0"), "\"run\""));
}

Test(values, the_webhook_can_be_installed_alone)
{
    sf_value objects = render("{shards: {shared: 0}, ring: {enabled: false},"
                              " controllers: {workspace: {enabled: false}}}");
    cr_assert_not(text_contains(arguments_of(objects, "webhook"), "--ring"));
    cr_assert_eq(text_count(json_text(objects, ""), "\"kind\":\"Deployment\""), 1);
    cr_assert_not(sf_is_set(find_object(objects, "ShardRing", "")));
    cr_assert_not(sf_is_set(find_object(objects, "ClusterRole", ":secrets")));
}

Test(values, cert_manager_issues_what_the_webhook_mounts)
{
    sf_value objects = render("webhook: {certManager: {enabled: true}}");
    sf_value certificate = find_object(objects, "Certificate", "webhook");
    cr_assert_str_eq(json_text(certificate, "/spec/dnsNames/0"),
                     "fleet-shardfleet-webhook.system.svc");
    cr_assert(
        sf_is_set(find_object(objects, "Issuer", json_text(certificate, "/spec/issuerRef/name"))));

    sf_value pod = sf_at(find_object(objects, "Deployment", "webhook"), "/spec/template/spec");
    cr_assert_str_eq(json_text(pod, "/volumes/0/secret/secretName"),
                     json_text(certificate, "/spec/secretName"));
    assert_has_argument(
        arguments_of(objects, "webhook"),
        textf("--cert-dir=%s", json_text(pod, "/containers/0/volumeMounts/0/mountPath")));
    cr_assert_not(
        text_contains(json_text(find_object(objects, "Role", ":webhook"), ""), "secrets"));
}

Test(values, a_redis_password_stays_in_its_secret)
{
    sf_value shard =
        find_object(render("redis: {existingSecret: {name: redis}}"), "Deployment", "shard-0");
    cr_assert_str_eq(json_text(shard, "/spec/template/spec/containers/0/env/2"),
                     jsonf("{'name':'SHARDFLEET_REDIS_URL',"
                           "'valueFrom':{'secretKeyRef':{'key':'url','name':'redis'}}}"));
}

Test(values, no_tool_may_prune_a_crd)
{
    int crds = 0;
    SF_EACH (object, render("")) {
        if (!json_is(object.value, "/kind", "CustomResourceDefinition"))
            continue;
        crds++;
        sf_value annotations = sf_at(object.value, "/metadata/annotations");
        const char *argo = json_text(annotations, "/argocd.argoproj.io~1sync-options");
        cr_assert(text_contains(argo, "Prune=false") && text_contains(argo, "Delete=false"));
        cr_assert(json_is(annotations, "/kustomize.toolkit.fluxcd.io~1prune", "disabled"));
        cr_assert(json_is(annotations, "/helm.sh~1resource-policy", "keep"));
    }
    cr_assert_eq(crds, 5);
}

Test(values, typos_are_refused_by_name)
{
    assert_refused("shard: {shared: 2}", "'shard'");
    assert_refused("tuning: {kubeApiQPS: 5}", "kubeApiQPS");
    assert_refused("tuning: {debounce: 5 seconds}", "/tuning/debounce");
    assert_refused("controllers: {workspace: {concurency: 2}}", "concurency");
    assert_refused("controllers: {workspace: {concurrency: -1}}", "/workspace/concurrency");
    assert_refused("controllers: {workspaces: {concurrency: 2}}", "/controllers/workspaces");
    assert_refused("shards: {dedicated: [{name: a, tenant: [a]}]}", "'tenant'");
}

Test(values, contradictions_are_refused_with_a_remedy)
{
    assert_refused("shards: {dedicated: [{name: shard-1, tenants: [a]}]}", "shard-1 is taken");
    assert_refused("controllers: {workspace: {enabled: false}}", "no controller to run");
    assert_refused("controllers: {workspace: {watches: [{apiVersion: v1, resource: secrets}]}}",
                   "set secrets.everywhere");
    assert_refused("controllers: {workspace: {owns: [{apiVersion: v1, resource: secrets}]}}",
                   "set secrets.everywhere");
    assert_refused("{ring: {tenantLabel: team}, shards: {dedicated: [{name: a, tenants: [a]}]}}",
                   "set the namespaces of a");
    assert_refused("ring: {protocol: LeaderElection}", "set shards.shared=0");
    assert_refused("shards: {serviceAccount: {create: false}}", "set serviceAccount.name");
    assert_refused("monitoring: {alerts: {enabled: true}}", "podMonitor.enabled");
}

Test(values, a_pool_is_one_deployment_beside_the_dedicated_shards)
{
    sf_value objects = render("shards:\n"
                              "  pool: {enabled: true, spares: 0, autoscale: {max: 9}}\n"
                              "  dedicated: [{name: acme, tenants: [a]}]\n"
                              "ring: {balance: Load}\n");
    assert_has_argument(arguments_of(objects, "pool"), "--pool");
    cr_assert_not(text_contains(arguments_of(objects, "acme"), "--pool"));
    cr_assert_not(sf_is_set(find_object(objects, "Deployment", "shard-0")));
    cr_assert(sf_is_set(find_object(objects, "PodDisruptionBudget", "pool")));
    /* A tool that cannot see the cluster must not write either size. */
    cr_assert(json_is(find_object(objects, "Deployment", "pool"), "/spec/replicas", ""));
    sf_value ring = sf_at(find_object(objects, "ShardRing", "fleet"), "/spec");
    cr_assert(json_is(ring, "/pool/shards", "") && json_is(ring, "/pool/spares", "0"));
    cr_assert(json_is(ring, "/pool/autoscale/max", "9") && json_is(ring, "/balance", "Load"));
}

Test(values, a_pool_that_could_not_work_is_refused)
{
    const char *const cases[][2] = {
        {"shared: 0, pool: {enabled: true}", "set shards.shared"},
        {"pool: {enabled: true, autoscale: {min: 2}}", "needs max"},
        {"pool: {enabled: true, autoscale: {min: 3, max: 2}}", "min is more than max"},
        {"pool: {enabled: true}, dedicated: [{name: shard-7, tenants: [a]}]", "taken by the pool"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(textf("shards: {%s}", cases[i][0]), cases[i][1]);
    assert_refused("{shards: {pool: {enabled: true}}, ring: {enabled: false}}",
                   "ring.enabled=true");
}

/* Helm takes a key with nothing under it as an order to remove the defaults too. */
Test(values, a_section_that_was_left_empty_is_named)
{
    assert_refused("ring:", "missing property 'ring'");
}

/* As from --set image.repository=$image in a shell that lacks the variable. */
Test(values, an_image_with_no_name_is_refused)
{
    assert_refused("image: {repository: ''}", "image.repository is empty");
}

Test(values, the_token_outlasts_the_shutdown_even_just_before_its_renewal)
{
    sf_value pod = sf_at(find_object(render("shards: {shutdownSeconds: 7200}"), "Deployment", "-0"),
                         "/spec/template/spec");
    int64_t life_s = 0;
    SF_EACH (volume, sf_at(pod, "/volumes"))
        life_s += sf_to_int(
            sf_at(volume.value, "/projected/sources/0/serviceAccountToken/expirationSeconds"), 0);
    cr_assert_gt(life_s / 5, sf_to_int(sf_at(pod, "/terminationGracePeriodSeconds"), INT64_MAX));
    cr_assert(text_contains(json_text(pod, "/containers/0/volumeMounts"), "io/serviceaccount"));
}

Test(values, sidecars_are_restricted_and_outlive_the_shard)
{
    sf_value objects = render("shards:\n"
                              "  sidecars: [{name: proxy, image: proxy}]\n"
                              "  dedicated: [{name: acme, tenants: [a], sidecars: []}]\n"
                              "hookServers: {hook: {image: hook}}\n");
    const char *path = "/spec/template/spec/initContainers";
    sf_value proxy = sf_at(sf_at(find_object(objects, "Deployment", "shard-0"), path), "/1");
    cr_assert(json_is(proxy, "/name", "proxy") && json_is(proxy, "/restartPolicy", "Always"));
    cr_assert(json_is(proxy, "/securityContext/allowPrivilegeEscalation", "false"));
    cr_assert_eq(sf_count(sf_at(find_object(objects, "Deployment", "acme"), path)), 1);
}

Test(values, a_webhook_on_the_hosts_network_frees_its_ports_before_it_is_replaced)
{
    sf_value objects = render("webhook: {hostNetwork: true, metricsPort: 9080, probePort: 9081}");
    sf_value webhook = find_object(objects, "Deployment", "webhook");
    cr_assert(json_is(webhook, "/spec/template/spec/hostNetwork", "true"));
    cr_assert(json_is(webhook, "/spec/strategy/rollingUpdate/maxSurge", "0"));
    assert_has_argument(arguments_of(objects, "webhook"), "--metrics-bind-address=:9080");
    assert_has_argument(arguments_of(objects, "webhook"), "--health-probe-bind-address=:9081");
    cr_assert_not(text_contains(json_text(webhook, ""), "808"));
}

Test(values, network_policies_come_only_when_asked_for)
{
    cr_assert_not(sf_is_set(find_object(render(""), "NetworkPolicy", "")));
    sf_value policy = find_object(render("networkPolicy:\n"
                                         "  enabled: true\n"
                                         "  metricsFrom: [{podSelector: {matchLabels: {a: b}}}]\n"
                                         "  extraEgress: [{ports: [{port: 6379}]}]\n"),
                                  "NetworkPolicy", "shards");
    cr_assert_eq(sf_count(sf_at(policy, "/spec/ingress")), 1);
    cr_assert(json_is(policy, "/spec/ingress/0/from/0/podSelector/matchLabels/a", "b"));
    cr_assert(text_contains(json_text(policy, "/spec/egress/2/to/0/ipBlock/except"), "169.254."));
    cr_assert(json_is(policy, "/spec/egress/3/ports/0/port", "6379"));
}

Test(values, the_pods_of_runs_get_rights_and_a_policy_in_the_tenants_namespaces_alone)
{
    const char *pods = "controllers: {workspace: {workspace: {executor: Pod}}}\n";
    sf_value objects =
        render(textf("%ssecrets: {namespaces: [team]}\nnetworkPolicy: {enabled: true}", pods));
    cr_assert_str_eq(
        json_text(find_object(objects, "RoleBinding", "-runner"), "/metadata/namespace"), "team");
    cr_assert_str_eq(json_text(find_object(objects, "NetworkPolicy", "-runner"),
                               "/spec/podSelector/matchLabels"),
                     jsonf("{'shardfleet.io/runner-of':'fleet'}"));
    cr_assert(
        text_contains(json_text(find_object(objects, "ClusterRole", ":secrets"), ""), "pods"));
    cr_assert_not(
        text_contains(json_text(find_object(render(""), "ClusterRole", ":secrets"), ""), "pods"));
    assert_refused(textf("%ssecrets: {namespaces: [system]}", pods), "the shards' own Secrets");
    assert_refused(textf("%scrossplane: {enabled: true}", pods), "the shards' own Secrets");
}

Test(values, settings_of_pods_that_would_keep_a_shard_from_starting_are_refused)
{
    const char *const cases[][2] = {
        {"runner: {destroyInShard: true}", "runner needs executor: Pod"},
        {"executor: Pod, passEnv: [HTTPS_PROXY]", "does not reach a pod; set it to []"},
        {"executor: Pod, runner: {maxResources: {memory: 16GB}}", "maxResources"},
        {"executor: Pod, runner: {resources: {limits: {cpu: lots}}}", "limits"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(textf("controllers: {workspace: {workspace: {%s}}}", cases[i][0]),
                       cases[i][1]);
    render("controllers: {workspace: {workspace: {executor: Pod, passEnv: [],\n"
           "  runner: {maxResources: {cpu: 0.5, memory: 1.5Gi}}}}}");
}
