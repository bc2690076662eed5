/* Children that are hard to bring about, or easy to disturb. */
#include "e2e/hook/fixture.h"

#include <string.h>

E2E_SUITE(convergence);

static const char *owning(const char *resource, const char *strategy)
{
    return widget_config(
        textf("owns: [{apiVersion: v1, resource: %s, updateStrategy: %s}]", resource, strategy),
        textf("{url: '%s'}", puppet_url(NULL, NULL)));
}

static const char *child_path(const char *resource)
{
    return textf(NAMESPACES "/%s/%s/a", test_namespace(), resource);
}

static const char *owner_of(const char *parent)
{
    return jsonf("'ownerReferences': [{'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Widget',"
                 " 'name': 'parent', 'uid': '%s', 'controller': true}]",
                 api_field(parent, "/metadata/uid"));
}

Test(convergence, every_spelling_of_a_string_is_stored_exactly)
{
    const char *text = "\\ud83d\\ude80 a\\/b \x7f \xc2\x85 \xe2\x80\xa8 \xef\xbf\xbf #: \\t";
    start_shard(owning("configmaps", "InPlace"), NULL);
    create_parent(jsonf("{}"));
    for (int round = 0; round < 2; round++) {
        /* As a string, the reply reaches the shard as it is spelled here. */
        const char *child = config_map("a", textf("%d%s", round, text));
        const char *reply = text_replace(textf("{\"children\": [%s]}", child), "\\", "\\\\");
        give_orders(jsonf("{'raw': '%s'}", text_replace(reply, "\"", "\\\"")));
        sf_value wanted = sf_member(sf_parse(child, strlen(child)), "data");
        REQUIRE(sf_is_object(wanted));
        EVENTUALLY(
            sf_equal(sf_member(api_get("%s", child_path("configmaps")).json, "data"), wanted));
    }
}

Test(convergence, a_child_that_is_handed_back_is_neither_written_nor_recreated)
{
    start_shard(owning("configmaps", "Recreate"), NULL);
    const char *parent =
        create_parent(jsonf("{'echo': true, 'reply': {'children': [%s]}}", config_map("a", "1")));
    EVENTUALLY(exists(child_path("configmaps")));
    const char *uid = api_field(child_path("configmaps"), "/metadata/uid");
    sf_value edited =
        api_ok(api_merge_patch(child_path("configmaps"), jsonf("{'data': {'more': 'x'}}")));
    call_again(parent, 3);
    REQUIRE(api_field_is(child_path("configmaps"), "/metadata/uid", uid));
    REQUIRE(api_field_is(child_path("configmaps"), "/metadata/resourceVersion",
                         json_text(edited, "/metadata/resourceVersion")));
}

static const char *secret(const char *content)
{
    return wanting(jsonf("{'apiVersion': 'v1', 'kind': 'Secret', 'metadata': {'name': 'a'}, %s}",
                         jsonf(content, "")));
}

Test(convergence, a_wish_that_is_only_spelled_anew_recreates_nothing)
{
    start_shard(owning("secrets", "Recreate"), NULL);
    const char *parent = create_parent(secret("'stringData': {'password': 'x'}"));
    EVENTUALLY(api_field_is(parent, "/status/observedGeneration", "1"));
    const char *version = api_field(child_path("secrets"), "/metadata/resourceVersion");
    const char *uid = api_field(child_path("secrets"), "/metadata/uid");
    give_orders(secret("'data': {'password': 'eA=='}"));
    EVENTUALLY(api_field_is(parent, "/status/observedGeneration", "2"));
    REQUIRE(api_field_is(child_path("secrets"), "/metadata/resourceVersion", version));
    give_orders(secret("'data': {'password': 'eA=='}, 'type': 'Opaque', 'unknown': 1"));
    EVENTUALLY(api_field_is(parent, "/status/observedGeneration", "3"));
    REQUIRE(api_field_is(child_path("secrets"), "/metadata/uid", uid));
}

Test(convergence, a_child_that_somebody_edits_and_freezes_is_recreated)
{
    start_shard(owning("configmaps", "Recreate"), NULL);
    create_parent(wanting(config_map("a", "1")));
    EVENTUALLY(exists(child_path("configmaps")));
    api_ok(api_merge_patch(child_path("configmaps"),
                           jsonf("{'data': {'key': 'theirs'}, 'immutable': true}")));
    EVENTUALLY(api_field_is(child_path("configmaps"), "/data/key", "1"));
}

