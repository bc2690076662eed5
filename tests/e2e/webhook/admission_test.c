/* Admission as the real API server applies it. The shards here are only Leases, so a handoff that
 * begins stays under way, and "a" is the one shard with any weight. */
#include "base/alloc.h"
#include "base/text.h"
#include "shardfleet/doc.h"
#include "support/e2e.h"
#include "support/webhook.h"

E2E_SUITE(admission);

#define AS_THE_FLEET "?fieldManager=shardfleet-move"
#define DENIED "denied"
#define ONLY_A "'shards':[{'name':'b','weight':0},{'name':'acme-0','tenants':['acme']}]"

static const struct widget_ring *ring;
static struct webhook_replica webhook;
static const char *widgets;

static void start_ring(const char *spec_json)
{
    ring = widget_ring_create(spec_json);
    widgets = textf(WIDGETS, test_namespace());
    widget_ring_hold_lease(ring, "a");
    widget_ring_hold_lease(ring, "b");
    widget_ring_hold_lease(ring, "acme-0");
    webhook = webhook_replica_start(ring, NULL);
    await_placement_on(ring, "a");
}

static const char *existing_widget(const char *marks)
{
    const char *name = unique_name("w");
    api_ok(api_post(textf("%s" AS_THE_FLEET, widgets), marked_widget(ring, name, marks)));
    return textf("%s/%s", widgets, name);
}

static const char *outcome(struct reply reply)
{
    if (reply.status == 403 && text_contains(reply.body, "webhook is unreachable, because"))
        return DENIED;
    return marks_in(ring, api_ok(reply));
}

static void stop_webhook(void)
{
    const char *path = textf("%s?dryRun=All", existing_widget("a,,a"));
    EVENTUALLY(api_get("%s", registration_path(ring, "validatingadmissionpolicybindings")).status ==
               200);
    proc_stop(webhook.proc);
    EVENTUALLY(api_merge_patch(path, marks_patch(ring, ",,")).status == 403);
}

static const struct row {
    const char *before; /* NULL: a create */
    const char *asked;
    const char *webhook_up;
    const char *webhook_down;
    const char *warning;
} table[] = {
    {NULL, ",,", "a,,a", ",,"},
    {NULL, "b,,b", "a,,a", "b,,b"},
    {NULL, "b,a,b", "a,,a", "b,a,b"},
    {NULL, "b,,", "b,,-", "b,,"},
    {NULL, "acme-0,,", "a,,a", "acme-0,,", "the pin to shard acme-0 was not kept"},
    {"a,,a", ",,", "a,,a", DENIED},
    {"a,,a", "b,,b", "a,,a", DENIED},
    {"b,,-", ",,-", "b,,b", DENIED},
    {"a,,a", "b,,a", "a,b,-", DENIED},
    {"a,,a", "a,,-", "a,,-", "a,,-"},
    {"a,,a", "acme-0,,a", "a,,a", DENIED, "the pin to shard acme-0 was not kept"},
    {"b,a,a", ",,", "b,a,a", DENIED, "is being handed from shard b to a"},
    {"b,a,a", "a,,a", "b,a,a", DENIED, "is being handed"},
    {"b,a,a", ",a,a", "b,a,a", DENIED, "is being handed"},
    {"b,a,a", "b,,a", "b,a,a", DENIED, "is being handed"},
    {"b,a,a", "b,c,a", "b,a,a", DENIED, "is being handed"},
};

static struct reply try_row(const struct row *row, const char *query)
{
    if (!row->before)
        return api_post(textf("%s%s", widgets, query),
                        marked_widget(ring, unique_name("w"), row->asked));
    return api_merge_patch(textf("%s%s", existing_widget(row->before), query),
                           marks_patch(ring, row->asked));
}

Test(admission, every_row_holds_with_the_webhook_up_and_in_a_dry_run)
{
    start_ring(jsonf("{" ONLY_A "}"));
    for (size_t i = 0; i < 2 * SF_COUNT_OF(table); i++) {
        const struct row *row = &table[i / 2];
        struct reply reply = try_row(row, i % 2 ? "?dryRun=All" : "");
        cr_expect(sf_same(outcome(reply), row->webhook_up), "row %zu: %s", i / 2, outcome(reply));
        cr_expect(row->warning ? text_contains(reply.headers, row->warning)
                               : !text_contains(reply.headers, "299 -"),
                  "row %zu: %s", i / 2, reply.headers);
    }

    sf_value nameless = api_ok(api_post(widgets, marked_widget(ring, NULL, ",,")));
    cr_assert_str_eq(marks_in(ring, nameless), ",,");
    const char *path = textf("%s/%s", widgets, json_text(nameless, "/metadata/name"));
    EVENTUALLY(marks_are(ring, path, "a,,a"));
}

