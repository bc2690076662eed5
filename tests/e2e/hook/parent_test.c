#include "e2e/hook/fixture.h"

E2E_SUITE(parent);

Test(parent, status_is_replaced_whole_and_calls_the_hook_no_more)
{
    start_shard(widget_config(OWNS_CONFIGMAPS("InPlace"), puppet_program()), NULL);
    const char *parent = create_parent(jsonf("{'reply': {'status': {'old': 1, 'in': {'a': 1}}}}"));
    EVENTUALLY(api_field_is(parent, "/status/old", "1"));
    REQUIRE(json_is(last_request(), "/children", jsonf("{'ConfigMap.v1':{}}")));
    give_orders(jsonf("{'reply': {'status': {'in': {'b': 2}}}}"));
    EVENTUALLY(api_field_is(parent, "/status", jsonf("{'in':{'b':2},'observedGeneration':2}")));
    CONSISTENTLY(300, request_count() == 2);
}

Test(parent, resync_after_seconds_calls_the_hook_again)
{
    start_shard(widget_config("", puppet_program()), NULL);
    create_parent(jsonf("{'reply': {'resyncAfterSeconds': 0.25}}"));
    int64_t created_ms = test_now_ms();
    EVENTUALLY(request_count() >= 4);
    REQUIRE(test_now_ms() - created_ms >= 700);
}

static void create_secret(const char *namespace, const char *name)
{
    api_ok(api_post(textf(SECRETS, namespace), jsonf("{'metadata': {'name': '%s'}}", name)));
}

Test(parent, referenced_objects_arrive_as_related)
{
    const char *elsewhere = new_namespace("other", NULL);
    start_shard(
        widget_config("watches: [{apiVersion: v1, resource: secrets, referencedBy: spec.one},"
                      " {apiVersion: v1, resource: secrets, referencedBy: spec.more}]",
                      puppet_program()),
        ARGV("--namespace", elsewhere));
    create_secret(test_namespace(), "unrelated");
    create_secret(elsewhere, "a");
    create_widget(test_namespace(), "parent", NULL,
                  jsonf("{'one': 'a', 'more': ['b', 'a', '%s/a']}", elsewhere));
    EVENTUALLY(json_is(last_request(), "/related", jsonf("{'Secret.v1':{}}")));

    create_secret(test_namespace(), "a");
    create_secret(test_namespace(), "b");
    EVENTUALLY(json_is(last_request(), "/related/Secret.v1/b/metadata/name", "b"));
    REQUIRE(sf_count(sf_at(last_request(), "/related/Secret.v1")) == 2);

    api_ok(
        api_merge_patch(textf(SECRETS "/a", test_namespace()), jsonf("{'data': {'k': 'eA=='}}")));
    EVENTUALLY(json_is(last_request(), "/related/Secret.v1/a/data/k", "eA=="));
}

static const char *finalizing_config(void)
{
    return widget_config(OWNS_CONFIGMAPS("InPlace"),
                         textf("%s, finalize: %s", puppet_program(), puppet_program()));
}

Test(parent, stays_until_the_finalize_hook_says_finalized)
{
    start_shard(finalizing_config(), NULL);
    const char *parent = create_parent(wanting(config_map("a", "1")));
    EVENTUALLY(exists(config_map_path("a")));
    REQUIRE(api_field_is(parent, "/metadata/finalizers/0", "shardfleet.io/puppet"));

    api_ok(api_merge_patch(parent, jsonf("{'spec': {'finalize': {'code': 3}}}")));
    api_ok(api_delete("%s", parent));
    EVENTUALLY(has_warning("finalize hook"));
    REQUIRE(json_is(last_request(), "/finalizing", "true"));
    REQUIRE(exists(config_map_path("a")));

    api_ok(api_merge_patch(parent, jsonf("{'spec': {'finalize': {'code': 0, 'reply': {'children':"
                                         " [%s], 'status': {'phase': 'Going'}}}}}",
                                         config_map("farewell", "1"))));
    EVENTUALLY(api_field_is(parent, "/status/phase", "Going"));
    REQUIRE(exists(config_map_path("farewell")) && !exists(config_map_path("a")));

    api_ok(
        api_merge_patch(parent, jsonf("{'spec': {'finalize': {'reply': {'finalized': true}}}}")));
    EVENTUALLY(!exists(parent));
}

Test(parent, that_orphans_its_children_leaves_them_be)
{
    start_shard(finalizing_config(), NULL);
    const char *parent =
        create_widget(test_namespace(), "parent", NULL,
                      jsonf("{'sync': %s, 'finalize': {'reply': {'finalized': true}}}",
                            wanting(config_map("a", "1"))));
    EVENTUALLY(exists(config_map_path("a")));
    api_ok(api_delete("%s?propagationPolicy=Orphan", parent));
    EVENTUALLY(api_field_is(parent, "/metadata/finalizers", jsonf("['orphan']")));
    REQUIRE(exists(config_map_path("a")));
}

Test(parent, loses_a_finalizer_whose_hook_was_removed)
{
    struct proc *shard = start_shard(finalizing_config(), NULL);
    const char *parent = create_parent("{}");
    EVENTUALLY(api_field_is(parent, "/metadata/finalizers/0", "shardfleet.io/puppet"));
    proc_stop(shard);
    api_ok(api_delete("%s", parent));
    start_shard(widget_config("", puppet_program()), NULL);
    EVENTUALLY(!exists(parent));
}

Test(parent, that_leaves_the_shard_is_not_finalized)
{
    start_shard(finalizing_config(), ARGV("--shard-label-selector", "shard=one"));
    const char *parent = create_widget(test_namespace(), "parent", jsonf("{'shard': 'one'}"),
                                       jsonf("{'sync': %s}", wanting(config_map("a", "1"))));
    EVENTUALLY(exists(config_map_path("a")));
    api_ok(api_merge_patch(parent, jsonf("{'metadata': {'labels': {'shard': 'two'}}}")));
    const char *later = create_widget(test_namespace(), "later", jsonf("{'shard': 'one'}"), NULL);
    EVENTUALLY(api_field_is(later, "/status/observedGeneration", "1"));
    REQUIRE(!text_contains(file_read(puppet_file("requests")), "\"finalizing\":true"));
    REQUIRE(exists(config_map_path("a")));
    REQUIRE(api_field_is(parent, "/metadata/finalizers/0", "shardfleet.io/puppet"));
}
