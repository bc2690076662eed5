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

Test(convergence, a_child_whose_annotations_are_nearly_full_is_created_and_follows)
{
    const char *child = "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'a',"
                        " 'annotations': {'big': '%0261990d'}}, 'data': {%s'key': '1'}}";
    start_shard(owning("configmaps", "InPlace"), NULL);
    create_parent(wanting(jsonf(child, 0, "\"old\": \"x\",")));
    EVENTUALLY(api_field_is(child_path("configmaps"), "/data/old", "x"));
    give_orders(wanting(jsonf(child, 0, "")));
    EVENTUALLY(api_field_is(child_path("configmaps"), "/data", jsonf("{'key':'1'}")));
}
