#include "base/alloc.h"
#include "base/text.h"
#include "support/e2e.h"
#include "support/webhook.h"

E2E_SUITE(registration);

#define WROTE "wrote a registration"

static const char *const kinds[] = {
    "mutatingwebhookconfigurations",
    "validatingadmissionpolicies",
    "validatingadmissionpolicybindings",
};

static size_t registrations_of(const struct widget_ring *ring)
{
    size_t count = 0;
    for (size_t i = 0; i < SF_COUNT_OF(kinds); i++)
        count += api_get("%s", registration_path(ring, kinds[i])).status == 200;
    return count;
}

static void expect_owner(const struct widget_ring *ring, const char *owner_path)
{
    EVENTUALLY(registrations_of(ring) == 3);
    for (size_t i = 0; i < SF_COUNT_OF(kinds); i++)
        REQUIRE(api_field_is(registration_path(ring, kinds[i]), "/metadata/ownerReferences/0/uid",
                             api_field(owner_path, "/metadata/uid")));
}

static void expect_repair(const char *path, const char *field, const char *json_patch)
{
    const char *good = api_field(path, field);
    api_ok(json_patch ? api_json_patch(path, json_patch) : api_delete("%s", path));
    EVENTUALLY(api_field_is(path, field, good));
}

Test(registration, is_repaired_and_goes_with_its_ring)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    webhook_replica_start(ring, NULL);
    expect_owner(ring, ring->path);

    const char *webhooks = registration_path(ring, kinds[0]);
    cr_assert(api_field_is(webhooks, "/webhooks/0/failurePolicy", "Ignore"));
    expect_repair(webhooks, "/webhooks",
                  jsonf("[{'op':'add','path':'/webhooks/0/objectSelector/matchLabels',"
                        "'value':{'never':'true'}}]"));
    expect_repair(webhooks, "/metadata/labels",
                  jsonf("[{'op':'remove','path':'/metadata/labels'}]"));
    expect_repair(registration_path(ring, kinds[1]), "/spec", NULL);
    expect_repair(registration_path(ring, kinds[2]), "/spec",
                  jsonf("[{'op':'replace','path':'/spec/validationActions/0','value':'Warn'}]"));

    api_ok(
        api_json_patch(ring->path, jsonf("[{'op':'add','path':'/spec/resources/-','value':"
                                         "{'group':'test.shardfleet.io','resource':'gadgets'}}]")));
    EVENTUALLY(api_field_is(webhooks, "/webhooks/1/rules/1/resources/0", "gadgets"));
    api_ok(api_delete("%s", ring->path));
    EVENTUALLY(registrations_of(ring) == 0);
}

/* As AKS's admissions enforcer does. */
static void exclude_managed_namespaces(const char *path)
{
    const char *terms =
        jsonf("[{'key':'control-plane','operator':'NotIn','values':['true']},"
              "{'key':'kubernetes.azure.com/managedby','operator':'NotIn','values':['aks']}]");
    size_t count = sf_count(sf_at(api_get("%s", path).json, "/webhooks"));
    for (size_t i = 0; i < count; i++)
        api_ok(api_json_patch(path,
                              textf("[{\"op\":\"add\",\"path\":\"/webhooks/%zu/namespaceSelector/"
                                    "matchExpressions\",\"value\":%s}]",
                                    i, terms)));
}

Test(registration,
     keeps_the_namespaces_that_a_managed_cluster_leaves_out_but_not_those_that_the_ring_did)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    widget_ring_hold_lease(ring, "a");
    const char *const *flags = ARGV(textf("--webhook-bind-address=127.0.0.1:%d", free_port()));
    struct proc *first = webhook_replica_start(ring, flags).proc;
    EVENTUALLY(proc_log_count(first, WROTE) == 3);
    const char *webhooks = registration_path(ring, kinds[0]);
    exclude_managed_namespaces(webhooks);
    CONSISTENTLY(1000, proc_log_count(first, WROTE) == 3);
    proc_stop(first);
    struct proc *second = webhook_replica_start(ring, flags).proc;
    await_placement_on(ring, "a");
    CONSISTENTLY(1000, !proc_logged(second, WROTE));

    const char *edit = jsonf("{'spec':{'namespaceSelector':{'matchExpressions':%%s}}}");
    api_ok(api_merge_patch(ring->path,
                           textf(edit, jsonf("[{'key':'ours','operator':'DoesNotExist'}]"))));
    EVENTUALLY(text_contains(api_field(webhooks, "/webhooks"), "\"ours\""));
    api_ok(api_merge_patch(ring->path, textf(edit, "null")));
    EVENTUALLY(!text_contains(api_field(webhooks, "/webhooks"), "\"ours\""));
}

