#include "webhook/pool/retirement.h"

#include <stdio.h>

static bool note_name(struct sf_remnants *remnants, const struct sf_ring *ring, const char *shard)
{
    bool is_shed = sf_pool_has_shed(&ring->pool, shard);
    if (is_shed)
        remnants->named[sf_pool_index(shard)] = true;
    return is_shed;
}

void sf_remnants_add_bound(struct sf_remnants *remnants, const struct sf_ring *ring,
                           const char *shard)
{
    remnants->leaving += note_name(remnants, ring, shard);
}

void sf_remnants_add(struct sf_remnants *remnants, const struct sf_ring *ring,
                     const struct sf_shard *home, const char *plural, const char *key,
                     enum sf_reason reason)
{
    if (!note_name(remnants, ring, home->name) || !sf_shard_is_running(home->state))
        return;
    if (reason != SF_REASON_PINNED && reason != SF_REASON_NO_SHARD) {
        remnants->leaving += reason != SF_REASON_IN_PLACE; /* that one stays with its owner */
    } else if (remnants->staying++ == 0) {
        remnants->reason = reason;
        snprintf(remnants->shard, sizeof remnants->shard, "%s", home->name);
        snprintf(remnants->object, sizeof remnants->object, "%s %s", plural, key);
    }
}

struct sf_retirement sf_retirement_resume(const struct sf_ring_pool *pool)
{
    struct sf_retirement retirement = {.size = pool->observed_shards};
    for (size_t i = 0; i < pool->retiring_count; i++)
        retirement.retiring[pool->retiring[i]] = true;
    return retirement;
}

void sf_retirement_update(struct sf_retirement *retirement, const struct sf_roster *roster,
                          const struct sf_remnants *remnants)
{
    int64_t size = roster->ring->pool.shards;
    bool is_current = remnants && remnants->generation == sf_generation(roster->ring->object);
    for (int64_t i = 0; i < SF_MAX_POOL_SHARDS; i++) {
        bool retiring = i >= size && sf_retirement_keeps(retirement, i);
        if (i >= size && is_current)
            retiring = remnants->named[i] &&
                       (retiring || sf_shard_is_running(
                                        sf_roster_find(roster, sf_pool_shard_name(i).text).state));
        retirement->retiring[i] = retiring;
    }
    retirement->size = size;
}

int64_t sf_retirement_count(const struct sf_retirement *retirement)
{
    int64_t count = 0;
    for (int64_t i = 0; i < SF_MAX_POOL_SHARDS; i++)
        count += retirement->retiring[i];
    return count;
}

bool sf_retirement_keeps(const struct sf_retirement *retirement, int64_t index)
{
    return index >= 0 && (index < retirement->size || retirement->retiring[index]);
}
