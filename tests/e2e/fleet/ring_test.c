#include "common.h"

E2E_SUITE(ring);

/* The namespaces of this test alone, by a label on them. */
static const char *club(void)
{
    return jsonf("'namespaceSelector':{'matchLabels':{'club':'%s'}}", test_namespace());
}

static const char *member_namespace(const char *team)
{
    return new_namespace("member", jsonf("{'club':'%s','team':'%s'}", test_namespace(), team));
}

static bool all_are_on(const struct fleet *fleet, const char *namespace, const char *shard)
{
    return fleet_has_settled(fleet, namespace, ARGV(shard));
}

Test(ring, weights_draining_and_shards_per_tenant_take_effect_without_a_restart)
{
    struct settled_fleet run = settle(NULL, ARGV("a", "b"), NULL);
    struct fleet *fleet = run.fleet;
    const char *home = test_namespace();
    edit_ring(fleet, jsonf("{'shards':[{'name':'a','weight':0}]}"));
    EVENTUALLY(all_are_on(fleet, home, "b"));
    REQUIRE(moves(run.webhook, "drain") > 0);

    edit_ring(fleet, jsonf("{'shards':[{'name':'a','weight':3}]}"));
    EVENTUALLY(fleet_has_settled(fleet, home, ARGV("a", "b")));
    REQUIRE(fleet_share(fleet, home, "a") > 0);

    const char *draining = "{'metadata':{'annotations':{'shardfleet.io/draining':%s}}}";
    api_ok(api_merge_patch(fleet->ring->path, jsonf(draining, "\"b\"")));
    EVENTUALLY(all_are_on(fleet, home, "a"));
    EVENTUALLY(api_field_is(fleet->ring->path, "/status/shards/1/draining", "true"));

    api_ok(api_merge_patch(fleet->ring->path, jsonf(draining, "null")));
    edit_ring(fleet, jsonf("{'shards':null,'shardsPerTenant':1}"));
    EVENTUALLY(fleet_has_settled(fleet, home, ARGV("a", "b")));
    REQUIRE(fleet_share(fleet, home, "a") % WIDGET_COUNT == 0);
    require_no_overlap(fleet);
}

Test(ring, a_dedicated_shard_gets_its_tenant_and_nothing_crosses_the_line)
{
    const char *acme = member_namespace("acme");
    const char *other = member_namespace("other");
    struct fleet *fleet =
        fleet_new(jsonf("{%s,'tenantLabel':'team','failoverAfter':'1s'}", club()));
    const char *on_own = jsonf("{'%s':'own'}", fleet->ring->label_key);
    const char *intruder = create_widget(other, "intruder", on_own, NULL);
    struct replica shared = fleet_start(fleet, "shared", NULL);
    struct replica own = fleet_start(fleet, "own", ARGV("--dedicated"));
    EVENTUALLY(proc_logged(own.proc, "refusing an object"));

    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    create_widgets(acme, 6, NULL);
    EVENTUALLY(all_are_on(fleet, acme, "shared") &&
               marks_are(fleet->ring, intruder, "shared,,shared"));
    EVENTUALLY(proc_logged(webhook.proc, "replacing a pin"));
    REQUIRE(journal_count(fleet, own.id) == 0);

    edit_ring(fleet, jsonf("{'shards':[{'name':'own','tenants':['acme']}]}"));
    EVENTUALLY(all_are_on(fleet, acme, "own"));
    api_ok(api_merge_patch(textf(NAMESPACES "/%s", other),
                           jsonf("{'metadata':{'labels':{'team':'acme'}}}")));
    EVENTUALLY(all_are_on(fleet, other, "own"));

    proc_stop(own.proc);
    const char *late = create_widget(acme, "late", NULL, NULL);
    EVENTUALLY(api_field_is(fleet->ring->path, "/status/strayObjects", "8"));
    REQUIRE(fleet_share(fleet, acme, "shared") == 0);
    REQUIRE(journal_count(fleet, textf("%s start widget %s/late", shared.id, acme)) == 0);
    fleet_start(fleet, "own", ARGV("--dedicated"));
    EVENTUALLY(api_field_is(late, "/status/shard", "own"));
}

