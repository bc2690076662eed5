/* A shard's side of handoffs that are slow, refused or many. The tests set drain labels themselves,
 * so no webhook runs. */
#include "probe.h"
#include "support/fault_proxy.h"
#include "support/fleet.h"

#include <string.h>

E2E_SUITE(departing);

static struct fleet *fleet;
static struct fault_proxy *proxy; /* in front of shard a */

static struct replica lead_a(void)
{
    fleet = fleet_new(NULL);
    fleet->controllers = "widget:owns";
    proxy = fault_proxy_start();
    return fleet_lead(fleet, "a", ARGV(BRIEF_LEASE, "--kubeconfig", fault_proxy_kubeconfig(proxy)));
}

static const char *create_on_a(const char *namespace_name, const char *name)
{
    const char *path = textf(WIDGETS "/%s", namespace_name, name);
    api_ok(api_post(textf(WIDGETS, namespace_name), marked_widget(fleet->ring, name, "a,,a")));
    return path;
}

static bool is_served_by(const char *path, const char *shard)
{
    return api_field_is(path, "/status/shard", shard) && is_reconciled(path);
}

static void await_service(const char *path, const char *shard)
{
    set_spec(path, textf("{'n': '%s'}", unique_name("n")));
    EVENTUALLY(is_served_by(path, shard));
}

static void drain(const char *path)
{
    api_ok(api_merge_patch(path, marks_patch(fleet->ring, "a,b,b")));
}

static const char *note_on(const char *path)
{
    return api_field(path,
                     textf("/metadata/annotations/handoff.shardfleet.io~1%s", fleet->ring->name));
}

static int events_of_giving_up(void)
{
    return api_count(EVENTS "?fieldSelector=reason=HandoffGivenUp", test_namespace());
}

/* Returns the path of the binding, whose deletion lifts the policy. */
static const char *refuse_updates_of(const char *configmap)
{
    static const char policies[] = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic";
    const char *name = test_namespace();
    api_ok(api_post(
        textf("%sies", policies),
        jsonf(
            "{'metadata':{'name':'%s'},'spec':{'matchConstraints':{'namespaceSelector':{"
            "'matchLabels':{'kubernetes.io/metadata.name':'%s'}},'resourceRules':[{'apiGroups':[''"
            "],'apiVersions':['v1'],'operations':['UPDATE'],'resources':['configmaps'],"
            "'resourceNames':['%s']}]},'validations':[{'expression':'false','message':'frozen'}]}}",
            name, name, strrchr(configmap, '/') + 1)));
    api_delete_later(textf("%sies/%s", policies, name));
    api_ok(api_post(textf("%sybindings", policies),
                    jsonf("{'metadata':{'name':'%s'},'spec':{'policyName':'%s','validationActions':"
                          "['Deny']}}",
                          name, name)));
    EVENTUALLY(
        api_merge_patch(textf("%s?dryRun=All", configmap), "{\"data\":{\"a\":\"b\"}}").status ==
        422);
    return textf("%sybindings/%s", policies, name);
}

static const char *create_child_of(const char *path, const char *name)
{
    api_ok(
        api_post(textf(CONFIGMAPS, test_namespace()),
                 jsonf("{'metadata':{'name':'%s','labels':{'%s':'a'},'ownerReferences':[{"
                       "'apiVersion':'test.shardfleet.io/v1','kind':'Widget','name':'w','uid':'%s'"
                       ",'controller':true}]}}",
                       name, fleet->ring->label_key, api_field(path, "/metadata/uid"))));
    return textf(CONFIGMAPS "/%s", test_namespace(), name);
}

Test(departing, is_given_up_when_a_policy_refuses_a_child_and_the_others_come_back)
{
    struct replica a = lead_a();
    fleet_lead(fleet, "b", NULL);
    const char *path = create_on_a(test_namespace(), "w");
    await_service(path, "a");
    const char *moved = textf(CONFIGMAPS "/w", test_namespace());
    const char *binding = refuse_updates_of(create_child_of(path, "x-frozen"));

    drain(path);
    EVENTUALLY(marks_are(fleet->ring, path, "a,,a"));
    REQUIRE(text_contains(note_on(path), "frozen") && marks_are(fleet->ring, moved, "a,,"));
    REQUIRE(text_count(audited("patch", "configmaps"), "/w?fieldManager=shardfleet-move") == 2);
    await_service(path, "a");
    REQUIRE(api_field_is(path, "/status/children", "2"));
    EVENTUALLY(events_of_giving_up() == 1);
    REQUIRE(metric_value(a.metrics_port, "shardfleet_handoffs_given_up_total") == 1);

    api_ok(api_delete("%s", binding));
    EVENTUALLY(
        api_merge_patch(textf(CONFIGMAPS "/x-frozen", test_namespace()), "{\"data\":{\"a\":\"b\"}}")
            .status == 200);
    drain(path);
    EVENTUALLY(is_served_by(path, "b"));
    REQUIRE(!*note_on(path) && !journal_overlap(fleet));
}

Test(departing, is_given_up_when_its_writes_get_no_answer_and_their_versions_are_outdated)
{
    lead_a();
    const char *path = create_on_a(test_namespace(), "w");
    await_service(path, "a");
    const char *child = textf(CONFIGMAPS "/w", test_namespace());
    const char *late_write =
        jsonf("{'metadata':{'resourceVersion':'%s','labels':{'%s':'b'}}}",
              api_field(child, "/metadata/resourceVersion"), fleet->ring->label_key);
    fault_proxy_inject(proxy,
                       (struct fault){FAULT_ANSWER, "configmaps/w?", .status = 504, .times = 1});
    fault_proxy_inject(proxy,
                       (struct fault){FAULT_ANSWER, "configmaps/w?", .status = 403, .times = 4});
    drain(path);
    EVENTUALLY(marks_are(fleet->ring, path, "a,,a"));
    REQUIRE(api_merge_patch(child, late_write).status == 409);
    await_service(path, "a");
}

