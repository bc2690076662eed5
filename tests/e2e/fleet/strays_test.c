#include "common.h"

E2E_SUITE(strays);

static const char *create_child_of(const char *widget, const char *name)
{
    return create_owned(textf(CONFIGMAPS, test_namespace()), "ConfigMap", name, widget);
}

Test(strays, that_predate_the_ring_missed_admission_or_had_no_name_are_placed)
{
    const char *elder = create_widget(test_namespace(), "elder", NULL, NULL);
    const char *child = create_child_of(elder, "older-child");
    struct fleet *fleet = fleet_new(NULL);
    fleet_start(fleet, "a", NULL);
    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    EVENTUALLY(api_field_is(elder, "/status/shard", "a"));
    REQUIRE(api_field_is(elder, "/status/children", "2")); /* its first reconcile saw both */
    REQUIRE(marks_are(fleet->ring, elder, "a,,a") && marks_are(fleet->ring, child, "a,,"));

    sf_value unnamed =
        api_ok(api_post(textf(WIDGETS, test_namespace()), marked_widget(fleet->ring, NULL, ",,")));
    REQUIRE(sf_same(marks_in(fleet->ring, unnamed), ",,"));
    EVENTUALLY(fleet_has_settled(fleet, test_namespace(), ARGV("a")) &&
               moves(webhook, "unassigned") == 2);

    proc_stop(webhook.proc);
    const char *missed = create_widget(test_namespace(), "missed", NULL, NULL);
    const char *lost_child = create_child_of(elder, "lost-child");
    REQUIRE(marks_are(fleet->ring, missed, ",,"));
    webhook_replica_start(fleet->ring, NULL);
    EVENTUALLY(api_field_is(missed, "/status/shard", "a") &&
               marks_are(fleet->ring, lost_child, "a,,"));
}

Test(strays, are_placed_by_one_replica_at_its_pace_and_by_the_next_when_it_stops)
{
    enum {
        COUNT = 12,
        PER_SECOND = 4
    };
    struct fleet *fleet = fleet_new(NULL);
    create_widgets(test_namespace(), COUNT, NULL);
    const char *const *flags = ARGV(textf("--max-moves-per-second=%d", PER_SECOND));
    struct webhook_replica first = webhook_replica_start(fleet->ring, flags);
    EVENTUALLY(api_field_is(fleet->ring->path, "/status/strayObjects", textf("%d", COUNT)));
    REQUIRE(api_field_is(fleet->ring->path, "/status/conditions/0/reason", "NoLiveShard"));
    struct webhook_replica second = webhook_replica_start(fleet->ring, flags);

    int64_t began_ms = test_now_ms();
    widget_ring_hold_lease(fleet->ring, "a");
    EVENTUALLY(moves(first, NULL) == COUNT);
    REQUIRE(test_now_ms() - began_ms >= (COUNT - 1) * 1000 / PER_SECOND - 10);
    REQUIRE(moves(second, NULL) == 0);

    proc_stop(first.proc);
    api_ok(api_post(textf(WIDGETS, test_namespace()), marked_widget(fleet->ring, NULL, ",,")));
    EVENTUALLY(moves(second, "unassigned") == 1);
}

Test(strays, are_placed_by_the_standby_while_the_leading_replica_cannot_list)
{
    struct fleet *fleet = fleet_new(NULL);
    create_widgets(test_namespace(), 1, NULL);
    widget_ring_hold_lease(fleet->ring, "a");
    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(proxy, (struct fault){FAULT_ANSWER, "/widgets?", .status = 403});
    struct webhook_replica blind = webhook_replica_start(
        fleet->ring, ARGV(BRIEF_LEASE, "--kubeconfig", fault_proxy_kubeconfig(proxy)));
    EVENTUALLY(proc_logged(blind.proc, "leading the webhook's replicas"));

    struct webhook_replica standby = webhook_replica_start(fleet->ring, ARGV(BRIEF_LEASE));
    EVENTUALLY(moves(standby, "unassigned") == 1);
    EVENTUALLY(ring_condition_is(fleet->ring, "Assigned", "True", "AllAssigned"));
}

