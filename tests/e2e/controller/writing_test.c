/* Children, and the calls that a reconciler makes itself. */
#include "probe.h"

#include <shardfleet/client.h>

E2E_SUITE(writing);

static const char *child_path(const char *name)
{
    return textf(CONFIGMAPS "/%s", test_namespace(), name);
}

Test(writing, a_child_gets_its_owner_and_shard_and_is_kept_as_wanted)
{
    probe_lead("widget:owns", ARGV("--shard-label-selector=shard in (a,b)"));
    const char *path = create_widget(test_namespace(), "w", jsonf("{'shard': 'b'}"),
                                     jsonf("{'child': {'data': {'x': '1', 'y': '2'}}}"));
    const char *child = child_path("w");
    EVENTUALLY(api_field_is(child, "/metadata/labels/shard", "b"));
    REQUIRE(
        api_field_is(child, "/metadata/ownerReferences/0/uid", api_field(path, "/metadata/uid")));

    api_ok(api_merge_patch(child, jsonf("{'data': {'x': 'drift'}}")));
    EVENTUALLY(api_field_is(child, "/data/x", "1"));
    api_ok(api_delete("%s", child));
    EVENTUALLY(api_field_is(child, "/data/y", "2"));
    set_spec(path, "{'child': {'data': {'y': null}}}");
    EVENTUALLY(api_field_is(child, "/data", "{\"x\":\"1\"}"));
    api_ok(api_merge_patch(child, jsonf("{'metadata': {'labels': null}}")));
    EVENTUALLY(api_field_is(child, "/metadata/labels/shard", "b"));
}

Test(writing, a_controller_does_not_see_what_another_applied_for_the_same_parent)
{
    struct probe probe = probe_lead("widget:owns", NULL);
    const char *path = widget("w", "{}");
    EVENTUALLY(api_field_is(path, "/status/children", "1"));
    sf_value first = api_ok(api_get("%s", child_path("w")));
    static const char *const appliers[] = {"probe-another", "probe-widget"};
    for (int i = 0; i < 2; i++)
        api_ok(api_post(textf(CONFIGMAPS, test_namespace()),
                        jsonf("{'metadata': {'name': 'c%d', 'ownerReferences': %s, "
                              "'annotations': {'shardfleet.io/applied-by': '%s'}}}",
                              i, json_text(first, "/metadata/ownerReferences"), appliers[i])));
    EVENTUALLY(api_field_is(path, "/status/children", "2"));
    int seen = probe_events(probe, "end", "w");
    set_spec(path, "{'n': 1}");
    EVENTUALLY(probe_events(probe, "end", "w") > seen && is_reconciled(path));
    REQUIRE(api_field_is(path, "/status/children", "2"));
    REQUIRE(json_is(first, "/metadata/annotations/shardfleet.io~1applied-by", "probe-widget"));
}

Test(writing, two_controllers_do_not_fight_over_one_child)
{
    struct probe probe = probe_lead("widget:owns other:owns", NULL);
    widget("w", "{}");
    EVENTUALLY(proc_logged(probe.proc, "'s child; choose another name"));
    const char *version = api_field(child_path("w"), "/metadata/resourceVersion");
    CONSISTENTLY(1000, api_field_is(child_path("w"), "/metadata/resourceVersion", version));
}

Test(writing, somebody_elses_object_is_not_taken_over_even_if_it_is_not_cached)
{
    sf_value theirs = api_ok(api_post(textf(CONFIGMAPS, test_namespace()),
                                      jsonf("{'metadata': {'name': 'w'}, 'data': {'a': 'b'}}")));
    struct probe probe = probe_lead("widget:owns", ARGV("--shard-label-selector=shard=a"));
    create_widget(test_namespace(), "w", jsonf("{'shard': 'a'}"), NULL);
    EVENTUALLY(proc_logged(probe.proc, "exists and is not this object's child"));
    REQUIRE(api_field_is(child_path("w"), "/metadata/resourceVersion",
                         json_text(theirs, "/metadata/resourceVersion")));
}

Test(writing, a_child_stays_in_its_parents_namespace_and_of_an_owned_kind)
{
    struct probe probe = probe_lead("widget:owns", NULL);
    widget("far", "{'child': {'metadata': {'name': 'x', 'namespace': 'default'}}}");
    widget("odd", "{'child': {'kind': 'Secret'}}");
    EVENTUALLY(proc_logged(probe.proc, "outside its parent's namespace") &&
               proc_logged(probe.proc, "which the controller does not own"));
    cr_assert_eq(api_get(CONFIGMAPS "/x", "default").status, 404);
    cr_assert_eq(api_count(SECRETS, test_namespace()), 0);
}

static const char *call_on_victim(sf_verb verb, const char *go, const char *more)
{
    return textf("{'apiVersion': 'test.shardfleet.io/v1', 'resource': 'widgets', 'verb': %d, "
                 "'name': 'victim', 'tie': true, 'waitFor': '%s', %s}",
                 verb, go, more);
}

static const char *caller(const char *name, const char *calls)
{
    return create_widget(test_namespace(), name, jsonf("{'role': 'caller'}"),
                         text_replace(textf("{'calls': [%s]}", calls), "'", "\""));
}