Test(departing, carries_on_at_its_shard_if_even_the_drain_label_cannot_be_removed)
{
    lead_a();
    const char *path = create_on_a(test_namespace(), "w");
    await_service(path, "a");
    fault_proxy_inject(proxy, (struct fault){FAULT_ANSWER, "widgets/w?", .status = 403});
    drain(path);
    EVENTUALLY(events_of_giving_up() == 1);
    await_service(path, "a");
    REQUIRE(marks_are(fleet->ring, path, "a,b,b") && api_field_is(path, "/status/children", "1"));
}

Test(departing, waits_out_a_write_whose_outcome_is_unknown_and_works_meanwhile)
{
    lead_a();
    fault_proxy_inject(proxy, (struct fault){FAULT_LOSE_REPLY, "/status", .times = 1});
    int64_t sent_ms = test_now_ms();
    const char *path = create_on_a(test_namespace(), "w");
    EVENTUALLY(fault_proxy_strikes(proxy) == 1);
    drain(path);
    EVENTUALLY(marks_are(fleet->ring, path, "b,,b"));
    REQUIRE(test_now_ms() - sent_ms >= 5000); /* the Lease's duration */
    REQUIRE(journal_count(fleet, "a.1 end ") >= 2);
}

Test(departing, closes_a_few_gates_at_once_gives_tenants_turns_and_costs_two_writes_each)
{
    enum {
        COUNT = 60
    };
    lead_a();
    struct fault_proxy *receiver = fault_proxy_start();
    fleet_lead(fleet, "b", ARGV("--kubeconfig", fault_proxy_kubeconfig(receiver)));
    const char *paths[COUNT];
    for (int i = 0; i < COUNT; i++)
        paths[i] = create_on_a(test_namespace(), textf("w%d", i));
    const char *quiet = create_on_a(new_namespace("quiet", NULL), "w");
    for (int i = 0; i < COUNT; i++)
        EVENTUALLY(is_served_by(paths[i], "a"));
    await_service(quiet, "a");

    fault_proxy_inject(proxy, (struct fault){FAULT_HOLD, "fieldManager=shardfleet-move"});
    for (int i = 0; i < COUNT; i++)
        drain(paths[i]);
    drain(quiet);
    await_service(paths[COUNT - 1], "a");
    await_service(quiet, "a");
    EVENTUALLY(fault_proxy_requests(proxy, "fieldManager=shardfleet-move") == 8);

    fault_proxy_heal(proxy);
    for (int i = 0; i < COUNT; i++)
        EVENTUALLY(is_served_by(paths[i], "b"));
    const char *log = file_read(cluster_file("audit.log"));
    REQUIRE(strstr(log, textf("%s?fieldManager=shardfleet-move", quiet)) <
            strstr(log, textf("%s?fieldManager=shardfleet-move", paths[COUNT - 10])));
    REQUIRE(fault_proxy_requests(proxy, "fieldManager=shardfleet-move") == 2 * (COUNT + 1));
    REQUIRE(fault_proxy_requests(proxy, textf("GET " WIDGETS "/", test_namespace())) == 0);
    REQUIRE(!journal_overlap(fleet));
}

Test(departing, leaves_no_status_to_land_after_it_has_gone)
{
    struct replica a = lead_a();
    const char *path = create_on_a(test_namespace(), "w");
    await_service(path, "a");
    fault_proxy_inject(proxy, (struct fault){FAULT_HOLD, "/w/status"});
    int sent = fault_proxy_requests(proxy, "/w/status");
    set_spec(path, "{'status': {'late': true}}");
    EVENTUALLY(fault_proxy_requests(proxy, "/w/status") > sent);
    proc_signal(a.proc, SIGSTOP);
    api_ok(api_merge_patch(path, marks_patch(fleet->ring, "b,,b")));
    fault_proxy_heal(proxy);
    EVENTUALLY(text_contains(audited("patch", "widgets"), "\"code\":422"));
    REQUIRE(api_field_is(path, "/status/late", ""));
}

Test(departing, is_given_up_when_the_server_says_yes_but_keeps_a_childs_label)
{
    lead_a();
    const char *path = create_on_a(test_namespace(), "w");
    await_service(path, "a");
    const char *unchanged = api_field(textf(CONFIGMAPS "/w", test_namespace()), "");
    fault_proxy_inject(
        proxy, (struct fault){FAULT_ANSWER, "configmaps/w?", .status = 200, .body = unchanged});
    drain(path);
    EVENTUALLY(marks_are(fleet->ring, path, "a,,a"));
    REQUIRE(text_contains(note_on(path), "mutating webhook"));
    await_service(path, "a");
}

Test(departing, waits_for_one_timeout_of_a_status_write_and_not_for_every_try)
{
    struct replica a = lead_a();
    const char *path = create_on_a(test_namespace(), "w");
    await_service(path, "a");
    fault_proxy_inject(proxy, (struct fault){FAULT_SILENCE, "widgets/w/status"});
    set_spec(path, "{'n': 'unanswered'}");
    EVENTUALLY(
        metric_value(a.metrics_port, "shardfleet_failed_writes_total{controller=\"widget\"}") >= 1);
}
