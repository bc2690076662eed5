#include "fixture.h"
#include "support/fault_proxy.h"

#include <string.h>

E2E_SUITE(writing);

#define SHARD "/metadata/labels/shard"

static const char *config_maps(void)
{
    return textf(CONFIGMAPS, test_namespace());
}

static const char *config_map(const char *name)
{
    return textf("%s/%s", config_maps(), name);
}

static const char *widget_on(const char *shard)
{
    return create_widget(test_namespace(), shard, jsonf("{'shard': '%s'}", shard), NULL);
}

static const char *child_of(const char *widget, const char *name, const char *labels)
{
    return jsonf("{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': '%s', 'labels': "
                 "%s, 'ownerReferences': [{'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Widget',"
                 " 'name': '%s', 'uid': '%s', 'controller': true}]}, 'data': {'k': 'v'}}",
                 name, labels, api_field(widget, "/metadata/name"),
                 api_field(widget, "/metadata/uid"));
}

static const char *new_widget(const char *name)
{
    return jsonf("{'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Widget', 'metadata': {'name': "
                 "'%s'}}",
                 name);
}

Test(writing, a_child_in_json_gets_the_shards_label_and_keeps_it)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    const char *owner = widget_on("a");
    api_ok(proxy_post(proxy, config_maps(), child_of(owner, "bare", "null")));
    REQUIRE(api_field_is(config_map("bare"), SHARD, "a"));
    api_ok(proxy_post(proxy, config_maps(),
                      child_of(owner, "copied", jsonf("{'shard': 'b', 'app': 'shop'}"))));
    REQUIRE(api_field_is(config_map("copied"), "/metadata/labels",
                         jsonf("{'app':'shop','shard':'a'}")));
    api_ok(proxy_send(
        proxy, (struct http_call){config_map("bare"), "PUT", child_of(owner, "bare", "{}")}));
    REQUIRE(api_field_is(config_map("bare"), SHARD, "a"));
}

Test(writing, a_child_in_protobuf_gets_the_shards_label)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    /* Its length then takes a third byte. */
    char *large = memset(test_alloc(20001), 'x', 20000);
    struct run_result made =
        RUN("kubectl", "--kubeconfig", proxy->kubeconfig, "--cache-dir", temp_dir(), "-v8", "-n",
            test_namespace(), "create", "configmap", "made", textf("--from-literal=k=%s", large));
    cr_assert_eq(made.status, 0, "%s", made.err);
    REQUIRE(api_field_is(config_map("made"), SHARD, "a"));
    REQUIRE(api_field_is(config_map("made"), "/data/k", large));

    static const char body[] = "k8s\0\x0a\x0f\x0a\x02v1\x12\x09"
                               "ConfigMap\x12\x14\x0a\x12\x0a\x04wire\x5a\x0a\x0a\x05shard\x12\x01"
                               "b";
    struct wire *wire = wire_open(
        proxy, "POST", config_maps(),
        textf("Content-Type: application/vnd.kubernetes.protobuf\r\nContent-Length: %zu\r\n",
              sizeof body - 1));
    wire_send(wire, body, sizeof body - 1);
    EVENTUALLY(text_contains(wire_read(wire), "HTTP/1.1 "));
    cr_assert(text_contains(wire->heard, "HTTP/1.1 201"), "%s", wire->heard);
    REQUIRE(api_field_is(config_map("wire"), SHARD, "a"));
}

Test(writing, a_child_made_by_apply_gets_the_label_and_keeps_it)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    const char *yaml = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: applied\n"
                       "data:\n  k: \"%s\"\n";
    api_ok(proxy_apply(proxy, config_map("applied"), textf(yaml, "yes/\\U0001F600")));
    REQUIRE(api_field_is(config_map("applied"), SHARD, "a"));
    REQUIRE(api_field_is(config_map("applied"), "/data/k", "yes/\xf0\x9f\x98\x80"));
    api_ok(proxy_apply(proxy, config_map("applied"), textf(yaml, "again")));
    REQUIRE(api_field_is(config_map("applied"), SHARD, "a"));
}

