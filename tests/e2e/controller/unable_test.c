/* A replica that can renew its Lease but cannot do its work, and what it tells of that. */
#include "probe.h"
#include "support/fault_proxy.h"

E2E_SUITE(unable);

#define WIDGET_CRD                                                                                 \
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.test.shardfleet.io"

static const char *const one_lease[] = {"--leader-election-id=shard", SHORT_LEASE, NULL};

static const char *report(void)
{
    return api_field(textf(LEASES "/shard", test_namespace()),
                     "/metadata/annotations/shardfleet.io~1report");
}

static void grant_on_widgets(const char *verbs)
{
    apply_yaml(
        "apiVersion: rbac.authorization.k8s.io/v1\n"
        "kind: Role\n"
        "metadata: {name: shard}\n"
        "rules:\n"
        "- {apiGroups: ['', coordination.k8s.io], resources: [events, leases], verbs: ['*']}\n"
        "- {apiGroups: [test.shardfleet.io], resources: ['*'], verbs: [%s]}\n"
        "---\n"
        "apiVersion: rbac.authorization.k8s.io/v1\n"
        "kind: RoleBinding\n"
        "metadata: {name: shard}\n"
        "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shard}\n"
        "subjects: [{kind: ServiceAccount, name: shard, namespace: %s}]\n",
        verbs, test_namespace());
}

/* A refusal in a replica's first two seconds ends it, as a mistake in its installation. */
static struct probe lead_for_a_while(const char *kubeconfig)
{
    struct probe leader =
        probe_lead("widget", argv_join(one_lease, ARGV("--kubeconfig", kubeconfig)));
    CONSISTENTLY(2500, local_get(leader.port, "/readyz").status == 200);
    return leader;
}

Test(unable, to_list_and_watch_it_turns_unready_and_a_standby_takes_over)
{
    struct fault_proxy *proxy = fault_proxy_start();
    grant_on_widgets("list, watch, patch");
    struct probe leader = lead_for_a_while(kubeconfig_for(
        fault_proxy_url(proxy), service_account_token(test_namespace(), "shard"), NULL));
    grant_on_widgets("patch");
    fault_proxy_inject(proxy, (struct fault){FAULT_RESET, "/widgets?", .times = 1});

    EVENTUALLY(text_contains(report(), "\"unable\"") && text_contains(report(), "widgets"));
    REQUIRE(local_get(leader.port, "/readyz").status == 503);
    REQUIRE(metric_value(leader.port, "shardfleet_replica_unable") == 1);
    struct probe standby = probe_lead("widget", one_lease);
    const char *path = widget("w", "{}");
    EVENTUALLY(is_reconciled(path));
    REQUIRE(!*report());

    grant_on_widgets("list, watch, patch");
    EVENTUALLY(local_get(leader.port, "/readyz").status == 200);
    proc_stop(standby.proc);
    EVENTUALLY(probe_events(leader, "end", "w") == 1);
}

Test(unable, to_confirm_its_caches_a_winner_lets_go_though_its_watch_is_open)
{
    struct probe first = probe_lead("widget", one_lease);
    struct fault_proxy *proxy = fault_proxy_start();
    struct probe second = probe_start(
        "widget", argv_join(one_lease, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy))));
    EVENTUALLY(local_get(second.port, "/readyz").status == 200);
    fault_proxy_inject(proxy,
                       (struct fault){FAULT_ANSWER, "/widgets?", "watch=true", .status = 500});
    proc_stop(first.proc);
    EVENTUALLY(text_contains(report(), "\"unable\""));
    REQUIRE(metric_value(second.port, "leader_election_master_status") == 0);
    fault_proxy_heal(proxy);
    const char *path = widget("w", "{}");
    EVENTUALLY(is_reconciled(path));
}

