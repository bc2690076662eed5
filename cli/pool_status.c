#include "cli/pool_status.h"

#include "base/json.h"
#include "cli/snapshot.h"

#include <inttypes.h>

/* Why the pool cannot reach its size, or NULL. */
static const char *problem_of(const struct sf_ring *ring, struct sf_arena *arena)
{
    return sf_json_string(arena,
                          sf_member(sf_ring_condition(ring->object, "Scaled", "False"), "message"));
}

static void show_size(const struct sf_ring_pool *pool, sf_value status, struct sf_page *page)
{
    sf_page_add(page, SF_PLAIN, "Pool: %s", sf_page_count(page, (size_t)pool->shards, "shard"));
    if (pool->autoscales)
        sf_page_add(page, SF_PLAIN, " (autoscaled, %" PRId64 " to %" PRId64 ")", pool->min,
                    pool->max);
    if (pool->retiring_count)
        sf_page_add(page, SF_WARNING, ", %zu more retiring", pool->retiring_count);
    int64_t spares = sf_to_int(sf_member(status, "spares"), -1);
    if (spares >= 0)
        sf_page_add(page, spares < pool->spares ? SF_WARNING : SF_PLAIN, ", %s",
                    sf_page_count(page, (size_t)spares, "spare"));
    sf_page_end_line(page);
}

void sf_pool_status_show(const struct sf_ring *ring, struct sf_page *page)
{
    if (!ring->pool.shards)
        return;
    sf_value status = sf_get(ring->object, "/status/pool");
    show_size(&ring->pool, status, page);

    int64_t wanted = sf_to_int(sf_member(status, "wantedShards"), 0);
    const char *reason = sf_json_string(&page->arena, sf_member(status, "reason"));
    const char *message = sf_json_string(&page->arena, sf_member(status, "message"));
    if (reason && message)
        sf_page_line(page, wanted > ring->pool.shards ? SF_WARNING : SF_PLAIN,
                     "Its load calls for %" PRId64 " (%s): %s", wanted, reason, message);
    const char *problem = problem_of(ring, &page->arena);
    if (problem)
        sf_page_line(page, SF_BAD, "Not scaled: %s", problem);
}

sf_value sf_pool_status_json(const struct sf_ring *ring, struct sf_arena *arena)
{
    if (!ring->pool.shards)
        return SF_JSON("null");
    sf_doc *doc = sf_json_doc(arena);
    SF_EACH (member, sf_get(ring->object, "/status/pool"))
        sf_set_entry_value(doc, "", sf_json_string(arena, member.key), member.value);
    sf_set_int(doc, "/size", ring->pool.shards);
    sf_set_string(doc, "/problem", problem_of(ring, arena));
    return sf_doc_value(doc);
}