#define MERGE "application/merge-patch+json"
#define STRATEGIC "application/strategic-merge-patch+json"
#define OPERATIONS "application/json-patch+json"

static struct reply patch_as(const struct fixture *proxy, const char *path, const char *type,
                             const char *patch)
{
    return proxy_send(proxy,
                      (struct http_call){path, "PATCH", text_replace(patch, "'", "\""), type});
}

Test(writing, no_patch_takes_the_label_from_a_child)
{
    static const struct {
        const char *type, *patch, *others;
    } cases[] = {
        {MERGE, "{'metadata': {'labels': {'x.io/shard': null, 'new': 'n'}}}",
         "'new':'n','old':'o',"},
        {MERGE, "{'metadata': {'labels': {'x.io/shard': 'b'}}}", "'old':'o',"},
        {MERGE, "{'metadata': {'labels': null}}", ""},
        {STRATEGIC, "{'metadata': {'labels': {'$patch': 'replace', 'new': 'n'}}}", "'new':'n',"},
        {OPERATIONS, "[{'op': 'remove', 'path': '/metadata/labels/x.io~1shard'}]", "'old':'o',"},
        {OPERATIONS, "[{'op': 'remove', 'path': '/metadata/labels'}]", ""},
        {OPERATIONS, "[{'op': 'add', 'path': '/metadata/labels', 'value': {'new': 'n'}}]",
         "'new':'n',"},
        {OPERATIONS,
         "[{'op': 'move', 'from': '/metadata/labels', 'path': '/metadata/annotations'}]", ""},
        {OPERATIONS, "[]", "'old':'o',"},
    };
    for (int has_no_ring = 0; has_no_ring < 2; has_no_ring++) {
        struct fixture *proxy =
            proxy_start((struct setup){.selector = "x.io/shard=a", .has_no_ring = has_no_ring});
        proxy->cache_has_everything = true;
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
            const char *name = unique_name("child");
            api_ok(proxy_post(proxy, config_maps(),
                              jsonf("{'metadata': {'name': '%s', 'labels': {'old': 'o'}}}", name)));
            const char *patch = cases[i].patch;
            sf_value after = api_ok(patch_as(proxy, config_map(name), cases[i].type, patch));
            cr_assert_str_eq(
                json_text(after, "/metadata/labels"),
                jsonf("{%s'x.io/shard':'a'}", text_replace(cases[i].others, "'", "\"")), "%s",
                patch);
        }
    }
}

static const char *references_to(const char *widget)
{
    const char *child = child_of(widget, "any", "{}");
    return json_text(sf_parse(child, strlen(child)), "/metadata/ownerReferences");
}

Test(writing, a_patch_that_adopts_an_object_labels_it_for_the_owners_shard_alone)
{
    static const char *const forms[][2] = {
        {MERGE, "{'metadata': {'ownerReferences': OWNERS}}"},
        {STRATEGIC, "{'metadata': {'ownerReferences': OWNERS}}"},
        {OPERATIONS, "[{'op': 'add', 'path': '/metadata/ownerReferences', 'value': OWNERS}]"},
    };
    struct fixture *proxy = proxy_start((struct setup){0});
    const char *ours = references_to(widget_on("a"));
    const char *theirs = references_to(widget_on("b"));
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        const char *name = unique_name("orphan"), *path = config_map(name), *type = forms[i][0];
        api_ok(api_post(config_maps(), jsonf("{'metadata': {'name': '%s'}}", name)));
        api_ok(patch_as(proxy, path, type, text_replace(forms[i][1], "OWNERS", "[]")));
        REQUIRE_STATUS(patch_as(proxy, path, type, text_replace(forms[i][1], "OWNERS", theirs)),
                       403, "its owner widgets \"b\"");
        REQUIRE(api_field_is(path, SHARD, ""));
        api_ok(patch_as(proxy, path, type, text_replace(forms[i][1], "OWNERS", ours)));
        REQUIRE(api_field_is(path, SHARD, "a"));
    }
    REQUIRE_STATUS(patch_as(proxy, config_map("x"), OPERATIONS, "{}"), 400, "must be an array");
}