Test(admission, every_row_is_safe_with_the_webhook_down)
{
    start_ring(jsonf("{" ONLY_A "}"));
    stop_webhook();
    for (size_t i = 0; i < SF_COUNT_OF(table); i++) {
        const char *stored = outcome(try_row(&table[i], ""));
        cr_expect(sf_same(stored, table[i].webhook_down), "row %zu: %s", i, stored);
    }

    const char *moving = existing_widget("b,a,a");
    api_ok(api_merge_patch(moving, jsonf("{'metadata':{'labels':{'app':'x'}},'spec':{'n':1}}")));
    api_ok(api_merge_patch(textf("%s" AS_THE_FLEET, moving), marks_patch(ring, "a,,a")));
    const char *missed = create_widget(test_namespace(), "missed", NULL, NULL);
    sf_value nameless = api_ok(api_post(widgets, marked_widget(ring, NULL, ",,")));

    webhook_replica_start(ring, NULL);
    EVENTUALLY(marks_are(ring, missed, "a,,a"));
    EVENTUALLY(
        marks_are(ring, textf("%s/%s", widgets, json_text(nameless, "/metadata/name")), "a,,a"));
}

static double reviews(void)
{
    return metric_value(webhook.metrics_port,
                        textf("controller_runtime_webhook_requests_total{webhook=\"/mutate/%s\","
                              "code=\"200\"}",
                              ring->name));
}

Test(admission, is_not_called_for_ordinary_updates_or_moves)
{
    start_ring(jsonf("{" ONLY_A "}"));
    double before = reviews();
    const char *widget = create_widget(test_namespace(), "w", NULL, NULL);
    cr_assert_eq(reviews(), before + 1);
    api_ok(api_merge_patch(widget, jsonf("{'metadata':{'labels':{'app':'x'}},'spec':{'n':1}}")));
    api_ok(api_merge_patch(textf("%s/status", widget), jsonf("{'status':{'n':1}}")));
    api_ok(api_merge_patch(textf("%s" AS_THE_FLEET, widget), marks_patch(ring, "b,,-")));
    cr_assert_eq(reviews(), before + 1);
    cr_assert_eq(
        metric_value(webhook.metrics_port, "controller_runtime_webhook_latency_seconds_count"),
        before + 1);
    cr_assert_eq(
        metric_value(webhook.metrics_port, "controller_runtime_webhook_requests_in_flight"), 0);
}

static void apply_on_the_server(const char *name, const char *marks)
{
    api_ok(api_apply(textf("%s/%s", widgets, name), marked_widget(ring, name, marks)));
}

static void apply_on_the_client(const char *name, const char *marks)
{
    apply_yaml("%s", marked_widget(ring, name, marks));
}

/* But for the times in managedFields, and the version that follows them. Kubernetes 1.30 stores
 * new times though nothing else differs, which later versions do not. */
static const char *stored_widget(const char *name)
{
    sf_value widget = api_ok(api_get("%s/%s", widgets, name));
    sf_doc *doc = sf_doc_from(widget);
    sf_set_null(doc, "/metadata/resourceVersion");
    for (size_t i = 0; i < sf_count(sf_at(widget, "/metadata/managedFields")); i++)
        sf_set_null(doc, textf("/metadata/managedFields/%zu/time", i));
    sf_value value = sf_doc_value(doc);
    const char *text = textf("%.*s", (int)value.size, value.json);
    sf_doc_free(doc);
    return text;
}

/* The first apply after a change may take back the ownership of a field. */
static void expect_rest(void (*apply)(const char *, const char *), const char *name,
                        const char *marks, const char *stored)
{
    apply(name, marks);
    apply(name, marks);
    const char *before = stored_widget(name);
    apply(name, marks);
    cr_expect_str_eq(stored_widget(name), before, "%s keeps changing", name);
    cr_expect(marks_are(ring, textf("%s/%s", widgets, name), stored), "%s is not %s", name, stored);
}

static void check_no_fight(void (*apply)(const char *, const char *))
{
    start_ring(jsonf("{" ONLY_A "}"));
    expect_rest(apply, "plain", ",,", "a,,a");
    expect_rest(apply, "exported", "b,,b", "a,,a");
    expect_rest(apply, "trespasser", "acme-0,,", "a,,a");
    expect_rest(apply, "pinned", "b,,", "b,,-");
    expect_rest(apply, "pinned", "a,,", "b,a,-");
    api_ok(api_merge_patch(textf("%s/pinned" AS_THE_FLEET, widgets), marks_patch(ring, "a,,-")));
    expect_rest(apply, "pinned", "a,,", "a,,-");
}

Test(admission, server_side_apply_causes_no_fight)
{
    check_no_fight(apply_on_the_server);
}

Test(admission, kubectl_apply_causes_no_fight)
{
    check_no_fight(apply_on_the_client);
}

