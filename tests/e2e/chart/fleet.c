/* The installed chart: its permissions, its pods' profile, and a fleet's whole life. */
#include "release.h"

#include <string.h>

#define REGISTRATIONS "/apis/admissionregistration.k8s.io/v1"

E2E_SUITE(fleet);

static bool may(const char *account, const char *verb, const char *group, const char *resource,
                const char *namespace, const char *name)
{
    sf_value review = api_ok(api_post(
        "/apis/authorization.k8s.io/v1/subjectaccessreviews",
        jsonf("{'spec': {'user': 'system:serviceaccount:%s:%s', 'resourceAttributes': {"
              "'verb': '%s', 'group': '%s', 'resource': '%s', 'namespace': '%s',"
              "'name': '%s'}}}",
              test_namespace(), release_object(account), verb, group, resource, namespace, name)));
    return json_is(review, "/status/allowed", "true");
}

Test(fleet, each_account_reaches_only_what_is_its_own)
{
    const char *system = test_namespace();
    const char *team = new_namespace("team", NULL);
    const char *acme = new_namespace("acme", NULL);
    const char *values = textf("secrets: {namespaces: [%s]}\n"
                               "shards: {dedicated: [{name: acme, tenants: [%s]}]}\n",
                               team, acme);
    release_install(values);

    EVENTUALLY(may("shared", "get", "", "secrets", team, "any"));
    cr_assert_not(may("shared", "get", "", "secrets", acme, "any"));
    cr_assert_not(may("shared", "get", "", "secrets", system, "any"));
    cr_assert_not(may("shared", "delete", "shardfleet.io", "workspaces", team, "any"));

    const char *leases = "coordination.k8s.io";
    EVENTUALLY(may("acme", "get", "", "secrets", acme, "any"));
    EVENTUALLY(may("acme", "update", leases, "leases", system, textf("%s.acme", system)));
    cr_assert_not(may("acme", "update", leases, "leases", system, textf("%s.shard-0", system)));
    cr_assert_not(may("acme", "get", "", "secrets", team, "any"));
    cr_assert_not(may("acme", "get", "shardfleet.io", "workspaces", team, "any"));
    cr_assert_not(may("acme", "patch", "shardfleet.io", "shardrings", "", system));

    EVENTUALLY(may("webhook", "get", "", "secrets", system, release_object("webhook-ca")));
    cr_assert_not(may("webhook", "get", "", "secrets", system, "other"));
    cr_assert_not(may("webhook", "get", "", "secrets", team, "any"));
    cr_assert_not(may("webhook", "update", "admissionregistration.k8s.io",
                      "mutatingwebhookconfigurations", "", "other"));

    release_install("secrets: {everywhere: true}");
    EVENTUALLY(may("shared", "get", "", "secrets", acme, "any"));
}

static struct reply try_pod(const char *namespace, const char *workload)
{
    const char *spec = json_text(release_deployment(workload), "/spec/template/spec");
    return api_post(textf(NAMESPACES "/%s/pods?dryRun=All", namespace),
                    jsonf("{'metadata': {'name': 'pod'}, 'spec': %s}", spec));
}

Test(fleet, pods_meet_the_restricted_profile)
{
    const char *strict =
        new_namespace("strict", jsonf("{'pod-security.kubernetes.io/enforce': 'restricted'}"));
    release_install("");
    api_ok(try_pod(strict, "shard-0"));
    api_ok(try_pod(strict, "webhook"));

    release_install("securityContext: {allowPrivilegeEscalation: true}");
    cr_assert_eq(try_pod(strict, "shard-0").status, 403, "the profile is not being enforced");
}

Test(fleet, the_webhook_alone_may_do_all_that_another_controllers_ring_needs)
{
    const char *home = new_namespace("theirs", NULL);
    release_install(textf("controllers: {workspace: {enabled: false}}\n"
                          "shards: {shared: 0}\n"
                          "ring:\n"
                          "  protocol: LeaderElection\n"
                          "  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}\n"
                          "  resources:\n"
                          "  - group: test.shardfleet.io\n"
                          "    resource: widgets\n"
                          "    owns: [{resource: configmaps}]\n"
                          "  shards:\n"
                          "  - {name: up, leases: [{namespace: %s, name: up}]}\n"
                          "  - {name: down, leases: [{namespace: %s, name: down}]}\n",
                          home, home, home));
    api_ok(api_post(textf(LEASES, home),
                    jsonf("{'metadata': {'name': 'up'},"
                          " 'spec': {'holderIdentity': 'theirs', 'leaseDurationSeconds': 3600}}")));
    const char *fresh = create_widget(home, "fresh", NULL, NULL);
    const char *orphan = create_widget(home, "orphan", NULL, NULL);
    api_ok(
        api_merge_patch(orphan, jsonf("{'metadata': {'labels': {'shard.shardfleet.io/%s': 'down'},"
                                      " 'annotations': {'assigned.shardfleet.io/%s': 'down'}}}",
                                      test_namespace(), test_namespace())));
    pod_start("webhook");
    EVENTUALLY(strcmp(shard_of(fresh), "up") == 0 && strcmp(shard_of(orphan), "up") == 0);
    assert_nothing_was_forbidden();
}