Test(writing, a_users_own_object_of_a_childs_kind_is_written_and_not_claimed)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    api_ok(api_post(config_maps(), jsonf("{'metadata': {'name': 'shared'}}")));
    api_ok(proxy_apply(proxy, config_map("shared"),
                       "{apiVersion: v1, kind: ConfigMap, data: {k: v}}"));
    REQUIRE(api_field_is(config_map("shared"), "/data/k", "v"));
    REQUIRE(api_field_is(config_map("shared"), SHARD, ""));
}

Test(writing, a_new_main_object_is_the_rings_to_place_if_there_is_one)
{
    const char *widgets = textf(WIDGETS, test_namespace());
    struct fixture *in_ring = proxy_start((struct setup){0});
    REQUIRE(json_is(api_ok(proxy_post(in_ring, widgets, new_widget("first"))), SHARD, ""));
    struct fixture *alone = proxy_start((struct setup){.has_no_ring = true});
    REQUIRE(json_is(api_ok(proxy_post(alone, widgets, new_widget("second"))), SHARD, "a"));
}

Test(writing, under_a_selector_of_several_values_a_child_follows_its_owner)
{
    struct fixture *proxy =
        proxy_start((struct setup){.selector = "shard in (a,b)", .has_no_ring = true});
    proxy->cache_has_everything = true;
    api_ok(proxy_post(proxy, config_maps(), child_of(widget_on("b"), "owned", "{}")));
    REQUIRE(api_field_is(config_map("owned"), SHARD, "b"));
    api_ok(proxy_post(proxy, config_maps(), jsonf("{'metadata': {'name': 'unowned'}}")));
    REQUIRE(api_field_is(config_map("unowned"), SHARD, "a"));
}

Test(writing, to_another_shards_object_is_refused_in_every_form)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    const char *theirs = widget_on("b");
    const char *version = api_field(theirs, "/metadata/resourceVersion");
    const char *why = "widgets \"b\" is not this shard's";
    REQUIRE_STATUS(proxy_patch(proxy, theirs, jsonf("{'spec': {'size': 1}}")), 403, why);
    REQUIRE_STATUS(proxy_patch(proxy, textf("%s/status", theirs), jsonf("{'status': {'x': 1}}")),
                   403, why);
    REQUIRE_STATUS(proxy_apply(proxy, theirs, new_widget("b")), 403, why);
    REQUIRE_STATUS(proxy_send(proxy, (struct http_call){theirs, "DELETE"}), 403, why);
    const char *stolen =
        text_replace(api_get("%s", theirs).body, "\"shard\":\"b\"", "\"shard\":\"a\"");
    REQUIRE_STATUS(proxy_send(proxy, (struct http_call){theirs, "PUT", stolen}), 403, why);
    REQUIRE_STATUS(proxy_post(proxy, config_maps(), child_of(theirs, "surplus", "{}")), 403,
                   "its owner widgets \"b\"");
    REQUIRE(api_field_is(theirs, "/metadata/resourceVersion", version));

    const char *unplaced = create_widget(test_namespace(), "unplaced", NULL, NULL);
    REQUIRE_STATUS(proxy_patch(proxy, unplaced, "{}"), 403, "not this shard's");
    api_ok(proxy_patch(proxy, widget_on("a"), jsonf("{'spec': {'size': 1}}")));
}

Test(writing, across_shards_can_be_allowed_but_takes_no_object_and_sets_no_status)
{
    struct fixture *proxy =
        proxy_start((struct setup){.has_no_ring = true, .allows_cross_shard_writes = true});
    const char *theirs = widget_on("b");
    api_ok(proxy_apply(proxy, theirs,
                       "{apiVersion: test.shardfleet.io/v1, kind: Widget, spec: {size: 3}}"));
    REQUIRE(api_field_is(theirs, "/spec/size", "3") && api_field_is(theirs, SHARD, "b"));
    REQUIRE_STATUS(proxy_patch(proxy, textf("%s/status", theirs), jsonf("{'status': {'x': 1}}")),
                   403, "not this shard's");
    api_ok(api_post(config_maps(), child_of(theirs, "child", jsonf("{'shard': 'b'}"))));
    REQUIRE_STATUS(proxy_patch(proxy, config_map("child"), "{}"), 403, "not this shard's");
    api_ok(proxy_send(proxy, (struct http_call){theirs, "DELETE"}));
}