static const char *service(const char *spec)
{
    return wanting(jsonf(
        "{'apiVersion': 'v1', 'kind': 'Service', 'metadata': {'name': 'a'}, 'spec': %s}", spec));
}

Test(convergence, a_port_that_somebody_changes_is_changed_back)
{
    static const char *const edits[] = {"[{'port': 81}]",
                                        "[{'name': 'x', 'port': 80}, {'name': 'y', 'port': 82}]",
                                        "[{'name': 'x', 'port': 81}, {'name': 'y', 'port': 82}]"};
    start_shard(owning("services", "InPlace"), NULL);
    create_parent(service(jsonf("{'ports': [{'port': 80}]}")));
    const char *path = child_path("services");
    EVENTUALLY(exists(path));
    for (size_t i = 0; i < 3; i++) {
        api_ok(api_merge_patch(path, jsonf("{'spec': {'ports': %s}}", jsonf(edits[i], ""))));
        EVENTUALLY(api_field_is(path, "/spec/ports/0/port", "80"));
    }
    REQUIRE(api_field_is(path, "/spec/ports/0/targetPort", "80"));
    REQUIRE(!has_warning(""));
}

Test(convergence, a_service_is_recreated_with_its_own_port_and_address_but_not_anothers)
{
    const char *spec =
        "{'type': 'NodePort', 'clusterIP': '%s', 'ports': [{'port': %d, 'nodePort': %s}]}";
    const char *services = textf(NAMESPACES "/%s/services", test_namespace());
    const char *path = child_path("services");
    start_shard(owning("services", "Recreate"), NULL);
    create_parent(service(jsonf(spec, "", 80, "0")));
    EVENTUALLY(exists(path));
    const char *address = api_field(path, "/spec/clusterIP");
    const char *port = api_field(path, "/spec/ports/0/nodePort");
    const char *uid = api_field(path, "/metadata/uid");

    sf_value other = api_ok(api_post(
        services, jsonf("{'metadata': {'name': 'other'}, 'spec': %s}", jsonf(spec, "", 80, "0"))));
    give_orders(service(jsonf(spec, address, 81, json_text(other, "/spec/ports/0/nodePort"))));
    EVENTUALLY(has_warning("already allocated"));
    REQUIRE(api_field_is(path, "/metadata/uid", uid));

    give_orders(service(jsonf(spec, address, 81, port)));
    EVENTUALLY(api_field_is(path, "/spec/ports/0/port", "81"));
    REQUIRE(api_field_is(path, "/spec/ports/0/nodePort", port));
    REQUIRE(!api_field_is(path, "/metadata/uid", uid));
}

Test(convergence, metacontrollers_child_is_taken_over_and_loses_what_its_hook_dropped)
{
    const char *parent = create_parent(wanting(config_map("a", "1")));
    const char *record = text_replace(jsonf("{'data': {'key': '1', 'old': 'x'}}"), "\"", "\\\"");
    api_ok(api_post(textf(CONFIGMAPS, test_namespace()),
                    jsonf("{'metadata': {'name': 'a', %s, 'annotations': "
                          "{'metacontroller.k8s.io/last-applied-configuration': '%s'}},"
                          " 'data': {'key': '1', 'old': 'x', 'theirs': 'y'}}",
                          owner_of(parent), record)));
    start_shard(owning("configmaps", "InPlace"), NULL);
    EVENTUALLY(api_field_is(child_path("configmaps"), "/data", jsonf("{'key':'1','theirs':'y'}")));
}

Test(convergence, anothers_child_that_is_as_wanted_is_not_recreated)
{
    const char *pod = "{'apiVersion': 'v1', 'kind': 'Pod', 'metadata': {'name': 'a', %s}, 'spec': "
                      "{'containers': [{'name': 'c', 'image': 'i', 'resources': {'limits': "
                      "{'cpu': '0.5'}}}, {'name': 'bare', 'image': 'i'}], 'tolerations': [{'key': "
                      "'k', 'operator': 'Exists'}]}}";
    api_ok(api_post(textf(NAMESPACES "/%s/limitranges", test_namespace()),
                    jsonf("{'metadata': {'name': 'l'}, 'spec': {'limits': [{'type': 'Container', "
                          "'max': {'cpu': 1}}]}}")));
    const char *parent = create_parent(wanting(jsonf(pod, "\"labels\": {}")));
    sf_value made = api_ok(
        api_post(textf(NAMESPACES "/%s/pods", test_namespace()), jsonf(pod, owner_of(parent))));
    start_shard(owning("pods", "Recreate"), NULL);
    EVENTUALLY(api_field_is(parent, "/status/observedGeneration", "1"));
    REQUIRE(api_field_is(child_path("pods"), "/metadata/uid", json_text(made, "/metadata/uid")));
}

