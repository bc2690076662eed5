#include "base/alloc.h"
#include "fixture.h"
#include "kube/object.h"

#include <string.h>

TestSuite(pool, .timeout = 300);

static const struct sf_ring_pool *pool_with(const char *spec, const char *status)
{
    const char *json =
        jsonf(textf("{'metadata':{'name':'r'},'status':{'pool':{%s}},'spec':{'pool':{%s},"
                    "'leaseNamespace':'system','resources':[{'resource':'pods'}]}}",
                    status, spec),
              "");
    const sf_object *object =
        sf_object_new(sf_parse(json, strlen(json)), "shardfleet.io/v1alpha1", "ShardRing");
    const struct sf_ring *ring = ring_from(object);
    sf_object_unref(object);
    return &ring->pool;
}

Test(pool, has_defaults)
{
    const struct sf_ring_pool *pool =
        pool_with("'shards':3,'scaleTargetRef':{'kind':'Deployment','name':'d'}", "");
    cr_assert_eq(pool->spares, 1);
    cr_assert_not(pool->autoscales);
    cr_assert_str_eq(pool->target.api_version, "apps/v1");
    cr_assert_str_eq(pool->target.namespace_name, "system");
    cr_assert_eq(ring_with("")->pool.shards, 0);
}

Test(pool, keeps_its_size_when_the_spec_leaves_it_out)
{
    cr_assert_eq(pool_with("", "")->shards, 1);
    cr_assert_eq(pool_with("'autoscale':{'min':2,'max':9}", "")->shards, 2);
    cr_assert_eq(pool_with("'autoscale':{'min':2,'max':9}", "'size':7")->shards, 7);
    cr_assert_eq(pool_with("'shards':3", "'size':7")->shards, 3);
}

Test(pool, knows_its_shards_by_name)
{
    cr_assert_eq(sf_pool_index("shard-0"), 0);
    cr_assert_eq(sf_pool_index(sf_pool_shard_name(999).text), 999);
    const char *const others[] = {
        "shard-",   "shard-01", "shard--1",   "shard-+1",
        "shard-1a", "a",        "shard-1000", "shard-99999999999999999999"};
    for (size_t i = 0; i < SF_COUNT_OF(others); i++)
        cr_assert_eq(sf_pool_index(others[i]), -1, "%s", others[i]);
}

Test(pool, needs_a_leader_past_its_size_until_the_webhook_says_otherwise)
{
    cr_assert(sf_pool_needs_leader(pool_with("'shards':2", "'size':1"), "shard-1"));
    cr_assert(sf_pool_needs_leader(pool_with("'shards':2", "'size':4"), "shard-3"));

    const struct sf_ring_pool *pool = pool_with("'shards':2", "'size':2,'retiring':['shard-3']");
    cr_assert(sf_pool_needs_leader(pool, "shard-3"));
    cr_assert_not(sf_pool_needs_leader(pool, "shard-2"));
    cr_assert_not(sf_pool_needs_leader(pool, "other"));
    cr_assert_eq(sf_pool_extent(pool), 4);
}

Test(pool, places_past_its_size_only_as_a_last_resort)
{
    const struct sf_ring *ring = ring_with("'pool':{'shards':1}");
    for (int i = 0; i < 20; i++) {
        struct sf_subject widget = widget_in("n", textf("w%d", i));
        cr_assert_str_eq(sf_place(roster_of(ring, "shard-0 shard-1"), &widget)->name, "shard-0");
        cr_assert_str_eq(sf_place(roster_of(ring, "shard-0! shard-1"), &widget)->name, "shard-1");
    }
    cr_assert_eq(sf_shard_weight(ring, "big"), 1);
    cr_assert_eq(sf_shard_weight(ring_with(""), "shard-1"), 1);
}
