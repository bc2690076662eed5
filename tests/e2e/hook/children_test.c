#include "e2e/hook/fixture.h"

#include <string.h>

E2E_SUITE(children);

Test(children, are_applied_with_owner_and_shard_label_and_pruned)
{
    start_shard(
        widget_config("generateSelector: true, " OWNS_CONFIGMAPS("InPlace"), puppet_program()),
        ARGV("--shard-label-selector", "shard=one"));
    const char *both = textf("%s, %s", config_map("a", "1"), config_map("b", "1"));
    const char *parent = create_widget(test_namespace(), "parent", jsonf("{'shard': 'one'}"),
                                       jsonf("{'sync': %s}", wanting(both)));
    EVENTUALLY(json_is(last_request(), "/children/ConfigMap.v1/b/data/key", "1"));

    sf_value child = api_ok(api_get("%s", config_map_path("a")));
    const char *uid = api_field(parent, "/metadata/uid");
    REQUIRE(json_is(child, "/metadata/ownerReferences/0/uid", uid));
    REQUIRE(json_is(child, "/metadata/ownerReferences/0/controller", "true"));
    REQUIRE(json_is(child, "/metadata/labels/shard", "one"));
    REQUIRE(json_is(child, "/metadata/labels/controller-uid", uid));
    REQUIRE(json_is(last_request(), "/finalizing", "false"));
    REQUIRE(json_is(last_request(), "/related", "{}"));
    REQUIRE(json_is(last_request(), "/controller/metadata/name", "puppet"));

    give_orders(wanting(config_map("a", "2")));
    EVENTUALLY(api_field_is(config_map_path("a"), "/data/key", "2"));
    EVENTUALLY(!exists(config_map_path("b")));
    REQUIRE(api_field_is(config_map_path("a"), "/metadata/uid", json_text(child, "/metadata/uid")));

    api_ok(api_merge_patch(config_map_path("a"), jsonf("{'data': {'key': 'drift', 'mine': 'x'}}")));
    EVENTUALLY(api_field_is(config_map_path("a"), "/data/key", "2"));
    REQUIRE(api_field_is(config_map_path("a"), "/data/mine", "x"));
}

Test(children, on_delete_is_the_default_and_never_updates)
{
    start_shard(widget_config("owns: [{apiVersion: v1, resource: configmaps}]", puppet_program()),
                NULL);
    const char *parent = create_parent(wanting(config_map("a", "1")));
    EVENTUALLY(exists(config_map_path("a")));
    give_orders(wanting(config_map("a", "2")));
    EVENTUALLY(api_field_is(parent, "/status/observedGeneration", "2"));
    REQUIRE(api_field_is(config_map_path("a"), "/data/key", "1"));

    api_ok(api_delete("%s", config_map_path("a")));
    EVENTUALLY(api_field_is(config_map_path("a"), "/data/key", "2"));
}

static const char *pod_running(const char *image)
{
    return wanting(jsonf("{'apiVersion': 'v1', 'kind': 'Pod', 'metadata': {'name': 'pod'}, 'spec': "
                         "{'containers': [{'name': 'c', 'image': '%s', 'resources': "
                         "{'limits': {'cpu': '0.5'}}}]}}",
                         image));
}