Test(writing, to_a_cached_object_costs_no_other_request)
{
    struct fault_proxy *network = fault_proxy_start();
    struct fixture *proxy = proxy_start((struct setup){fault_proxy_kubeconfig(network)});
    const char *ours = widget_on("a");
    proxy->cache_has_everything = true;
    api_ok(proxy_patch(proxy, ours, "{}"));
    api_ok(proxy_post(proxy, config_maps(), child_of(ours, "child", "{}")));
    cr_assert_eq(fault_proxy_requests(network, textf("GET %s", ours)), 0);

    proxy->cache_has_everything = false;
    fault_proxy_inject(network, (struct fault){FAULT_ANSWER, .match = "GET ", .status = 500});
    REQUIRE_STATUS(proxy_patch(proxy, ours, "{}"), 503, "cannot tell which shard");
    cr_assert_eq(fault_proxy_requests(network, "PATCH "), 1);
}

Test(writing, what_cannot_be_stamped_is_refused)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    REQUIRE_STATUS(
        proxy_send(proxy, (struct http_call){config_maps(), "POST", "\xa0", "application/cbor"}),
        415, "application/cbor");
    REQUIRE_STATUS(proxy_send(proxy, (struct http_call){config_map("x"), "PATCH", "\xa0",
                                                        "application/apply-patch+cbor"}),
                   415, "cbor");
    REQUIRE_STATUS(proxy_send(proxy, (struct http_call){config_maps(), "POST", "{}",
                                                        "application/vnd.kubernetes.protobuf"}),
                   400, "protobuf");
    REQUIRE_STATUS(proxy_post(proxy, config_maps(),
                              jsonf("{'metadata': {'name': 'x', 'labels': {'shard': 'a', 'shard': "
                                    "'b'}}}")),
                   400, "twice");
    cr_assert_eq(api_count("%s", config_maps()), 0);
}

Test(writing, ends_with_the_term_while_reads_and_reviews_go_on)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    proxy->refuses_writes = true;
    const char *secrets = textf(SECRETS, test_namespace());
    struct reply refused = proxy_post(proxy, secrets, jsonf("{'metadata': {'name': 'late'}}"));
    REQUIRE_STATUS(refused, 429, "may not write");
    REQUIRE(text_contains(refused.headers, "Retry-After: 1"));
    REQUIRE_STATUS(proxy_patch(proxy, widget_on("a"), "{}"), 429, "may not write");
    cr_assert_eq(sf_count(sf_at(api_ok(proxy_get(proxy, secrets)), "/items")), 0);
    api_ok(proxy_post(proxy, "/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}"));
}

static struct wire *send_patch(const struct fixture *proxy, const char *path)
{
    const char *patch = jsonf("{'spec': {'size': 7}}");
    struct wire *wire =
        wire_open(proxy, "PATCH", path,
                  textf("Content-Type: application/merge-patch+json\r\nContent-Length: %zu\r\n",
                        strlen(patch)));
    wire_send(wire, patch, strlen(patch));
    return wire;
}

Test(writing, that_waited_until_after_the_term_is_not_sent)
{
    struct fault_proxy *network = fault_proxy_start();
    struct fixture *proxy = proxy_start((struct setup){fault_proxy_kubeconfig(network)});
    fault_proxy_inject(network, (struct fault){FAULT_HOLD, .match = "GET "});
    struct wire *wire = send_patch(proxy, widget_on("a"));
    EVENTUALLY(proxy->questions == 1);
    proxy->refuses_writes = true;
    fault_proxy_heal(network);
    EVENTUALLY(text_contains(wire_read(wire), "HTTP/1.1 429"));
    cr_assert_eq(fault_proxy_requests(network, "PATCH "), 0);
    cr_assert_eq(proxy_writes(proxy).last_doubt_ms, 0);
}