Test(ring, a_shard_does_not_guess_the_tenant_of_a_namespace_that_it_has_not_seen)
{
    struct fleet *fleet =
        fleet_new(jsonf("{'tenantLabel':'team','shards':[{'name':'own','tenants':['acme']}]}"));
    struct fault_proxy *proxy = fault_proxy_start();
    fault_proxy_inject(proxy, (struct fault){FAULT_HOLD, .match = "GET /api/v1/namespaces?"});
    struct replica shared =
        fleet_lead(fleet, "shared", ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    const char *label = jsonf("{'%s':'shared'}", fleet->ring->label_key);
    create_widget(member_namespace("acme"), "private", label, NULL);
    const char *public = create_widget(member_namespace("other"), "public", label, NULL);
    CONSISTENTLY(1000, journal_count(fleet, shared.id) == 0);

    fault_proxy_heal(proxy);
    EVENTUALLY(api_field_is(public, "/status/shard", "shared") &&
               proc_logged(shared.proc, "tenant=acme"));
    REQUIRE(journal_count(fleet, "/private ") == 0);
}

Test(ring, namespace_selector_limits_first_placement)
{
    const char *inside = member_namespace("x");
    const char *outside = new_namespace("outside", NULL);
    struct fleet *fleet = fleet_new(jsonf("{%s}", club()));
    const char *ignored = create_widget(outside, "ignored", NULL, NULL);
    create_widgets(inside, 3, NULL);
    fleet_start(fleet, "a", NULL);
    webhook_replica_start(fleet->ring, NULL);
    EVENTUALLY(all_are_on(fleet, inside, "a") &&
               api_field_is(fleet->ring->path, "/status/strayObjects", "0"));
    REQUIRE(marks_are(fleet->ring, ignored, ",,"));

    api_ok(api_merge_patch(textf(NAMESPACES "/%s", outside),
                           jsonf("{'metadata':{'labels':{'club':'%s'}}}", test_namespace())));
    EVENTUALLY(all_are_on(fleet, outside, "a"));
}

Test(ring, a_shard_restarted_with_fewer_namespaces_loses_what_it_cannot_see)
{
    const char *kept = member_namespace("x");
    const char *dropped = member_namespace("y");
    struct fleet *fleet = fleet_new(jsonf("{%s,'failoverAfter':'1h'," NESTED_WIDGETS "}", club()));
    struct replica a = fleet_start(fleet, "a", NULL);
    struct webhook_replica webhook = webhook_replica_start(fleet->ring, NULL);
    create_widgets(kept, 3, NULL);
    create_widgets(dropped, 2, NULL);
    create_owned(textf(WIDGETS, dropped), "Widget", "follower", textf(WIDGETS "/w0", dropped));
    EVENTUALLY(all_are_on(fleet, kept, "a") && all_are_on(fleet, dropped, "a"));

    proc_stop(a.proc);
    fleet_start(fleet, "a", ARGV("--namespace", kept));
    EVENTUALLY(api_field_is(fleet->ring->path, "/status/strayObjects", "3"));
    fleet_start(fleet, "b", ARGV("--namespace", dropped));
    EVENTUALLY(all_are_on(fleet, dropped, "b") && moves(webhook, "namespace") == 3);
    EVENTUALLY(api_field_is(fleet->ring->path, "/status/strayObjects", "0"));
    REQUIRE(all_are_on(fleet, kept, "a"));
}

Test(ring, cluster_scoped_objects_carry_their_own_tenant_and_move)
{
    struct fleet *fleet = fleet_new(jsonf(
        "{'resources':[{'group':'test.shardfleet.io','resource':'gadgets'}],'tenantLabel':'team',"
        "'failoverAfter':'1s','shards':[{'name':'own','tenants':['acme']}]}"));
    fleet->controllers = "gadget:gadgets";
    const char *paths[2];
    for (int i = 0; i < 2; i++) {
        const char *name = unique_name("gadget");
        api_ok(api_post(GADGETS, jsonf("{'apiVersion':'test.shardfleet.io/v1','kind':'Gadget',"
                                       "'metadata':{'name':'%s','labels':{'team':'%s'}}}",
                                       name, i ? "acme" : "other")));
        paths[i] = textf(GADGETS "/%s", name);
        api_delete_later(paths[i]);
    }
    struct replica a = fleet_start(fleet, "a", NULL);
    fleet_start(fleet, "own", NULL);
    webhook_replica_start(fleet->ring, NULL);
    EVENTUALLY(api_field_is(paths[0], "/status/shard", "a") &&
               api_field_is(paths[1], "/status/shard", "own"));

    const char *follower = create_owned(GADGETS, "Gadget", unique_name("tenantless"), paths[1]);
    api_delete_later(follower);
    EVENTUALLY(api_field_is(follower, "/status/shard", "own"));

    api_ok(api_merge_patch(paths[0], jsonf("{'metadata':{'labels':{'team':'acme'}}}")));
    EVENTUALLY(api_field_is(paths[0], "/status/shard", "own"));
    api_ok(api_merge_patch(paths[0], jsonf("{'metadata':{'labels':{'team':'other'}}}")));
    EVENTUALLY(api_field_is(paths[0], "/status/shard", "a"));

    /* The tenant changes back while the handoff waits for a reconcile. */
    int starts = journal_count(fleet, textf("%s start", a.id));
    api_ok(api_merge_patch(paths[0], jsonf("{'spec':{'sleepMs':2000}}")));
    EVENTUALLY(journal_count(fleet, textf("%s start", a.id)) > starts);
    api_ok(api_merge_patch(paths[0], jsonf("{'metadata':{'labels':{'team':'acme'}}}")));
    EVENTUALLY(!marks_are(fleet->ring, paths[0], "a,,a"));
    api_ok(
        api_merge_patch(paths[0], jsonf("{'metadata':{'labels':{'team':'other'}},'spec':null}")));
    EVENTUALLY(marks_are(fleet->ring, paths[0], "a,,a"));

    proc_stop(a.proc);
    fleet_start(fleet, "b", NULL);
    EVENTUALLY(api_field_is(paths[0], "/status/shard", "b"));
    edit_ring(fleet, jsonf("{'shards':[{'name':'own','weight':0}]}"));
    EVENTUALLY(api_field_is(paths[1], "/status/shard", "b"));
}

Test(ring, that_cannot_be_joined_is_one_line_that_says_why)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    const struct widget_ring *foreign = widget_ring_create(jsonf("{'protocol':'ControllerRing'}"));
    const char *const cases[][3] = {
        {ring->name, "other=a", textf("must be %s=<shard>", ring->label_key)},
        {ring->name, textf("%s=Big_One", ring->label_key), "cannot name a Lease"},
        {foreign->name, textf("%s=a", foreign->label_key), "protocol Native"},
        {"no-such-ring", "key=a", "no ShardRing named no-such-ring"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct run_result result = RUN(binary_path("tests/probe"), "--log-level=warn", "--ring",
                                       cases[i][0], "--shard-label-selector", cases[i][1]);
        cr_assert(result.status != 0 && text_count(result.err, "\n") == 1 &&
                      text_contains(result.err, cases[i][2]),
                  "%s", result.err);
    }
}

Test(ring, that_is_refused_gets_no_work_done_until_it_is_accepted)
{
    const char *spec = jsonf("{'labelKey':'%s'}", unique_name("key"));
    const struct widget_ring *older = widget_ring_create(spec);
    test_sleep_ms(1000); /* creation times are in whole seconds */
    struct fleet *fleet = fleet_new(spec);
    webhook_replica_start(fleet->ring, NULL);
    EVENTUALLY(api_field_is(fleet->ring->path, "/status/conditions/0/reason", "Conflict"));

    const char *widget = create_pinned(fleet, "w", "a", NULL);
    struct replica a = fleet_lead(fleet, "a", NULL);
    CONSISTENTLY(1000, journal_count(fleet, a.id) == 0);
    REQUIRE(proc_logged(a.proc, "the ring is refused"));
    api_ok(api_delete("%s", older->path));
    EVENTUALLY(api_field_is(widget, "/status/shard", "a"));
}

Test(ring, that_makes_a_reconciled_resource_a_mere_child_stops_the_shard)
{
    struct fleet *fleet = fleet_new(NULL);
    struct replica a = fleet_lead(fleet, "a", NULL);
    edit_ring(fleet, jsonf("{'resources':[{'group':'test.shardfleet.io','resource':'gadgets',"
                           "'owns':[{'group':'test.shardfleet.io','resource':'widgets'}]}]}"));
    REQUIRE(proc_wait(a.proc) != 0);
    REQUIRE(proc_logged(a.proc, "widgets has a controller and is also a child"));
}