Test(children, recreate_replaces_a_child_only_for_a_new_and_valid_wish)
{
    const char *config = widget_config(
        "owns: [{apiVersion: v1, resource: pods, updateStrategy: Recreate}]", puppet_program());
    const char *pod = textf(NAMESPACES "/%s/pods/pod", test_namespace());
    struct proc *shard = start_shard(config, NULL);
    const char *parent = create_parent(pod_running("one"));
    EVENTUALLY(exists(pod));
    const char *uid = api_field(pod, "/metadata/uid");

    /* The server has added defaults and respelled the limit, and the next process knows nothing. */
    proc_stop(shard);
    start_shard(config, NULL);
    call_again(parent, 2);
    REQUIRE(api_field_is(pod, "/metadata/uid", uid));

    give_orders(pod_running(""));
    EVENTUALLY(has_warning("spec.containers[0].image"));
    REQUIRE(api_field_is(pod, "/metadata/uid", uid));

    const char *namespace = textf(NAMESPACES "/%s", test_namespace());
    const char *level = "{'metadata': {'labels': {'pod-security.kubernetes.io/enforce': '%s'}}}";
    api_ok(api_merge_patch(namespace, jsonf(level, "restricted")));
    const char *trial = jsonf("{'metadata': {'name': 'trial'},"
                              " 'spec': {'containers': [{'name': 'c', 'image': 'i'}]}}");
    EVENTUALLY(api_post(textf("%s/pods?dryRun=All", namespace), trial).status == 403);
    give_orders(pod_running("two"));
    EVENTUALLY(has_warning("violates PodSecurity"));
    REQUIRE(api_field_is(pod, "/metadata/uid", uid));

    api_ok(api_merge_patch(namespace, jsonf(level, "privileged")));
    EVENTUALLY(api_field_is(pod, "/spec/containers/0/image", "two"));
    REQUIRE(!api_field_is(pod, "/metadata/uid", uid));
}

Test(children, recreate_rehearses_the_child_as_it_will_be_applied)
{
    const char *policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
    const char *bindings =
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";
    const char *name = test_namespace();
    api_delete_later(textf("%s/%s", policies, name));
    api_delete_later(textf("%s/%s", bindings, name));
    api_ok(api_post(
        policies, jsonf("{'metadata': {'name': '%s'}, 'spec': {'matchConstraints': {"
                        "'resourceRules': [{'apiGroups': [''], 'apiVersions': ['v1'],"
                        " 'operations': ['CREATE'], 'resources': ['configmaps']}]},"
                        "'validations': [{'expression': 'has(object.metadata.ownerReferences)'}]}}",
                        name)));
    api_ok(api_post(bindings,
                    jsonf("{'metadata': {'name': '%s'}, 'spec': {'policyName': '%s',"
                          "'validationActions': ['Deny'], 'matchResources': {'namespaceSelector':"
                          " {'matchLabels': {'kubernetes.io/metadata.name': '%s'}}}}}",
                          name, name, name)));
    EVENTUALLY(api_post(textf(CONFIGMAPS "?dryRun=All", name), config_map("a", "1")).status == 422);

    start_shard(widget_config(OWNS_CONFIGMAPS("Recreate"), puppet_program()), NULL);
    create_parent(wanting(config_map("a", "1")));
    EVENTUALLY(exists(config_map_path("a")));
    give_orders(wanting(config_map("a", "2")));
    EVENTUALLY(api_field_is(config_map_path("a"), "/data/key", "2"));
}

/* The writes that the shard has sent about this namespace, but for its Lease. */
static int count_writes(void)
{
    int writes = 0;
    char *rest = file_read(cluster_file("audit.log"));
    for (char *line; (line = strsep(&rest, "\n"));) {
        sf_value entry =
            strstr(line, test_namespace()) ? sf_parse(line, strlen(line)) : (sf_value){0};
        writes += text_contains(json_text(entry, "/userAgent"), "shardfleet/") &&
                  !json_is(entry, "/objectRef/resource", "leases") &&
                  text_contains("create update patch delete", json_text(entry, "/verb"));
    }
    return writes;
}

Test(children, a_resync_of_steady_objects_makes_no_write)
{
    const char *hook = textf("{url: '%s'}", puppet_url(NULL, NULL));
    start_shard(widget_config("resyncPeriod: 50ms, owns: [{apiVersion: v1, resource: secrets, "
                              "updateStrategy: InPlace}]",
                              hook),
                NULL);
    const char *parent = create_parent(jsonf(
        "{'reply': {'status': {'empty': null, 'ratio': 1.0}, 'children': [{'apiVersion': 'v1',"
        " 'kind': 'Secret', 'metadata': {'name': 's', 'labels': {}},"
        " 'stringData': {'key': 'x'}}]}}"));
    EVENTUALLY(api_field_is(parent, "/status/observedGeneration", "1"));
    EVENTUALLY(count_writes() >= 2);
    int calls = request_count();
    EVENTUALLY(request_count() > calls + 20);
    REQUIRE(count_writes() == 2);
}

