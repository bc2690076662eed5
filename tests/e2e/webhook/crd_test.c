#include "base/alloc.h"
#include "support/e2e.h"
#include "support/webhook.h"

E2E_SUITE(crd);

struct mistake {
    const char *spec;
    const char *message;
};

static void expect_refusal(struct reply reply, const char *message)
{
    cr_expect(reply.status == 422 && text_contains(reply.body, message), "no \"%s\" in %s", message,
              reply.body);
}

Test(crd, refuses_a_ring_that_could_not_work)
{
    const struct mistake mistakes[] = {
        {jsonf("{'leaseNamespace':null}"), "spec.leaseNamespace: Required"},
        {jsonf("{'resources':[]}"), "at least 1 items"},
        {jsonf("{'resources':[{'group':'apps/v1','resource':'deployments'}]}"), "[0].group"},
        {jsonf("{'resources':[{'resource':'ConfigMap'}]}"), "[0].resource"},
        {jsonf("{'resources':[{'resource':'pods'},{'group':'','resource':'pods'}]}"), "Duplicate"},
        {jsonf("{'labelKey':'a/b/c'}"), "spec.labelKey"},
        {jsonf("{'labelKey':'drain.shardfleet.io/x'}"), "choose another labelKey"},
        {jsonf("{'tenantLabel':'two words'}"), "spec.tenantLabel"},
        {jsonf("{'namespaceSelector':{'matchLabels':{'team ':'x'}}}"), "must be a label key"},
        {jsonf("{'shardsPerTenant':0}"), "spec.shardsPerTenant"},
        {jsonf("{'failoverAfter':'10'}"), "spec.failoverAfter"},
        {jsonf("{'balance':'Count'}"), "spec.balance"},
        {jsonf("{'protocol':'ControllerRing','balance':'Load'}"), "Load needs protocol Native"},
        {jsonf("{'protocol':'Raft'}"), "supported values"},
        {jsonf("{'shards':[{'name':'a'},{'name':'a'}]}"), "Duplicate"},
        {jsonf("{'shards':[{'name':'a','weight':-1}]}"), "[0].weight"},
        {jsonf("{'shards':[{'name':'a','leases':[{'name':'l'}]}]}"), "LeaderElection only"},
        {jsonf("{'protocol':'LeaderElection','shards':[{'name':'a'}]}"), "with its leases"},
        {jsonf("{'protocol':'ControllerRing','labelKey':'k'}"), "remove labelKey"},
        {jsonf("{'namespaceSelector':{'matchExpressions':[{'key':'k','operator':'In'}]}}"),
         "need values"},
        {jsonf("{'pool':{'shards':0}}"), "spec.pool.shards"},
        {jsonf("{'pool':{'scaleTargetRef':{'name':'w'}}}"), "scaleTargetRef.kind: Required"},
        {jsonf("{'pool':{'scaleTargetRef':{'apiVersion':'apps','kind':'Deployment','name':'w'}}}"),
         "scaleTargetRef.apiVersion"},
        {jsonf("{'pool':{'autoscale':{'min':3,'max':2}}}"), "min must not be more than max"},
        {jsonf("{'pool':{'autoscale':{'max':2,'targetWait':'0s'}}}"), "must be more than 0"},
        {jsonf("{'protocol':'ControllerRing','pool':{}}"), "Native only"},
    };
    for (size_t i = 0; i < SF_COUNT_OF(mistakes); i++)
        expect_refusal(widget_ring_post("r", mistakes[i].spec, "?dryRun=All"), mistakes[i].message);
    expect_refusal(widget_ring_post("has.dots", NULL, "?dryRun=All"), "must be a DNS label");
}

Test(crd, fills_in_defaults_and_freezes_three_fields)
{
    const struct widget_ring *ring = widget_ring_create(jsonf("{'shards':[{'name':'a'}]}"));
    cr_assert(api_field_is(ring->path, "/spec/protocol", "Native"));
    cr_assert(api_field_is(ring->path, "/spec/failoverAfter", "10s"));
    cr_assert(api_field_is(ring->path, "/spec/shards/0/weight", "1"));

    expect_refusal(api_merge_patch(ring->path, jsonf("{'spec':{'labelKey':'k'}}")),
                   "labelKey cannot be changed");
    expect_refusal(api_merge_patch(ring->path, jsonf("{'spec':{'leaseNamespace':'n'}}")),
                   "leaseNamespace cannot be changed");
    expect_refusal(api_merge_patch(ring->path, jsonf("{'spec':{'protocol':'ControllerRing'}}")),
                   "protocol cannot be changed");
    api_ok(api_merge_patch(ring->path, jsonf("{'spec':{'failoverAfter':'1m30s','shards':null}}")));
}

Test(crd, scales_the_pool)
{
    const struct widget_ring *ring = widget_ring_create(jsonf("{'pool':{'shards':2}}"));
    const char *scale = textf("%s/scale", ring->path);
    cr_assert(api_field_is(scale, "/spec/replicas", "2"));
    api_ok(api_merge_patch(scale, jsonf("{'spec':{'replicas':5}}")));
    cr_assert(api_field_is(ring->path, "/spec/pool/shards", "5"));
    expect_refusal(api_merge_patch(scale, jsonf("{'spec':{'replicas':0}}")), "spec.pool.shards");
}
