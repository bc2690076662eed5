#include "command.h"

E2E_SUITE(explain);

static const char *explain(const char *object)
{
    return EXITS(0, "explain", object, "-n", test_namespace());
}

Test(explain, says_where_an_object_is_why_and_what_it_waits_for)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    widget_ring_hold_lease(ring, "a");
    const char *settled = put_widget(ring, "settled", "a,,a", NULL);
    put_widget(ring, "child", "a,,a", settled);
    put_widget(ring, "leaving", "a,b,-", NULL);
    put_widget(ring, "stranded", "gone,,-", NULL);
    put_widget(ring, "new", ",,", NULL);

    const char *text = explain("widgets/settled");
    expect_text(text, "Shard a (Live, led by ");
    expect_text(text,
                "Why its name hashes there, among the live shared shards\n Waits for nothing");
    cr_expect_not(text_contains(text, "troubleshooting"));
    expect_text(explain("widgets/stranded"),
                "See docs/troubleshooting.md#an-object-is-not-reconciled");
    expect_text(explain("widget/child"), "Owner widgets/settled");
    expect_text(explain("Widget/leaving"), "Waits for a to end its work on it and hand it to b");
    expect_text(explain("widgets.test.shardfleet.io/stranded"),
                textf("Waits for gone to start, or the label %s to be removed", ring->label_key));

    sf_value json = JSON_OF(0, "explain", "widgets/new", "--kubeconfig",
                            kubeconfig_for(NULL, NULL, test_namespace()));
    expect_json(json, "/rings/0/ring", ring->name);
    expect_json(json, "/rings/0/shard", "null");
    expect_json(json, "/rings/0/reason", "unassigned");
    expect_json(json, "/rings/0/target", "a");
}

Test(explain, names_the_finalizers_that_a_deletion_waits_for)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    widget_ring_hold_lease(ring, "a");
    const char *widget = put_widget(ring, "going", "a,,a", NULL);
    api_ok(api_merge_patch(
        widget, jsonf("{'metadata': {'finalizers': ['example.com/x', 'example.com/y']}}")));
    expect_text(explain("widgets/going"), "Waits for nothing");
    api_ok(api_delete("%s", widget));
    expect_text(explain("widgets/going"), "Waits for the finalizers example.com/x, example.com/y");
}

Test(explain, covers_children_dedication_and_cluster_scoped_objects)
{
    const struct widget_ring *ring = widget_ring_create(
        jsonf("{'tenantLabel': 'team', 'shards': [{'name': 'own', 'tenants': ['acme']}],"
              " 'resources': [{'group': 'test.shardfleet.io', 'resource': 'gadgets',"
              " 'owns': [{'resource': 'configmaps'}]}]}"));
    widget_ring_hold_lease(ring, "own");
    const char *name = unique_name("gadget");
    sf_value gadget = api_ok(api_post(
        GADGETS, jsonf("{'apiVersion': 'test.shardfleet.io/v1', 'kind': 'Gadget', 'metadata':"
                       " {'name': '%s', 'labels': {'team': 'acme', '%s': 'own'},"
                       " 'annotations': {'%s': 'own'}}}",
                       name, ring->label_key, ring->assigned_key)));
    api_delete_later(textf(GADGETS "/%s", name));
    const char *configmaps = textf(CONFIGMAPS, test_namespace());
    api_ok(api_post(configmaps, jsonf("{'metadata': {'name': 'loose'}}")));
    api_ok(api_post(configmaps,
                    jsonf("{'metadata': {'name': 'page', 'labels': {'%s': 'own'},"
                          " 'ownerReferences': [{'apiVersion': 'test.shardfleet.io/v1',"
                          " 'kind': 'Gadget', 'name': '%s', 'uid': '%s', 'controller': true}]}}",
                          ring->label_key, name, json_text(gadget, "/metadata/uid"))));

    const char *text = explain(textf("gadgets/%s", name));
    expect_text(text, "Tenant acme");
    expect_text(text, "the shard is dedicated to its tenant");
    text = explain("configmaps/page");
    expect_text(text, "Tenant acme");
    expect_text(text, "it follows its owner");
    expect_text(explain("configmaps/loose"), "it has no controller owner in the ring");
}

Test(explain, says_what_it_cannot_find)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    REFUSES(2, "is not RESOURCE/NAME", "explain", "first");
    REFUSES(2, "too few arguments", "explain");
    REFUSES(1, "no ring covers \"pods\"; the rings cover widgets, configmaps\n", "explain",
            "pods/x", "--ring", ring->name);
    REFUSES(1, "there is no widgets/x in namespace default; check -n", "explain", "widgets/x");

    const char *outside = new_namespace("outside", NULL);
    create_widget(outside, "x", NULL, NULL);
    expect_text(EXITS(0, "explain", "widgets/x", "-n", outside, "--ring", ring->name),
                "namespaceSelector leaves it out");
}