Test(strays, are_found_though_every_list_that_selects_them_times_out)
{
    struct fleet *fleet = fleet_new(NULL);
    const char *widget = create_widget(test_namespace(), "w", NULL, NULL);
    widget_ring_hold_lease(fleet->ring, "a");
    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(proxy, (struct fault){FAULT_ANSWER, "/widgets?labelSelector=",
                                             .except = "watch=true", .status = 504});
    webhook_replica_start(fleet->ring, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    EVENTUALLY(marks_are(fleet->ring, widget, "a,,a"));
    REQUIRE(fault_proxy_strikes(proxy) > 0);
}

Test(strays, of_a_resource_that_is_not_installed_do_not_stop_the_others)
{
    struct fleet *fleet =
        fleet_new(jsonf("{'resources':[{'group':'absent.example.com','resource':'things'},"
                        "{'group':'test.shardfleet.io','resource':'widgets'}]}"));
    const char *widget = create_widget(test_namespace(), "w", NULL, NULL);
    widget_ring_hold_lease(fleet->ring, "a");
    webhook_replica_start(fleet->ring, NULL);
    EVENTUALLY(marks_are(fleet->ring, widget, "a,,a"));
    EVENTUALLY(
        api_field_is(fleet->ring->path, "/status/conditions/0/reason", "ResourceUnavailable"));
    REQUIRE(text_contains(api_field(fleet->ring->path, "/status/conditions/0/message"), "things"));
}

static const char *things_crd(const char *group, const char *served)
{
    const char *version = "{'name':'%s','served':%s,'storage':%s,'schema':{'openAPIV3Schema':"
                          "{'type':'object'}}}";
    return jsonf("{'apiVersion':'apiextensions.k8s.io/v1','kind':'CustomResourceDefinition',"
                 "'metadata':{'name':'things.%s'},'spec':{'group':'%s','scope':'Namespaced',"
                 "'names':{'kind':'Thing','plural':'things'},'versions':[%s,%s]}}",
                 group, group,
                 jsonf(version, "v1", sf_same(served, "v1") ? "true" : "false", "true"),
                 jsonf(version, "v2", sf_same(served, "v2") ? "true" : "false", "false"));
}

/* It has no name at admission, so only the rebalancer can place it. */
static const char *create_unnamed(const char *collection, const char *api_version, const char *kind)
{
    const char *json = jsonf("{'apiVersion':'%s','kind':'%s','metadata':{'generateName':'x-'}}",
                             api_version, kind);
    struct reply reply;
    EVENTUALLY((reply = api_post(collection, json)).status == 201);
    return textf("%s/%s", collection, json_text(api_ok(reply), "/metadata/name"));
}

Test(strays, are_still_placed_when_a_resource_changes_its_version_or_is_removed)
{
    const char *group = textf("%s.example.com", unique_name("group"));
    const char *crd =
        textf("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/things.%s", group);
    api_ok(api_apply(crd, things_crd(group, "v1")));
    struct fleet *fleet = fleet_new(
        jsonf("{'resources':[{'group':'%s','resource':'things'},{'group':'test.shardfleet.io',"
              "'resource':'widgets','owns':[{'group':'%s','resource':'things'}]}]}",
              group, group));
    widget_ring_hold_lease(fleet->ring, "a");
    webhook_replica_start(fleet->ring, NULL);
    for (const char *const *version = ARGV("v1", "v2"); *version; version++) {
        api_ok(api_apply(crd, things_crd(group, *version)));
        const char *thing = create_unnamed(
            textf("/apis/%s/%s/namespaces/%s/things", group, *version, test_namespace()),
            textf("%s/%s", group, *version), "Thing");
        EVENTUALLY(marks_are(fleet->ring, thing, "a,,a"));
    }

    api_ok(api_delete("%s", crd));
    EVENTUALLY(
        api_field_is(fleet->ring->path, "/status/conditions/0/reason", "ResourceUnavailable"));
    const char *widget =
        create_unnamed(textf(WIDGETS, test_namespace()), "test.shardfleet.io/v1", "Widget");
    EVENTUALLY(marks_are(fleet->ring, widget, "a,,a"));
}

Test(strays, of_one_resource_are_found_though_another_cannot_be_listed)
{
    struct fleet *fleet = fleet_new(jsonf("{'resources':[{'resource':'configmaps'},"
                                          "{'group':'test.shardfleet.io','resource':'widgets'}]}"));
    const char *widget = create_widget(test_namespace(), "w", NULL, NULL);
    widget_ring_hold_lease(fleet->ring, "a");
    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(proxy, (struct fault){FAULT_ANSWER, "/configmaps?", .status = 403});
    webhook_replica_start(fleet->ring, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    EVENTUALLY(marks_are(fleet->ring, widget, "a,,a"));
}

Test(strays, that_wait_for_their_owner_are_placed_after_it)
{
    struct fleet *fleet = fleet_new(NULL);
    struct fault_proxy *proxy = fault_proxy_start();
    widget_ring_hold_lease(fleet->ring, "a");
    webhook_replica_start(fleet->ring, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    await_placement_on(fleet->ring, "a");

    fault_proxy_inject(proxy, (struct fault){FAULT_HOLD, .match = "PATCH /apis/test"});
    const char *widgets = textf(WIDGETS, test_namespace());
    sf_value unnamed = api_ok(api_post(widgets, marked_widget(fleet->ring, NULL, ",,")));
    const char *owner = textf("%s/%s", widgets, json_text(unnamed, "/metadata/name"));
    const char *follower = create_owned(widgets, "Widget", "follower", owner);
    /* Admission reads the owner once, and the rebalancer again. */
    EVENTUALLY(fault_proxy_requests(proxy, textf("GET %s", owner)) >= 2);
    fault_proxy_heal(proxy);
    EVENTUALLY(marks_are(fleet->ring, follower, "a,,a"));
}