Test(unable, for_a_time_it_keeps_its_reconcile_and_leads_again_beside_it)
{
    struct fault_proxy *proxy = fault_proxy_start();
    struct probe leader = probe_lead(
        "widget", argv_join(one_lease, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy))));
    widget("slow", "{'sleepMs': 600000}");
    EVENTUALLY(probe_events(leader, "start", "slow") == 1);
    fault_proxy_inject(proxy, (struct fault){FAULT_RESET, "/widgets?"});
    EVENTUALLY(local_get(leader.port, "/readyz").status == 503);

    const char *quick = widget("quick", "{}");
    fault_proxy_heal(proxy);
    EVENTUALLY(is_reconciled(quick));
    REQUIRE(probe_events(leader, "start", "slow") == 1 &&
            !probe_events(leader, "cancelled", "slow"));
    EVENTUALLY(text_contains(report(), "/slow\",\"kind\":\"Running\""));
    proc_kill(leader.proc);
}

Test(unable, to_reconcile_an_object_it_shows_the_backoff_on_its_lease)
{
    probe_lead("widget", one_lease);
    const char *path = widget("w", "{'fail': true}");
    EVENTUALLY(text_contains(report(), "/w\",\"kind\":\"Backoff\"") &&
               text_contains(report(), "told to fail"));
    set_spec(path, "{'fail': false}");
    EVENTUALLY(!*report());
}

static void edit_crd(const char *operation)
{
    api_ok(api_json_patch(WIDGET_CRD, text_replace(textf("[%s]", operation), "'", "\"")));
}

/* A change to a CRD takes a moment to be served, so `path` is changed until it has been. */
static void await_status_subresource(const char *path, bool served)
{
    EVENTUALLY((api_get("%s/status", path).status == 200) == served);
    set_spec(path, textf("{'n': '%s'}", unique_name("n")));
}

static int warnings(void)
{
    return api_count(EVENTS "?fieldSelector=reason=StatusNotWritten", test_namespace());
}

Test(unable, to_find_its_crd_it_waits_and_then_follows_what_becomes_of_the_status)
{
    private_cluster_start(NULL);
    api_ok(api_delete(WIDGET_CRD));
    EVENTUALLY(api_get(WIDGET_CRD).status == 404);
    struct probe probe = probe_start("widget other:gadgets", one_lease);
    EVENTUALLY(proc_logged(probe.proc, "waiting for a resource"));
    apply_yaml("%s", text_replace(file_read(source_path("tests/support/crds/widgets.yaml")),
                                  "    subresources:\n      status: {}\n", ""));
    EVENTUALLY(proc_logged(probe.proc, "msg=leading"));
    const char *path = widget("w", "{}");
    EVENTUALLY(*api_field(path, "/status/observedGeneration"));

    edit_crd("{'op':'add','path':'/spec/versions/0/subresources','value':{'status':{}}}");
    await_status_subresource(path, true);
    EVENTUALLY(is_reconciled(path));
    REQUIRE(warnings() == 0);

    edit_crd("{'op':'add','path':'/spec/versions/0/schema/openAPIV3Schema/properties/status/"
             "properties','value':{'size':{'type':'integer'}}}");
    EVENTUALLY(api_merge_patch(textf("%s/status?dryRun=All", path), "{\"status\":{\"size\":\"x\"}}")
                   .status == 422);
    set_spec(path, "{'status': {'size': 'large'}}");
    EVENTUALLY(warnings() > 0 && text_contains(report(), "must be of type integer"));
    REQUIRE(metric_value(probe.port,
                         "controller_runtime_reconcile_errors_total{controller=\"widget\"}") > 0);

    edit_crd("{'op':'remove','path':'/spec/versions/0/subresources'}");
    await_status_subresource(path, false);
    set_spec(path, "{'status': {'size': 3}}");
    EVENTUALLY(api_field_is(path, "/status/size", "3"));

    /* A resource that is gone has no objects to miss, so the other controller carries on. */
    api_ok(api_delete(WIDGET_CRD));
    EVENTUALLY(proc_logged(probe.proc, "watch interrupted"));
    CONSISTENTLY(7000, metric_value(probe.port, "leader_election_master_status") == 1);
}