Test(convergence, a_child_that_was_applied_server_side_loses_what_is_dropped)
{
    const char *parent = create_parent(secret("'stringData': {'kept': 'x'}"));
    const char *url = textf("%s?fieldManager=shardfleet-puppet", child_path("secrets"));
    api_ok(api_send(&(struct http_call){
        .method = "PATCH",
        .url = url,
        .content_type = "application/apply-patch+yaml",
        .body = jsonf("{'apiVersion': 'v1', 'kind': 'Secret', 'metadata': {'name': 'a', %s,"
                      " 'labels': {'old': 'x'}}, 'stringData': {'kept': 'x', 'old': 'x'}}",
                      owner_of(parent))}));
    api_ok(api_merge_patch(child_path("secrets"), jsonf("{'data': {'theirs': 'eQ=='}}")));
    start_shard(owning("secrets", "InPlace"), NULL);
    EVENTUALLY(
        api_field_is(child_path("secrets"), "/data", jsonf("{'kept':'eA==','theirs':'eQ=='}")));
    REQUIRE(api_field_is(child_path("secrets"), "/metadata/labels", ""));
}

enum {
    FULL = (256 << 10) - 3 /* with the key "big", all that the server allows in annotations */
};

static const char *annotated(int size, const char *data)
{
    return jsonf("{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'a',"
                 " 'annotations': {'big': '%0*d'}}, 'data': %s}",
                 size, 0, jsonf(data, ""));
}

Test(convergence, a_child_whose_annotations_are_full_is_created_and_follows)
{
    const char *path = child_path("configmaps");
    start_shard(owning("configmaps", "InPlace"), NULL);
    const char *parent = create_parent(wanting(annotated(FULL, "{'old': 'x', 'key': '1'}")));
    EVENTUALLY(api_field_is(path, "/data/old", "x"));
    const char *version = api_field(path, "/metadata/resourceVersion");
    call_again(parent, 2);
    REQUIRE(api_field_is(path, "/metadata/resourceVersion", version));

    give_orders(wanting(annotated(FULL - 100, "{'key': '1'}")));
    EVENTUALLY(api_field_is(path, "/data", jsonf("{'key':'1'}")));
    give_orders(wanting(config_map("a", "2")));
    EVENTUALLY(api_field_is(path, "/data/key", "2"));
    REQUIRE(api_field_is(path, "/metadata/annotations/big", ""));
    REQUIRE(api_field_is(path, "/metadata/labels", ""));
    give_orders(wanting(annotated(FULL, "{'key': '3'}")));
    EVENTUALLY(api_field_is(path, "/data/key", "3"));
    REQUIRE(!has_warning(""));
}

static const char *manifest(const char *kind, const char *spec)
{
    return temp_file("manifest.yaml",
                     textf("{apiVersion: metacontroller.k8s.io/v1alpha1, kind: %s, metadata: {name:"
                           " full}, spec: {%s, hooks: {sync: {webhook: {url: '%s'}}}}}",
                           kind, spec, puppet_url(NULL, NULL)));
}

Test(convergence, an_attachment_whose_annotations_are_full_is_created_and_deleted)
{
    start_shard(manifest("DecoratorController",
                         "resources: [{apiVersion: test.shardfleet.io/v1, resource: widgets}],"
                         " attachments: [{apiVersion: v1, resource: configmaps}]"),
                NULL);
    create_parent(jsonf("{'reply': {'attachments': [%s]}}", annotated(FULL, "{}")));
    EVENTUALLY(exists(child_path("configmaps")));
    give_orders(jsonf("{'reply': {'attachments': []}}"));
    EVENTUALLY(!exists(child_path("configmaps")));
    REQUIRE(!has_warning(""));
}