Test(admission, an_owned_object_follows_its_owner)
{
    start_ring(jsonf("{" ONLY_A "}"));
    sf_value owner = api_ok(api_post(widgets, marked_widget(ring, "owner", "b,,")));
    const char *child = jsonf("{'apiVersion':'test.shardfleet.io/v1','kind':'Widget','metadata':{"
                              "'generateName':'child-','ownerReferences':[{'controller':true,"
                              "'apiVersion':'test.shardfleet.io/v1','kind':'Widget',"
                              "'name':'owner','uid':'%s'}]}}",
                              json_text(owner, "/metadata/uid"));
    cr_assert_str_eq(outcome(api_post(widgets, child)), "b,,b");
    api_ok(api_delete("%s/owner", widgets));
    cr_assert_str_eq(outcome(api_post(widgets, child)), ",,");
}

Test(admission, a_child_keeps_its_shard_until_it_loses_its_owner)
{
    start_ring(jsonf("{" ONLY_A "}"));
    const char *owner = existing_widget("a,b,a");
    const char *child = textf(CONFIGMAPS "/child", test_namespace());
    api_ok(api_post(textf(CONFIGMAPS, test_namespace()),
                    jsonf("{'metadata':{'name':'child','labels':{'%s':'a'},'ownerReferences':[{"
                          "'controller':true,'apiVersion':'test.shardfleet.io/v1','kind':'Widget',"
                          "'name':'%s','uid':'%s'}]}}",
                          ring->label_key, api_field(owner, "/metadata/name"),
                          api_field(owner, "/metadata/uid"))));
    cr_assert_str_eq(outcome(api_merge_patch(child, jsonf("{'metadata':{'labels':null}}"))), "a,,");
    const char *release = jsonf("{'metadata':{'labels':null,'ownerReferences':null}}");
    cr_assert_str_eq(outcome(api_merge_patch(child, release)), ",,");
}

static const char *marks_of_a_new_widget_in(const char *labels_json)
{
    return outcome(api_post(textf(WIDGETS, new_namespace("tenant", labels_json)),
                            marked_widget(ring, "w", ",,")));
}

Test(admission, finds_the_tenant_of_a_namespace_made_just_now)
{
    const char *own = test_namespace();
    api_ok(api_merge_patch(textf(NAMESPACES "/%s", own),
                           jsonf("{'metadata':{'labels':{'test':'%s'}}}", own)));
    start_ring(jsonf("{" ONLY_A ",'tenantLabel':'team',"
                     "'namespaceSelector':{'matchLabels':{'test':'%s'}}}",
                     own));
    cr_assert_str_eq(marks_of_a_new_widget_in(jsonf("{'test':'%s','team':'acme'}", own)),
                     "acme-0,,acme-0");
    cr_assert_str_eq(marks_of_a_new_widget_in(jsonf("{'test':'%s','team':'other'}", own)), "a,,a");
    cr_assert_str_eq(marks_of_a_new_widget_in(jsonf("{'team':'acme'}")), ",,");
}

Test(admission, guards_a_placed_object_outside_the_selected_namespaces)
{
    start_ring(jsonf("{" ONLY_A "}"));
    widgets = textf(WIDGETS, new_namespace("outside", NULL));
    cr_assert_str_eq(outcome(api_merge_patch(existing_widget("a,,a"), marks_patch(ring, "b,,a"))),
                     "a,b,-");
}

Test(admission, two_rings_share_a_resource)
{
    start_ring(jsonf("{" ONLY_A "}"));
    const struct widget_ring *second = widget_ring_create(NULL);
    widget_ring_hold_lease(second, "x");
    webhook_replica_start(second, NULL);
    await_placement_on(second, "x");

    const char *widget = create_widget(test_namespace(), "w", NULL, NULL);
    api_ok(api_merge_patch(widget, marks_patch(ring, "b,,a")));
    cr_assert(marks_are(ring, widget, "a,b,-"));
    cr_assert(marks_are(second, widget, "x,,x"));
}

Test(admission, only_objects_that_match_the_object_selector_get_a_shard)
{
    ring = widget_ring_create(jsonf("{'objectSelector': {'matchExpressions': ["
                                    "{'key': 'theirs', 'operator': 'DoesNotExist'}]}}"));
    widget_ring_hold_lease(ring, "a");
    const char *theirs = jsonf("{'theirs': 'yes'}");
    const char *early = create_widget(test_namespace(), "early", theirs, NULL);
    const char *ours = create_widget(test_namespace(), "ours", NULL, NULL);
    webhook_replica_start(ring, NULL);
    await_placement_on(ring, "a");
    const char *late = create_widget(test_namespace(), "late", theirs, NULL);
    EVENTUALLY(marks_are(ring, ours, "a,,a"));
    RUN_OK(binary_path("shardfleet"), "status", ring->name); /* they do not lack a worker */
    REQUIRE(marks_are(ring, early, ",,") && marks_are(ring, late, ",,"));

    api_ok(api_merge_patch(ours, jsonf("{'metadata': {'labels': %s}}", theirs)));
    api_ok(api_merge_patch(late, jsonf("{'metadata': {'labels': {'theirs': null}}}")));
    EVENTUALLY(marks_are(ring, late, "a,,a"));
    REQUIRE(marks_are(ring, ours, "a,,a") && marks_are(ring, early, ",,"));
}
