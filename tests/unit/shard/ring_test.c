#include "base/alloc.h"
#include "base/json.h"
#include "fixture.h"

TestSuite(ring, .timeout = 300);

Test(ring, has_defaults_and_each_protocols_keys)
{
    const struct sf_ring *ring = ring_with("'shards':[{'name':'a','leases':[{'name':'l'}]}]");
    cr_assert_str_eq(ring->label_key, "shard.shardfleet.io/r");
    cr_assert_str_eq(ring->drain_key, "drain.shardfleet.io/r");
    cr_assert_str_eq(ring->assigned_key, "assigned.shardfleet.io/r");
    cr_assert_eq(ring->failover_after_ms, 10000);
    cr_assert_eq(ring->shards[0].weight, 1);
    cr_assert_str_eq(ring->shards[0].leases[0].namespace_name, "system");

    ring = ring_with("'protocol':'ControllerRing'");
    cr_assert_str_eq(ring->label_key, "shard.alpha.sharding.timebertt.dev/r");
    cr_assert_str_eq(ring->drain_key, "drain.alpha.sharding.timebertt.dev/r");
}

Test(ring, names_the_field_that_is_wrong)
{
    const char *const cases[][2] = {
        {"'resources':[]", "spec.resources"},
        {"'resources':[{'resource':'a','owns':[{'resource':'Pods'}]}]", "Pods"},
        {"'protocol':'Gossip'", "spec.protocol"},
        {"'balance':'Count'", "spec.balance"},
        {"'balance':'Load','protocol':'ControllerRing'", "Load needs protocol Native"},
        {"'labelKey':'a b'", "spec.labelKey"},
        {"'failoverAfter':'soon'", "spec.failoverAfter"},
        {"'namespaceSelector':{'matchExpressions':[{'key':'k','operator':'Near'}]}",
         "spec.namespaceSelector"},
        {"'shards':[{'name':'a'},{'name':'a'}]", "listed once"},
        {"'shards':[{'name':'a','weight':-1}]", "weight of a"},
        {"'pool':{'shards':0}", "spec.pool: shards must be from 1"},
        {"'pool':{'spares':-1}", "spec.pool: spares"},
        {"'pool':{'scaleTargetRef':{'name':'w'}}", "scaleTargetRef"},
        {"'pool':{'autoscale':{'min':3,'max':2}}", "spec.pool.autoscale: max must be from 3"},
        {"'pool':{'autoscale':{'max':2,'targetWait':'0s'}}", "targetWait"},
    };
    for (size_t i = 0; i < SF_COUNT_OF(cases); i++) {
        struct sf_ring *ring;
        struct sf_error err;
        cr_assert_eq(sf_ring_parse(ring_object("'name':'r'", cases[i][0]), &ring, &err), SF_EINVAL);
        cr_assert(text_contains(err.message, cases[i][1]), "%s", err.message);
    }
}

Test(ring, that_is_younger_loses_a_conflict)
{
    const char *young = "'name':'a','creationTimestamp':'2025-01-02T00:00:00Z'";
    const struct sf_ring *older = ring_from(
        ring_object("'name':'z','creationTimestamp':'2025-01-01T00:00:00Z'", "'labelKey':'k'"));
    const struct sf_ring *younger = ring_from(ring_object(young, "'labelKey':'k'"));
    cr_assert_eq(sf_ring_check_conflict(younger, older, NULL), SF_ECONFLICT);
    cr_assert_eq(sf_ring_check_conflict(older, younger, NULL), SF_OK);
    cr_assert_eq(sf_ring_check_conflict(older, older, NULL), SF_OK);
    cr_assert_eq(sf_ring_check_conflict(ring_from(ring_object(young, "")), older, NULL), SF_OK);
    const char *other = "'labelKey':'k','resources':[{'resource':'pods'}]";
    cr_assert_eq(sf_ring_check_conflict(ring_from(ring_object(young, other)), older, NULL), SF_OK);
}

Test(ring, reads_marks_and_tells_a_pin)
{
    struct sf_marks read = sf_marks_of(
        ring_with(""),
        SF_JSON("{\"labels\":{\"shard.shardfleet.io/r\":\"a\",\"drain.shardfleet.io/r\":\"b\"},"
                "\"annotations\":{\"assigned.shardfleet.io/r\":\"b\"}}"));
    cr_assert(sf_marks_equal(&read, marks("a,b,b")));

    cr_assert_not(sf_marks_pinned(marks(",,")) || sf_marks_pinned(marks("a,,a")) ||
                  sf_marks_pinned(marks("a,b,b")));
    cr_assert(sf_marks_pinned(marks("a,,")) && sf_marks_pinned(marks("a,,-")) &&
              sf_marks_pinned(marks("a,,b")) && sf_marks_pinned(marks("a,b,a")));
}