Test(convergence, an_orphan_whose_annotations_are_full_is_adopted_and_follows)
{
    const char *child = "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'a', "
                        "'labels': {'app': 'a'}%s}, 'data': {'key': '%s'}}";
    api_ok(api_post(textf(CONFIGMAPS, test_namespace()),
                    jsonf(child, jsonf(", 'annotations': {'big': '%0*d'}", FULL, 0), "theirs")));
    create_widget(test_namespace(), "parent", NULL,
                  jsonf("{'selector': {'matchLabels': {'app': 'a'}}, 'sync': %s}",
                        wanting(jsonf(child, "", "ours"))));
    start_shard(manifest("CompositeController",
                         "parentResource: {apiVersion: test.shardfleet.io/v1, resource: widgets},"
                         " childResources: [{apiVersion: v1, resource: configmaps,"
                         " updateStrategy: {method: InPlace}}]"),
                NULL);
    EVENTUALLY(api_field_is(child_path("configmaps"), "/data/key", "ours"));
    REQUIRE(strlen(api_field(child_path("configmaps"), "/metadata/annotations/big")) == FULL);
}

Test(convergence, a_key_is_in_the_one_of_data_and_binary_data_that_the_hook_says)
{
    const char *child = "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'a'},"
                        " '%s': {'k.bin': 'ours'}}";
    const char *const maps[] = {"data", "binaryData", "data"};
    const char *path = child_path("configmaps");
    start_shard(owning("configmaps", "InPlace"), NULL);
    create_parent(wanting(jsonf(child, "data")));
    EVENTUALLY(exists(path));
    api_ok(api_merge_patch(path, jsonf("{'data': {'d': 'x'}, 'binaryData': {'b': 'eA=='}}")));
    for (size_t i = 0; i < 2; i++) {
        const char *key = textf("/%s/k.bin", maps[i]);
        give_orders(wanting(jsonf(child, maps[i])));
        EVENTUALLY(api_field_is(path, key, "ours"));
        api_ok(api_merge_patch(
            path, jsonf("{'%s': {'k.bin': null}, '%s': {'k.bin': 'them'}}", maps[i], maps[i + 1])));
        EVENTUALLY(api_field_is(path, key, "ours"));
    }
    REQUIRE(api_field_is(path, "/data/d", "x") && api_field_is(path, "/binaryData/b", "eA=="));
    REQUIRE(!has_warning(""));
}

Test(convergence, a_pod_takes_a_new_image_though_its_pull_policy_cannot_follow)
{
    const char *pod = "{'apiVersion': 'v1', 'kind': 'Pod', 'metadata': {'name': 'a'}, 'spec': "
                      "{'containers': [{'name': 'c', 'image': '%s'}]}}";
    start_shard(owning("pods", "InPlace"), NULL);
    create_parent(wanting(jsonf(pod, "i:1")));
    EVENTUALLY(exists(child_path("pods")));
    give_orders(wanting(jsonf(pod, "i:latest")));
    EVENTUALLY(api_field_is(child_path("pods"), "/spec/containers/0/image", "i:latest"));
    REQUIRE(!has_warning(""));
}

Test(convergence, what_is_empty_in_a_custom_resource_is_restored)
{
    static const char *const edits[] = {"{'items': null}",  "{'items': [1]}",
                                        "{'ports': null}",  "{'ports': [{'port': 1}]}",
                                        "{'labels': null}", "{'rules': [{}]}"};
    const char *spec = jsonf("{'items':[],'labels':{},'ports':[],'rules':[{'a':[],'b':''}]}");
    const char *path = textf(WIDGETS "/a", test_namespace());
    start_shard(temp_file("config.yaml",
                          textf("controllers:\n- {name: puppet, hooks: {sync: {url: '%s'}}, for: "
                                "{apiVersion: &v test.shardfleet.io/v1, resource: widgets, "
                                "labelSelector: '!child'}, owns: [{apiVersion: *v, resource: "
                                "widgets, updateStrategy: InPlace}]}",
                                puppet_url(NULL, NULL))),
                NULL);
    create_parent(wanting(jsonf("{'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Widget', "
                                "'metadata': {'name': 'a', 'labels': {'child': ''}}, 'spec': %s}",
                                spec)));
    EVENTUALLY(exists(path));
    for (size_t i = 0; i < sizeof edits / sizeof *edits; i++) {
        api_ok(api_merge_patch(path, jsonf("{'spec': %s}", jsonf(edits[i], ""))));
        EVENTUALLY(api_field_is(path, "/spec", spec));
    }
}