Test(registration, is_not_fought_over_with_something_that_keeps_editing_it)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    struct proc *webhook = webhook_replica_start(ring, NULL).proc;
    expect_owner(ring, ring->path);
    const char *webhooks = registration_path(ring, kinds[0]);
    const char *edit = jsonf("[{'op':'replace','path':'/webhooks/0/timeoutSeconds','value':5}]");
    for (int i = 0; i < 3; i++)
        expect_repair(webhooks, "/webhooks", edit);
    api_ok(api_json_patch(webhooks, edit));
    CONSISTENTLY(2000, api_field_is(webhooks, "/webhooks/0/timeoutSeconds", "5"));
    REQUIRE(proc_logged(webhook, "something keeps editing a registration"));

    api_ok(api_merge_patch(ring->path,
                           jsonf("{'spec':{'namespaceSelector':{'matchLabels':{'new':'yes'}}}}")));
    EVENTUALLY(api_field_is(webhooks, "/webhooks/0/namespaceSelector/matchLabels/new", "yes"));
}

Test(registration, costs_a_restart_no_write_and_is_removed_late_if_need_be)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    const char *role =
        textf("/apis/rbac.authorization.k8s.io/v1/clusterroles/%s", test_namespace());
    api_ok(api_apply(role, jsonf("{'apiVersion':'rbac.authorization.k8s.io/v1',"
                                 "'kind':'ClusterRole','metadata':{'name':'%s'}}",
                                 test_namespace())));
    api_delete_later(role);
    const char *const *flags = ARGV("--owner-cluster-role", test_namespace(), "--webhook-service",
                                    textf("%s/hook", test_namespace()));
    struct proc *first = webhook_replica_start(ring, flags).proc;
    expect_owner(ring, role);
    cr_assert_str_eq(
        api_field(registration_path(ring, kinds[0]), "/webhooks/0/clientConfig/service"),
        jsonf("{'namespace':'%s','name':'hook','path':'/mutate/%s','port':443}", test_namespace(),
              ring->name));
    proc_stop(first);

    struct proc *second = webhook_replica_start(ring, flags).proc;
    EVENTUALLY(proc_logged(second, "leading the webhook"));
    CONSISTENTLY(1000, !proc_logged(second, WROTE));
    proc_stop(second);

    api_ok(api_delete("%s", ring->path));
    webhook_replica_start(ring, flags);
    EVENTUALLY(registrations_of(ring) == 0);
}

static bool has_reason(const struct widget_ring *ring, const char *reason)
{
    return text_contains(api_field(ring->path, "/status/conditions"),
                         jsonf("'reason':'%s'", reason));
}

Test(registration, is_refused_to_the_younger_of_two_rings_with_one_label)
{
    const char *spec = jsonf("{'labelKey':'%s/key'}", test_namespace());
    const struct widget_ring *older = widget_ring_create(spec);
    /* Creation times count whole seconds. */
    const char *born = api_field(older->path, "/metadata/creationTimestamp");
    EVENTUALLY(!json_is(widget_ring_post("later", NULL, "?dryRun=All").json,
                        "/metadata/creationTimestamp", born));
    const struct widget_ring *younger = widget_ring_create(spec);
    webhook_replica_start(older, ARGV("--ring", younger->name));

    EVENTUALLY(has_reason(younger, "Conflict") && registrations_of(older) == 3);
    cr_assert_eq(registrations_of(younger), 0);
    api_ok(api_delete("%s", older->path));
    EVENTUALLY(!has_reason(younger, "Conflict") && registrations_of(younger) == 3);
}

Test(registration, outlasts_an_edit_that_the_crd_accepts_and_the_webhook_cannot_read)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    widget_ring_hold_lease(ring, "a");
    struct proc *first = webhook_replica_start(ring, NULL).proc;
    await_placement_on(ring, "a");
    EVENTUALLY(registrations_of(ring) == 3);

    const char *with_key =
        jsonf("{'spec':{'namespaceSelector':{'matchLabels':{'%%0260d/k':%%s}}}}");
    api_ok(api_merge_patch(ring->path, textf(with_key, 0, "\"v\""))); /* the prefix is too long */
    EVENTUALLY(has_reason(ring, "Invalid"));
    cr_assert(marks_are(ring, create_widget(test_namespace(), "w", NULL, NULL), "a,,a"));
    proc_stop(first);

    struct proc *second = webhook_replica_start(ring, NULL).proc;
    EVENTUALLY(proc_logged(second, "refusing a ring") && has_reason(ring, "Invalid"));
    CONSISTENTLY(1000, registrations_of(ring) == 3);
    api_ok(api_merge_patch(ring->path, textf(with_key, 0, "null")));
    await_placement_on(ring, "a");
    EVENTUALLY(!has_reason(ring, "Invalid"));
}

Test(registration, passes_to_a_standby_with_the_lease)
{
    const struct widget_ring *ring = widget_ring_create(NULL);
    widget_ring_hold_lease(ring, "a");
    struct webhook_replica leader = webhook_replica_start(ring, NULL);
    await_placement_on(ring, "a");
    struct webhook_replica standby = webhook_replica_start(ring, NULL);
    CONSISTENTLY(500, !proc_logged(standby.proc, WROTE));

    proc_stop(leader.proc);
    await_placement_on(ring, "a");
    cr_assert(api_field_is(registration_path(ring, kinds[0]), "/webhooks/0/clientConfig/url",
                           textf("https://127.0.0.1:%d/mutate/%s", standby.port, ring->name)));
}