Test(writing, is_followed_to_its_end_after_the_command_has_gone)
{
    struct fault_proxy *network = fault_proxy_start();
    struct fixture *proxy = proxy_start((struct setup){fault_proxy_kubeconfig(network)});
    proxy->cache_has_everything = true;
    const char *ours = widget_on("a");
    fault_proxy_inject(network, (struct fault){FAULT_HOLD, .match = "PATCH "});
    struct wire *wire = send_patch(proxy, ours);
    EVENTUALLY(proxy->questions == 2);
    wire_close(wire);
    proxy_close(proxy);
    CONSISTENTLY(200, proxy_writes(proxy).in_flight == 1 && !proxy->settlements);
    fault_proxy_heal(network);
    EVENTUALLY(proxy->settlements == 1);
    REQUIRE(api_field_is(ours, "/spec/size", "7"));
    struct sf_proxy_writes writes = proxy_writes(proxy);
    REQUIRE(!writes.in_flight && writes.last_ended_ms && !writes.last_doubt_ms);
}

Test(writing, whose_reply_is_lost_is_in_doubt_and_is_not_repeated)
{
    struct fault_proxy *network = fault_proxy_start();
    struct fixture *proxy = proxy_start((struct setup){fault_proxy_kubeconfig(network)});
    api_ok(proxy_get(proxy, "/version"));
    fault_proxy_inject(network, (struct fault){FAULT_LOSE_REPLY, .match = "POST "});
    struct reply lost =
        proxy_post(proxy, config_maps(), jsonf("{'metadata': {'generateName': 'x'}}"));
    REQUIRE_STATUS(lost, 504, "no answer");
    REQUIRE(!text_contains(lost.headers, "Retry-After"));
    REQUIRE(proxy_writes(proxy).last_doubt_ms);
    cr_assert_eq(fault_proxy_requests(network, "POST "), 1);
}

Test(writing, the_commands_lease_is_the_shards_own_in_path_and_body)
{
    struct fixture *proxy = proxy_start((struct setup){0});
    const char *leases = textf(LEASES, test_namespace());
    const char *named = textf("%s/leader", leases), *renamed = textf("%s/leader-a", leases);
    const char *lease =
        "{'apiVersion': 'coordination.k8s.io/v1', 'kind': 'Lease', 'metadata': "
        "{'name': '%s', 'resourceVersion': '%s'}, 'spec': {'holderIdentity': '%s'}}";
    api_ok(api_post(leases, jsonf(lease, "leader", "", "unsharded")));
    REQUIRE_STATUS(proxy_get(proxy, named), 404, "not found");

    sf_value made = api_ok(proxy_post(proxy, leases, jsonf(lease, "leader", "", "created")));
    REQUIRE(api_field_is(renamed, "/spec/holderIdentity", "created"));
    const char *update =
        jsonf(lease, "leader", json_text(made, "/metadata/resourceVersion"), "put");
    api_ok(proxy_send(proxy, (struct http_call){named, "PUT", update}));
    REQUIRE(json_is(api_ok(proxy_get(proxy, named)), "/spec/holderIdentity", "put"));
    api_ok(proxy_patch(proxy, named, jsonf("{'spec': {'holderIdentity': 'patched'}}")));
    struct reply followed =
        proxy_get(proxy, textf("%s?fieldSelector=metadata.name%%3Dleader", leases));
    REQUIRE(json_is(api_ok(followed), "/items/0/spec/holderIdentity", "patched"));
    cr_assert_eq(proxy_writes(proxy).last_ended_ms, 0);

    api_ok(proxy_post(proxy, leases, jsonf(lease, "other", "", "anybody")));
    REQUIRE(api_field_is(textf("%s/other", leases), "/spec/holderIdentity", "anybody"));
    REQUIRE(api_field_is(named, "/spec/holderIdentity", "unsharded"));
}
