/* A release that runs one of Metacontroller's manifests. */
#include "release.h"

E2E_SUITE(hooks);

/* The manifest is text, as --set-file gives it, with a Secret beside the controller. */
static const char *values(const char *url, const char *run_as)
{
    return textf(
        "controllers: {workspace: {enabled: false}}\n"
        "shards: {shared: 1}\n"
        "ring: {objectSelector: {matchLabels: {test: %s}}}\n"
        "related: [{apiVersion: v1, resource: serviceaccounts}]\n"
        "hookServers: {hook: {runAs: %s, port: 8000, image: hook, command: [/hooks/run]}}\n"
        "manifests:\n"
        "  widgets: |\n"
        "    {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: hush}}\n"
        "    --- # the controller\n"
        "    apiVersion: metacontroller.k8s.io/v1alpha1\n"
        "    kind: CompositeController\n"
        "    metadata: {name: widgets}\n"
        "    spec:\n"
        "      resyncPeriodSeconds: 86400\n"
        "      parentResource: {apiVersion: test.shardfleet.io/v1, resource: widgets}\n"
        "      childResources: [{apiVersion: v1, resource: configmaps}]\n"
        "      hooks:\n"
        "        customize: {webhook: {url: '%s'}}\n"
        "        sync: {webhook: {url: '%s',\n"
        "          authorization: {secretRef: {namespace: %s, name: token, key: k}}}}\n",
        test_namespace(), run_as, url, url, test_namespace());
}

Test(hooks, a_manifest_gets_its_ring_and_every_right_that_it_needs)
{
    const char *home = test_namespace();
    const char *port = textf("%d", free_port());
    proc_start(&(struct proc_options){.argv = ARGV(binary_path("tests/puppet"), temp_dir(), port),
                                      .any_exit = true});
    api_ok(api_post(textf(SECRETS, home),
                    jsonf("{'metadata': {'name': 'token'}, 'data': {'k': 'eA=='}}")));
    release_install(values(textf("http://127.0.0.1:%s/", port), "Sidecar"));
    cr_expect(!text_contains(api_get(CONFIGMAPS, home).body, "hush"));
    sf_value sidecar = sf_at(release_deployment("shard-0"), "/spec/template/spec/initContainers/0");
    cr_expect(json_is(sidecar, "/restartPolicy", "Always") &&
              json_is(sidecar, "/volumeMounts/0/mountPath", "/hooks"));

    pod_start("webhook");
    pod_start("shard-0");
    const char *widget = create_widget(
        home, "w", jsonf("{'test': '%s'}", home),
        jsonf("{'selector': {'matchLabels': {'a': 'b'}},"
              " 'customize': {'reply': {'relatedResources': [{'apiVersion': 'v1', 'resource':"
              " 'serviceaccounts'}]}}, 'sync': {'reply': {'children': [{'apiVersion': 'v1',"
              " 'kind': 'ConfigMap', 'metadata': {'name': 'child', 'labels': {'a': 'b'}}}]}}}"));
    EVENTUALLY(api_field_is(widget, "/status/observedGeneration", "1"));
    cr_expect_str_eq(shard_of(textf(CONFIGMAPS "/child", home)), "shard-0");
    assert_nothing_was_forbidden();
}

Test(hooks, a_server_can_be_a_service_with_the_name_that_the_url_has)
{
    release_install(values("http://hook.system/sync", "Service"));
    sf_value service = api_ok(api_get(NAMESPACES "/%s/services/hook", test_namespace()));
    sf_value pod = sf_at(release_deployment("hook-hook"), "/spec/template");
    cr_expect(json_is(service, "/spec/ports/0/port", "80") &&
              json_is(service, "/spec/ports/0/targetPort", "8000"));
    cr_expect(sf_equal(sf_at(service, "/spec/selector"), sf_at(pod, "/metadata/labels")));
    cr_expect(json_is(pod, "/spec/containers/0/command/0", "/hooks/run"));
    cr_expect(json_is(release_deployment("shard-0"), "/spec/template/spec/initContainers", ""));

    struct run_result wrong = try_render("manifests: {a: {apiVersion: v1, kind: Service}}");
    cr_expect(text_contains(wrong.err, "manifests.a has no CompositeController"), "%s", wrong.err);
}