/* A Workspace that uses all that needs a permission. */
static const char *create_workspace(const char *namespace, const char *name)
{
    const char *configs =
        textf("/apis/shardfleet.io/v1alpha1/namespaces/%s/providerconfigs", namespace);
    api_ok(api_apply(textf("%s/default", configs),
                     "{apiVersion: shardfleet.io/v1alpha1, kind: ProviderConfig,"
                     " metadata: {name: default}, spec: {}}"));
    api_ok(api_apply(textf(CONFIGMAPS "/settings", namespace),
                     "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings},"
                     " data: {region: north}}"));
    const char *path = textf(WORKSPACES "/%s", namespace, name);
    api_ok(api_apply(
        path, textf("apiVersion: shardfleet.io/v1alpha1\n"
                    "kind: Workspace\n"
                    "metadata: {name: %s}\n"
                    "spec:\n"
                    "  providerConfigRef: {name: default}\n"
                    "  writeConnectionSecretToRef: {name: %s-outputs}\n"
                    "  forProvider:\n"
                    "    source: Inline\n"
                    "    env: [{name: REGION, configMapKeyRef: {name: settings, key: region}}]\n"
                    "    vars: [{key: word, value: first}]\n"
                    "    module: |\n"
                    "      variable \"word\" {}\n"
                    "      resource \"terraform_data\" \"it\" { input = var.word }\n"
                    "      output \"word\" { value = terraform_data.it.output }\n",
                    name, name)));
    return path;
}

static void await_output(const char *workspace, const char *word)
{
    EVENTUALLY(api_field_is(workspace, "/status/atProvider/outputs/word", word));
}

static void change_and_await(const char *workspace, const char *word)
{
    api_ok(api_merge_patch(
        workspace,
        jsonf("{'spec': {'forProvider': {'vars': [{'key': 'word', 'value': '%s'}]}}}", word)));
    await_output(workspace, word);
}

static int registration_count(void)
{
    return api_count(REGISTRATIONS "/mutatingwebhookconfigurations") +
           api_count(REGISTRATIONS "/validatingadmissionpolicies") +
           api_count(REGISTRATIONS "/validatingadmissionpolicybindings");
}

static void install_fleet(int shared)
{
    release_install(textf("secrets: {namespaces: [team]}\n"
                          "shards:\n"
                          "  shared: %d\n"
                          "  dedicated: [{name: acme, tenants: [acme], standbys: 1}]\n",
                          shared));
}

static const char *first_on_shard(const char *const *paths, const char *shard)
{
    for (; *paths; paths++)
        if (strcmp(shard_of(*paths), shard) == 0)
            return *paths;
    return NULL;
}

static void assert_uninstall_leaves_only_the_workspaces(const char *workspace)
{
    int secrets = api_count(SECRETS, "team");
    release_uninstall();
    EVENTUALLY(registration_count() == 0);
    cr_assert_eq(api_count(SHARDRINGS), 0);
    cr_assert_eq(api_count(SECRETS, "team"), secrets);
    cr_assert(api_field_is(workspace, "/metadata/deletionTimestamp", ""));
    await_output(workspace, "third");
}

Test(fleet, lives_through_install_scale_up_failover_and_uninstall)
{
    private_cluster_start(ARGV("--no-crds", "--audit", "--controller-manager"));
    api_ok(api_post(NAMESPACES, jsonf("{'metadata': {'name': 'team'}}")));
    api_ok(api_post(NAMESPACES, jsonf("{'metadata': {'name': 'acme'}}")));
    install_fleet(1);
    cr_assert(json_is(release_deployment("webhook"), "/spec/replicas", "2"));
    struct pod pods[] = {pod_start("webhook"), pod_start("webhook"), pod_start("shard-0")};
    struct pod acme_leader = pod_start("acme");
    await_live("shard-0");
    await_live("acme");
    struct pod acme_standby = pod_start("acme");
    EVENTUALLY(registration_count() == 3);

    const char *const *shared = ARGV(create_workspace("team", "a"), create_workspace("team", "b"),
                                     create_workspace("team", "c"), create_workspace("team", "d"));
    const char *dedicated = create_workspace("acme", "a");
    for (size_t i = 0; shared[i]; i++)
        await_output(shared[i], "first");
    await_output(dedicated, "first");
    cr_assert_str_eq(shard_of(dedicated), "acme");
    cr_assert_gt(metric_value(pods[0].metrics_port, "controller_runtime_webhook_requests_total"), 0,
                 "the API server did not reach the webhook through its Service");

    install_fleet(2);
    struct pod newcomer = pod_start("shard-1");
    const char *moved;
    EVENTUALLY((moved = first_on_shard(shared, "shard-1")));
    change_and_await(moved, "second");

    proc_kill(newcomer.process);
    proc_kill(acme_leader.process);
    change_and_await(moved, "third");
    cr_assert_str_eq(shard_of(moved), "shard-0");
    api_ok(api_delete("%s", dedicated)); /* which the standby must destroy */
    EVENTUALLY(api_get("%s", dedicated).status == 404);

    /* Stopped first: nothing of ours has to run for an uninstall to clean up. */
    proc_stop(acme_standby.process);
    for (size_t i = 0; i < sizeof pods / sizeof *pods; i++)
        proc_stop(pods[i].process);
    assert_nothing_was_forbidden();
    assert_uninstall_leaves_only_the_workspaces(moved);
}