Test(writing, no_write_lands_on_a_recreated_object)
{
    static const struct {
        sf_verb verb;
        const char *more;
    } writes[] = {
        {SF_MERGE_PATCH, "'body': {'spec': {'hit': 1}}"},
        {SF_MERGE_PATCH, "'body': {'status': {'hit': 1}}, 'subresource': 'status'"},
        {SF_JSON_PATCH, "'body': [{'op': 'add', 'path': '/spec', 'value': {'hit': 1}}]"},
        {SF_APPLY, "'body': {'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Widget', 'spec': {}}"},
        {SF_DELETE, "'body': null"},
    };
    enum {
        COUNT = sizeof writes / sizeof writes[0]
    };
    const char *go = textf("%s/go", temp_dir());
    struct probe probe = probe_lead("widget", ARGV("--shard-label-selector=role=caller"));
    const char *victim = widget("victim", "{}");
    const char *callers[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        callers[i] = caller(textf("c%zu", i), call_on_victim(writes[i].verb, go, writes[i].more));
    EVENTUALLY(proc_log_count(probe.proc, "read the target") == COUNT);
    api_ok(api_delete("%s", victim));
    const char *version = api_field(widget("victim", "{}"), "/metadata/resourceVersion");
    file_write(go, "");

    for (size_t i = 0; i < COUNT; i++)
        EVENTUALLY(api_field_is(callers[i], "/status/calls/0", textf("%d", SF_ECONFLICT)));
    REQUIRE(api_field_is(victim, "/metadata/resourceVersion", version));
}

Test(writing, a_subresource_patch_outlasts_a_change_to_its_target_unless_told_not_to)
{
    const char *go = textf("%s/go", temp_dir());
    struct probe probe = probe_lead("widget", ARGV("--shard-label-selector=role=caller"));
    const char *victim = widget("victim", "{}");
    caller("loose", call_on_victim(SF_MERGE_PATCH, go,
                                   "'subresource': 'status', 'body': {'status': {'a': 1}}"));
    const char *strict =
        caller("strict",
               call_on_victim(
                   SF_MERGE_PATCH, go,
                   "'subresource': 'status', 'ifUnchanged': true, 'body': {'status': {'b': 1}}"));
    EVENTUALLY(proc_log_count(probe.proc, "read the target") == 2);
    set_spec(victim, "{'changed': true}");
    file_write(go, "");
    EVENTUALLY(api_field_is(strict, "/status/calls/0", textf("%d", SF_ECONFLICT)));
    EVENTUALLY(api_field_is(victim, "/status", "{\"a\":1}"));
}

Test(writing, calls_reach_any_resource_and_say_what_is_wrong)
{
    probe_lead("widget", NULL);
    const char *path =
        caller("c", textf("{'verb': %d, 'apiVersion': 'v1', 'resource': 'secrets', "
                          " 'body': {'metadata': {'name': 's'}}},"
                          "{'verb': 'list', 'apiVersion': 'v1', 'resource': 'secrets'},"
                          "{'apiVersion': 'v1', 'resource': 'secrets', 'name': 'none'},"
                          "{'apiVersion': 'no.example.com/v1', 'resource': 'things', 'name': 'x'},"
                          "{'verb': %d, 'apiVersion': 'v1', 'resource': 'secrets', 'name': 's', "
                          " 'body': {}, 'finalSave': true}",
                          SF_CREATE, SF_MERGE_PATCH));
    EVENTUALLY(is_reconciled(path));
    cr_assert_str_eq(api_field(path, "/status/calls"),
                     textf("[0,0,%d,%d,%d]", SF_ENOTFOUND, SF_ENOTINSTALLED, SF_EINVAL));
    REQUIRE(api_field_is(path, "/status/listed", "1"));
}

Test(writing, only_a_final_save_follows_cancellation)
{
    struct probe probe = probe_lead("widget", NULL);
    const char *create = textf("'verb': %d, 'apiVersion': 'v1', 'resource': 'secrets'", SF_CREATE);
    const char *path =
        widget("w", textf("{'sleepMs': 600000, 'calls': [{%s, 'body': {'metadata': {'name': 'a'}}},"
                          "{%s, 'body': {'metadata': {'name': 'b'}}, 'finalSave': true}]}",
                          create, create));
    EVENTUALLY(probe_events(probe, "start", "w") == 1);
    api_ok(api_delete("%s", path));
    EVENTUALLY(probe_events(probe, "cancelled", "w") == 1);
    cr_assert_eq(api_get(SECRETS "/a", test_namespace()).status, 404);
    cr_assert_eq(api_get(SECRETS "/b", test_namespace()).status, 200);
}

Test(writing, an_apply_of_ones_own_stores_strings_that_yaml_would_misread)
{
    const char *text = "\x7f \xc2\x85 \xf0\x9f\x9a\x80";
    probe_lead("widget", NULL);
    create_widget(test_namespace(), "w", NULL,
                  jsonf("{'calls': [{'apiVersion': 'v1', 'resource': 'configmaps', 'name': 'c',"
                        " 'verb': %d, 'body': {'apiVersion': 'v1', 'kind': 'ConfigMap',"
                        " 'metadata': {'name': 'c'}, 'data': {'k': '%s'}}}]}",
                        SF_APPLY, text));
    EVENTUALLY(api_field_is(textf(CONFIGMAPS "/c", test_namespace()), "/data/k", text));
}
