#include "base/alloc.h"
#include "kube/object.h"
#include "support/scratch.h"
#include "webhook/pool/retirement.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(retirement, .fini = test_finish, .timeout = 60);

static struct sf_ring ring;
static struct sf_shard shards[] = {{"shard-0"}, {"shard-1"}, {"shard-2"}, {"shard-3"}};
static const struct sf_roster roster = {&ring, shards, SF_COUNT_OF(shards)};

/* Returns what a search that begins now and finds nothing would say. */
static struct sf_remnants resize(int64_t size)
{
    static int generation;
    const char *json = textf("{\"metadata\":{\"name\":\"r\",\"generation\":%d}}", ++generation);
    ring.object = sf_object_new(sf_parse(json, strlen(json)), "v1", "ShardRing");
    sf_object_keep(test_arena(), ring.object);
    ring.pool.shards = size;
    return (struct sf_remnants){generation};
}

static struct sf_retirement at_size(int64_t size)
{
    return sf_retirement_resume(&(struct sf_ring_pool){.observed_shards = size});
}

Test(retirement, waits_for_a_search_that_began_after_the_shrinking)
{
    struct sf_retirement retirement = at_size(4);
    struct sf_remnants earlier = resize(4);
    struct sf_remnants later = resize(2);
    sf_retirement_update(&retirement, &roster, &earlier);
    cr_assert_eq(sf_retirement_count(&retirement), 2);

    sf_remnants_add_bound(&later, &ring, "shard-3");
    sf_retirement_update(&retirement, &roster, &later);
    cr_assert(sf_retirement_keeps(&retirement, 3));
    cr_assert_not(sf_retirement_keeps(&retirement, 2));
}

Test(retirement, ends_when_the_pool_grows_again)
{
    struct sf_retirement retirement = at_size(4);
    resize(1);
    sf_retirement_update(&retirement, &roster, NULL);
    resize(3);
    sf_retirement_update(&retirement, &roster, NULL);
    cr_assert_eq(retirement.size, 3);
    cr_assert_eq(sf_retirement_count(&retirement), 1);
}

Test(retirement, is_carried_on_by_the_next_webhook)
{
    struct sf_retirement retirement = sf_retirement_resume(&(struct sf_ring_pool){
        .observed_shards = 2, .retiring = (const int64_t[]){3}, .retiring_count = 1});
    resize(1);
    sf_retirement_update(&retirement, &roster, NULL);
    cr_assert(retirement.retiring[1] && !retirement.retiring[2] && retirement.retiring[3]);
}

Test(retirement, resumes_for_a_late_object_but_raises_no_shard_that_is_gone)
{
    struct sf_retirement retirement = at_size(2);
    struct sf_remnants found = resize(2);
    shards[2].state = SF_SHARD_WAITING;
    shards[3].state = SF_SHARD_DOWN;
    for (size_t i = 0; i < SF_COUNT_OF(shards); i++)
        sf_remnants_add(&found, &ring, &shards[i], "widgets", "n/w", SF_REASON_PINNED);
    sf_retirement_update(&retirement, &roster, &found);
    cr_assert(retirement.retiring[2] && !retirement.retiring[3]);
    cr_assert_eq(found.staying, 1);
    cr_assert_str_eq(found.shard, "shard-2");
}
