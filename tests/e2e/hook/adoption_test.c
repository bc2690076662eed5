/* A composite's children are those that its parent's spec.selector matches. */
#include "e2e/hook/fixture.h"

E2E_SUITE(adoption);

#define MINE "{'matchLabels': {'app': 'mine'}}"

static void start(void)
{
    const char *manifest =
        textf("apiVersion: metacontroller.k8s.io/v1alpha1\nkind: CompositeController\n"
              "metadata: {name: c}\n"
              "spec: {parentResource: {apiVersion: test.shardfleet.io/v1, resource: widgets},\n"
              "  childResources: [{apiVersion: v1, resource: configmaps,"
              " updateStrategy: {method: InPlace}}],\n"
              "  hooks: {sync: {webhook: {url: '%s'}}}}",
              puppet_url(NULL, NULL));
    start_shard(temp_file("c.yaml", manifest), ARGV("--shard-label-selector", "shard=one"));
}

static const char *labelled(const char *name, const char *app, const char *value)
{
    return jsonf("{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': '%s',"
                 " 'labels': {'app': '%s'}}, 'data': {'key': '%s'}}",
                 name, app, value);
}

static const char *put(const char *json)
{
    return json_text(api_ok(api_post(textf(CONFIGMAPS, test_namespace()), json)), "/metadata/uid");
}

static const char *parent_with(const char *selector, const char *children)
{
    return create_widget(
        test_namespace(), "parent", jsonf("{'shard': 'one'}"),
        jsonf("{'selector': %s, 'sync': %s}", jsonf(selector, ""), wanting(children)));
}

static bool has_owner(const char *name)
{
    return *api_field(config_map_path(name), "/metadata/ownerReferences");
}

Test(adoption, matching_orphans_are_adopted_and_strayed_children_let_go)
{
    const char *uid = put(labelled("a", "mine", "old"));
    api_ok(api_merge_patch(config_map_path("a"), jsonf("{'metadata': {'labels': {'shard': 'two'}},"
                                                       " 'data': {'theirs': 'x'}}")));
    put(labelled("unrelated", "other", "x"));
    put(labelled("taken", "other", "x"));
    api_ok(api_merge_patch(
        config_map_path("taken"),
        jsonf("{'metadata': {'labels': {'app': 'mine'}, 'ownerReferences': [{'apiVersion': 'v1',"
              " 'kind': 'Pod', 'name': 'p', 'uid': 'u', 'controller': true}]}}")));
    start();
    const char *parent = parent_with(MINE, labelled("a", "mine", "new"));
    EVENTUALLY(api_field_is(config_map_path("a"), "/data", jsonf("{'key':'new','theirs':'x'}")));
    REQUIRE(api_field_is(config_map_path("a"), "/metadata/uid", uid));
    REQUIRE(api_field_is(config_map_path("a"), "/metadata/labels/shard", "one"));
    REQUIRE(api_field_is(config_map_path("a"), "/metadata/ownerReferences/0/uid",
                         api_field(parent, "/metadata/uid")));

    put(labelled("late", "mine", "x")); /* adopted, and then not wanted */
    EVENTUALLY(!exists(config_map_path("late")));

    api_ok(
        api_merge_patch(config_map_path("a"), jsonf("{'metadata': {'labels': {'app': 'sick'}}}")));
    EVENTUALLY(!has_owner("a"));
    give_orders(wanting(labelled("b", "mine", "x")));
    EVENTUALLY(exists(config_map_path("b")));
    call_again(parent, 1);
    REQUIRE(exists(config_map_path("a")) && !has_owner("unrelated"));
    REQUIRE(api_field_is(config_map_path("taken"), "/metadata/ownerReferences/0/uid", "u"));
}

Test(adoption, a_child_that_strays_while_the_hook_runs_is_let_go_too)
{
    start();
    parent_with(MINE, labelled("a", "mine", "x"));
    EVENTUALLY(exists(config_map_path("a")));
    const char *go = puppet_file("go");
    give_orders(
        jsonf("{'until': '%s', 'reply': {'children': [%s]}}", go, labelled("a", "mine", "x")));
    EVENTUALLY(sf_is_set(sf_at(last_request(), "/parent/spec/sync/until")));
    api_ok(
        api_merge_patch(config_map_path("a"), jsonf("{'metadata': {'labels': {'app': 'sick'}}}")));
    CONSISTENTLY(500, has_owner("a")); /* and the shard's cache catches up */
    file_write(go, "");
    EVENTUALLY(!has_owner("a"));
    REQUIRE(api_field_is(config_map_path("a"), "/metadata/labels/app", "sick"));
}

Test(adoption, a_child_outside_the_selector_is_refused_and_costs_no_other)
{
    start();
    parent_with(MINE, labelled("a", "mine", "x"));
    EVENTUALLY(exists(config_map_path("a")));
    give_orders(wanting(labelled("b", "other", "x")));
    EVENTUALLY(has_warning("do not match its parent's spec.selector"));
    REQUIRE(has_owner("a") && !exists(config_map_path("b")));
}

Test(adoption, an_empty_selector_adopts_nothing)
{
    put(labelled("orphan", "mine", "x"));
    start();
    call_again(parent_with("{'matchLabels': {}}", labelled("a", "any", "x")), 2);
    REQUIRE(exists(config_map_path("a")) && exists(config_map_path("orphan")) &&
            !has_owner("orphan"));
}

Test(adoption, a_child_with_a_generated_label_is_taken_back_but_a_namesake_is_not)
{
    start_shard(
        widget_config("generateSelector: true, " OWNS_CONFIGMAPS("InPlace"), puppet_program()),
        NULL);
    put(config_map("theirs", "x"));
    create_parent(wanting(config_map("a", "1")));
    EVENTUALLY(has_owner("a"));
    api_ok(api_merge_patch(config_map_path("a"),
                           jsonf("{'metadata': {'ownerReferences': null}, 'data': {'key': '2'}}")));
    EVENTUALLY(has_owner("a") && api_field_is(config_map_path("a"), "/data/key", "1"));
    give_orders(wanting(config_map("theirs", "1")));
    EVENTUALLY(has_warning("is not this object's child"));
    REQUIRE(!has_owner("theirs") && exists(config_map_path("a")));
}
