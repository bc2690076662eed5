/* How many moves the rebalancer starts, in which order, and what they cost. */
#include "common.h"

#include <string.h>

E2E_SUITE(pace);

/* Two tenants of a ring that has no others. The small one is listed last. */
struct tenants {
    struct fleet *fleet;
    const char *large;
    const char *small;
};

static void put_widgets(const struct fleet *fleet, const char *namespace, int count)
{
    for (int i = 0; i < count; i++)
        api_ok(api_post(textf(WIDGETS, namespace),
                        marked_widget(fleet->ring, textf("w%d", i), "a,,a")));
}

/* All on shard a. Both a and b look live, but no process runs either. */
static struct tenants put_tenants(int large, int small, const char *more_spec)
{
    const char *club = jsonf("{'club':'%s'}", test_namespace());
    struct tenants tenants = {
        fleet_new(textf("{\"namespaceSelector\":{\"matchLabels\":%s},%s}", club, more_spec)),
        new_namespace("large", club),
        new_namespace("small", club),
    };
    put_widgets(tenants.fleet, tenants.large, large);
    put_widgets(tenants.fleet, tenants.small, small);
    widget_ring_hold_lease(tenants.fleet->ring, "a");
    widget_ring_hold_lease(tenants.fleet->ring, "b");
    return tenants;
}

static int handoffs_in(const struct fleet *fleet, const char *namespace)
{
    return api_count(WIDGETS "?labelSelector=%s", namespace, fleet->ring->drain_key);
}

/* As a shard would. */
static void finish_handoffs(const struct fleet *fleet, const char *namespace)
{
    struct reply list = api_get(WIDGETS "?labelSelector=%s", namespace, fleet->ring->drain_key);
    SF_EACH (widget, sf_member(list.json, "items")) {
        const char *path = textf(WIDGETS "/%s?fieldManager=shardfleet-move", namespace,
                                 json_text(widget.value, "/metadata/name"));
        api_ok(api_merge_patch(path, marks_patch(fleet->ring, "b,,b")));
    }
}

Test(pace, of_handoffs_is_set_by_their_shard_and_tenants_take_turns)
{
    struct tenants run = put_tenants(80, 2, jsonf("'shards':[{'name':'a','weight':0}]"));
    webhook_replica_start(run.fleet->ring, NULL);
    EVENTUALLY(handoffs_in(run.fleet, run.large) > 0 && handoffs_in(run.fleet, run.small) > 0);
    CONSISTENTLY(1500, handoffs_in(run.fleet, run.large) < 25);

    EVENTUALLY(
        (finish_handoffs(run.fleet, run.large), fleet_share(run.fleet, run.large, "b") == 80));
    REQUIRE(fleet_share(run.fleet, run.small, "a") == 2); /* and those held nobody up */
}

Test(pace, of_a_failover_does_not_keep_a_small_tenant_behind_a_large_one)
{
    struct tenants run = put_tenants(510, 5, jsonf("'failoverAfter':'1s'")); /* over one page */
    api_ok(api_merge_patch(textf(LEASES "/%s.a", test_namespace(), run.fleet->ring->name),
                           jsonf("{'spec':{'holderIdentity':null}}")));
    webhook_replica_start(run.fleet->ring, ARGV("--max-moves-per-second=5"));
    EVENTUALLY(fleet_share(run.fleet, run.small, "b") == 5);
    REQUIRE(fleet_share(run.fleet, run.large, "a") > 255);
}

/* By the fleet's own processes, whose User-Agents the tests' client does not share. */
static int fleet_requests(const char *verb, const char *needle)
{
    int count = 0;
    char *rest = textf("%s%s", audited(verb, "widgets"), audited(verb, "configmaps"));
    for (char *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n"))
        count += strstr(line, needle) && strstr(line, "\"userAgent\":\"shardfleet-webhook");
    return count;
}

static int reads_through(struct fault_proxy *proxy)
{
    return fault_proxy_requests(proxy, textf("GET " WIDGETS "/", test_namespace())) +
           fault_proxy_requests(proxy, textf("GET " CONFIGMAPS "/", test_namespace()));
}

Test(pace, a_handoff_costs_the_rebalancer_one_write_and_a_failover_three_with_no_reads)
{
    struct settled_fleet run = settle(jsonf("{'failoverAfter':'1s'}"), ARGV("a"), NULL);
    /* The audit log also has the reads of other tests' webhooks, which sweep every namespace. */
    struct fault_proxy *proxy = fault_proxy_start();
    proc_stop(run.webhook.proc);
    webhook_replica_start(run.fleet->ring, ARGV("--kubeconfig", fault_proxy_kubeconfig(proxy)));
    struct replica b = fleet_start(run.fleet, "b", NULL);
    EVENTUALLY(fleet_has_settled(run.fleet, test_namespace(), ARGV("a", "b")));
    int share = fleet_share(run.fleet, test_namespace(), "b");
    EVENTUALLY(fleet_requests("patch", "\"code\":200") == share);

    proc_stop(b.proc);
    EVENTUALLY(fleet_has_settled(run.fleet, test_namespace(), ARGV("a")));
    EVENTUALLY(fleet_requests("patch", "\"code\":200") == share + 3 * share);
    /* A conflict, which a late write of the status can cause, is followed by two reads. */
    REQUIRE(reads_through(proxy) < share + 2 * fleet_requests("patch", "\"code\":409"));
}
