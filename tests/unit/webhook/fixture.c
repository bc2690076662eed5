#include "fixture.h"

#include "base/alloc.h"
#include "kube/object.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

sf_value json_of(const char *text)
{
    char *json = textf("%s", text);
    for (char *quote = strchr(json, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    sf_value value = sf_parse(json, strlen(json));
    cr_assert(value.json, "not JSON: %s", json);
    return value;
}

struct sf_roster roster_with(const char *more_spec)
{
    static const struct sf_shard shards[] = {
        {.name = "a", .state = SF_SHARD_LIVE, .leader = "one"},
        {.name = "acme-0", .state = SF_SHARD_LIVE, .leader = "two", .dedicated = true},
        {.name = "b", .state = SF_SHARD_LIVE, .leader = "three"},
    };
    const char *leases =
        strstr(more_spec, "LeaderElection") ? ",'leases':[{'namespace':'n','name':'l'}]" : "";
    const sf_object *object = sf_object_new(
        json_of(
            textf("{'metadata':{'name':'r','uid':'ring-uid'},'spec':{'leaseNamespace':'n',"
                  "'resources':[{'group':'g.io','resource':'widgets',"
                  "'owns':[{'group':'','resource':'configmaps'}]}],"
                  "'shards':[{'name':'b','weight':0%s},{'name':'acme-0','tenants':['acme']%s}]%s}}",
                  leases, leases, more_spec)),
        "shardfleet.io/v1alpha1", "ShardRing");
    struct sf_ring *ring = NULL;
    struct sf_error err;
    cr_assert_eq(sf_ring_parse(object, &ring, &err), SF_OK, "%s", err.message);
    sf_object_unref(object);
    sf_ring_keep(test_arena(), ring);
    return (struct sf_roster){ring, shards, SF_COUNT_OF(shards)};
}
