#include "e2e/hook/fixture.h"

E2E_SUITE(manifest);

#define WIDGET_RULE "apiVersion: test.shardfleet.io/v1, resource: widgets"
#define CONFIGMAP_RULE "{apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}"

static const char *manifest(const char *kind, const char *url, const char *spec)
{
    return temp_file(
        "manifest.yaml",
        textf("apiVersion: metacontroller.k8s.io/v1alpha1\nkind: %s\n"
              "metadata: {name: my.%c}\n"
              "spec: {%s, hooks: {sync: &hook {webhook: {url: '%s'}}, finalize: *hook}}",
              kind, *kind == 'D' ? 'd' : 'c', spec, url));
}

Test(manifest, a_composite_runs_and_finalizes_a_parent_that_opts_out)
{
    start_shard(manifest("CompositeController", puppet_url(NULL, NULL),
                         "parentResource: {" WIDGET_RULE
                         ", labelSelector: {matchLabels: {use: it}}},"
                         " childResources: [" CONFIGMAP_RULE "], generateSelector: true"),
                NULL);
    const char *ignored = create_widget(test_namespace(), "ignored", NULL, NULL);
    const char *parent =
        create_widget(test_namespace(), "parent", jsonf("{'use': 'it'}"),
                      jsonf("{'sync': %s, 'finalize': {'reply': {'finalized': true}}}",
                            wanting(config_map("a", "1"))));
    EVENTUALLY(api_field_is(parent, "/status/observedGeneration", "1"));
    REQUIRE(json_is(last_request(), "/controller/spec/generateSelector", "true"));
    REQUIRE(api_field_is(config_map_path("a"), "/metadata/labels/controller-uid",
                         api_field(parent, "/metadata/uid")));
    REQUIRE(api_field_is(parent, "/metadata/finalizers/0",
                         "metacontroller.io/compositecontroller-my.c"));

    api_ok(api_merge_patch(parent, jsonf("{'metadata': {'labels': {'use': null}}}")));
    EVENTUALLY(api_field_is(parent, "/metadata/finalizers", ""));
    REQUIRE(!exists(config_map_path("a")));
    REQUIRE(!text_contains(file_read(puppet_file("requests")), "ignored"));
    REQUIRE(api_field_is(ignored, "/metadata/finalizers", ""));
}

Test(manifest, a_hook_sees_each_change_of_status_including_its_own)
{
    start_shard(manifest("CompositeController", puppet_url(NULL, NULL),
                         "parentResource: {" WIDGET_RULE "}"),
                NULL);
    const char *parent = create_parent(jsonf("{'reply': {'status': {'phase': 'One'}}}"));
    EVENTUALLY(json_is(last_request(), "/parent/status/phase", "One"));
    EVENTUALLY(api_field_is(parent, "/status/phase", "One"));
    api_ok(api_merge_patch(textf("%s/status", parent), jsonf("{'status': {'phase': 'Theirs'}}")));
    EVENTUALLY(api_field_is(parent, "/status/phase", "One"));
}

static const char *decorator(const char *url)
{
    return manifest("DecoratorController", url,
                    "resources: [{" WIDGET_RULE ", annotationSelector: {matchExpressions:"
                    " [{key: decorate, operator: Exists}]}}], attachments: [" CONFIGMAP_RULE "]");
}

Test(manifest, a_decorator_edits_metadata_and_keeps_the_status)
{
    start_shard(decorator(puppet_url(NULL, NULL)), NULL);
    const char *parent = create_widget(
        test_namespace(), "parent", jsonf("{'drop': 'me', 'keep': 'me'}"),
        jsonf(
            "{'sync': {'reply': {'labels': {'drop': null, 'new': 'x'}, 'annotations': {'a/b': 'c'},"
            " 'attachments': [%s]}}, 'finalize': {'reply': {'finalized': true, 'labels': {'new': "
            "null}}}}",
            config_map("a", "1")));
    api_ok(api_merge_patch(textf("%s/status", parent), jsonf("{'status': {'theirs': 1}}")));
    api_ok(api_merge_patch(parent, jsonf("{'metadata': {'annotations': {'decorate': 'yes'}}}")));
    EVENTUALLY(json_is(last_request(), "/attachments/ConfigMap.v1/a/data/key", "1"));
    REQUIRE(json_is(last_request(), "/object/metadata/name", "parent"));
    REQUIRE(api_field_is(parent, "/metadata/labels", jsonf("{'keep':'me','new':'x'}")));
    REQUIRE(api_field_is(parent, "/metadata/annotations/a~1b", "c"));

    api_ok(api_merge_patch(parent, jsonf("{'metadata': {'annotations': {'decorate': null}}}")));
    EVENTUALLY(api_field_is(parent, "/metadata/finalizers", ""));
    REQUIRE(!exists(config_map_path("a")));
    REQUIRE(api_field_is(parent, "/metadata/labels", jsonf("{'keep':'me'}")));
    REQUIRE(api_field_is(parent, "/status", jsonf("{'theirs':1}")));
}

Test(manifest, a_decorator_and_a_composite_share_a_parent_but_not_its_children)
{
    start_shard(decorator(puppet_url(NULL, NULL)),
                ARGV("--config", widget_config(OWNS_CONFIGMAPS("InPlace"), puppet_program())));
    const char *orders = jsonf("{'reply': {'children': [%s], 'attachments': [%s]}}",
                               config_map("child", "1"), config_map("attachment", "1"));
    const char *parent = create_parent(orders);
    api_ok(api_merge_patch(parent, jsonf("{'metadata': {'annotations': {'decorate': 'yes'}}}")));
    EVENTUALLY(exists(config_map_path("child")) && exists(config_map_path("attachment")));
    const char *child_uid = api_field(config_map_path("child"), "/metadata/uid");
    const char *attachment_uid = api_field(config_map_path("attachment"), "/metadata/uid");

    give_orders(jsonf("{'reply': {'children': [%s], 'attachments': [%s]}}",
                      config_map("child", "1"), config_map("child", "2")));
    EVENTUALLY(has_warning("is not this controller's"));
    call_again(parent, 2);
    REQUIRE(api_field_is(config_map_path("child"), "/data/key", "1"));
    REQUIRE(api_field_is(config_map_path("child"), "/metadata/uid", child_uid));
    REQUIRE(api_field_is(config_map_path("attachment"), "/metadata/uid", attachment_uid));
}

Test(manifest, an_unsupported_field_is_a_usage_error_that_names_it)
{
    const char *path = manifest("CompositeController", "http://127.0.0.1/",
                                "parentResource: {" WIDGET_RULE ",\n revisionHistory: {}}");
    struct run_result result = RUN(binary_path("shardfleet"), "run", "--config", path);
    REQUIRE(result.status == 2);
    REQUIRE(text_contains(result.err, textf("%s:5: spec.parentResource.revisionHistory", path)));
    REQUIRE(text_count(result.err, "\n") == 1);
}