Test(children, a_hook_may_send_back_what_it_was_given)
{
    start_shard(widget_config(OWNS_CONFIGMAPS("InPlace"), puppet_program()), NULL);
    const char *parent =
        create_parent(jsonf("{'echo': true, 'reply': {'children': [%s]}}", config_map("a", "1")));
    EVENTUALLY(exists(config_map_path("a")));
    call_again(parent, 2);
    const char *version = api_field(config_map_path("a"), "/metadata/resourceVersion");
    call_again(parent, 2);
    REQUIRE(api_field_is(config_map_path("a"), "/metadata/resourceVersion", version));
    REQUIRE(!has_warning(""));
}

static void values_stay_exact(const char *hook)
{
    const char *values = jsonf(
        "{'max': 9223372036854775807, 'min': -9223372036854775808, 'odd': 9007199254740993, "
        "'micros': 1700000000000000, 'real': 0.1, 'nul': 'a\\u0000b', 'k\\u0000ey': 1, 'K': 2, "
        "'k': 3, 'text': '\\ud83d\\ude00 \xc3\xa9 \\u2028 <&> \\\\ \\n'}");
    sf_value wanted = sf_parse(values, strlen(values));
    REQUIRE(sf_count(wanted) == 10);
    start_shard(
        widget_config("owns: [{apiVersion: test.shardfleet.io/v1, resource: widgets}]", hook),
        NULL);
    const char *parent = create_widget(test_namespace(), "parent", NULL,
                                       jsonf("{'sync': {'mirror': true}, 'values': %s}", values));
    EVENTUALLY(sf_equal(sf_at(api_get("%s", parent).json, "/status/values"), wanted));
    struct reply child = api_get(WIDGETS "/mirror", test_namespace());
    REQUIRE(sf_equal(sf_at(child.json, "/spec/values"), wanted));
    REQUIRE(text_contains(child.body, "\"odd\":9007199254740993"));
    REQUIRE(text_contains(file_read(puppet_file("requests")), "\"micros\":1700000000000000"));
}

Test(children, values_stay_exact_through_a_program)
{
    values_stay_exact(puppet_program());
}

Test(children, values_stay_exact_through_a_url)
{
    values_stay_exact(textf("{url: '%s'}", puppet_url(NULL, NULL)));
}

Test(children, of_a_cluster_scoped_parent_are_named_with_their_namespace)
{
    const char *name = unique_name("gadget");
    const char *config =
        textf("controllers:\n"
              "- {name: gadgets, for: {apiVersion: test.shardfleet.io/v1, resource: gadgets}, %s,\n"
              "   watches: [{apiVersion: v1, resource: secrets, referencedBy: spec.secret}],\n"
              "   hooks: {sync: %s}}",
              OWNS_CONFIGMAPS("InPlace"), puppet_program());
    start_shard(temp_file("config.yaml", config),
                ARGV("--shard-label-selector", textf("test=%s", name)));
    api_ok(api_post(textf(SECRETS, test_namespace()), jsonf("{'metadata': {'name': 's'}}")));
    const char *child = jsonf("{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': "
                              "{'name': 'a', 'namespace': '%s'}}",
                              test_namespace());
    api_ok(api_post(GADGETS, jsonf("{'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Gadget', "
                                   "'metadata': {'name': '%s', 'labels': {'test': '%s'}}, "
                                   "'spec': {'secret': '%s/s', 'sync': %s}}",
                                   name, name, test_namespace(), wanting(child))));
    api_delete_later(textf(GADGETS "/%s", name));
    EVENTUALLY(json_is(last_request(), textf("/children/ConfigMap.v1/%s~1a/kind", test_namespace()),
                       "ConfigMap"));
    EVENTUALLY(json_is(last_request(), textf("/related/Secret.v1/%s~1s/kind", test_namespace()),
                       "Secret"));
}
