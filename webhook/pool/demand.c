#include "webhook/pool/demand.h"

#include "base/duration.h"

#include <math.h>
#include <stdio.h>

#define MOST 0.5       /* of a shard's busy workers */
#define NEARLY_ALL 0.8 /* likewise */

enum {
    SETTLE_MS = 2 * SF_LOAD_RECENT_MS, /* a new leader's figures say little before this */
    START_UP_MS = 10 * 60 * 1000,      /* after which resyncs are part of the ordinary load */
};

int64_t sf_pool_late_ms(const struct sf_ring_pool *pool)
{
    return sf_max(pool->target_wait_ms / 2, 1);
}

static int64_t curable_ms(const struct sf_controller_load *load)
{
    return load->backlog_ms - load->capped_ms - load->throttled_ms - load->resync_ms;
}

/* A tenant that is on all the shards that it may use gains nothing from another. */
static bool is_confined(const struct sf_ring *ring, const struct sf_load *load)
{
    if (!ring->shards_per_tenant || (int64_t)ring->shards_per_tenant > ring->pool.shards)
        return false;
    for (size_t i = 0; i < load->figures.tenant_count; i++) {
        const struct sf_tenant_load *tenant = &load->figures.tenants[i];
        if (tenant->name[0] && tenant->queued && tenant->busy > NEARLY_ALL * load->total.busy)
            return true;
    }
    return false;
}

/* One object takes most of a shard, and the rest of its work would fit beside it. */
static bool has_hot_object(const struct sf_load *load)
{
    if (!load->figures.object_count)
        return false;
    const struct sf_object_load *costliest = &load->figures.objects[0];
    const struct sf_controller_load *controller = &load->figures.controllers[costliest->controller];
    return costliest->load > NEARLY_ALL * (double)controller->workers &&
           (double)curable_ms(controller) <= costliest->cost_ms;
}

/* What keeps more shards from curing this one's wait; SF_SIZING_STEADY if nothing does. */
static enum sf_sizing_reason obstacle_on(const struct sf_ring *ring, const struct sf_load *load)
{
    const struct sf_controller_load *total = &load->total;
    int64_t late_ms = sf_pool_late_ms(&ring->pool);
    int64_t curable = curable_ms(total);
    bool lacks_workers = total->worker_wait_ms > late_ms;
    if (!lacks_workers && (!total->queued || sf_max(total->wait_ms, total->oldest_ms) <= late_ms))
        return SF_SIZING_STEADY;
    if (total->throttled_ms > curable || total->blocked > MOST * total->busy)
        return SF_SIZING_BUDGET;
    if (total->resync_ms > curable && load->figures.span_ms < START_UP_MS)
        return SF_SIZING_STARTING_UP;
    if (!lacks_workers)
        return total->capped_ms ? SF_SIZING_TENANT_CAPPED : SF_SIZING_STEADY;
    if (is_confined(ring, load))
        return SF_SIZING_TENANT_CONFINED;
    return has_hot_object(load) ? SF_SIZING_HOT_OBJECT : SF_SIZING_STEADY;
}

static void note_obstacle(struct sf_demand *pool, enum sf_sizing_reason obstacle, const char *shard)
{
    if (obstacle <= pool->obstacle)
        return;
    pool->obstacle = obstacle;
    snprintf(pool->obstacle_shard, sizeof pool->obstacle_shard, "%s", shard);
}

/* The shard alone, as if it were a pool. */
static struct sf_demand in_shards(const struct sf_load *load)
{
    struct sf_demand shard = {0};
    for (size_t i = 0; i < load->figures.controller_count; i++) {
        const struct sf_controller_load *controller = &load->figures.controllers[i];
        double workers = (double)controller->workers;
        double use = fmin(controller->busy / workers, 1);
        if (use > shard.use) {
            shard.use = use;
            shard.blocked = use * controller->blocked / controller->busy;
        }
        shard.steady = fmax(shard.steady, controller->load / workers);
        shard.backlog_ms = fmax(shard.backlog_ms, (double)curable_ms(controller) / workers);
        shard.queued = fmax(shard.queued, (double)controller->queued / workers);
    }
    return shard;
}

static void add_live(struct sf_demand *pool, const struct sf_ring *ring, const char *name,
                     const struct sf_load *load)
{
    struct sf_demand shard = in_shards(load);
    pool->sharing++;
    pool->measured_ms += load->measured_us / 1000;
    pool->youngest_ms = sf_min(pool->youngest_ms, load->figures.span_ms);
    pool->use += shard.use;
    pool->blocked += shard.blocked;
    pool->steady += shard.steady;
    pool->most_steady = fmax(pool->most_steady, shard.steady);

    enum sf_sizing_reason obstacle = obstacle_on(ring, load);
    note_obstacle(pool, load->figures.span_ms < SETTLE_MS ? SF_SIZING_SETTLING : obstacle, name);
    if (obstacle != SF_SIZING_STEADY)
        return;
    pool->wait_ms = sf_max(pool->wait_ms, load->total.worker_wait_ms);
    pool->summed_wait_ms += load->total.worker_wait_ms;
    pool->backlog_ms += shard.backlog_ms;
    pool->queued += shard.queued;
}

struct sf_demand sf_demand_of(const struct sf_roster *roster, const struct sf_load *loads)
{
    const struct sf_ring *ring = roster->ring;
    struct sf_demand pool = {.youngest_ms = SF_NEVER};
    bool is_present[SF_MAX_POOL_SHARDS] = {0};
    for (size_t i = 0; i < roster->count; i++) {
        const struct sf_shard *shard = &roster->shards[i];
        int64_t index = sf_pool_index(shard->name);
        if (index < 0 || !sf_shard_is_running(shard->state))
            continue;
        is_present[index] = true;
        if (index >= ring->pool.shards)
            pool.use += in_shards(&loads[i]).use;
        else if (sf_shard_is_dedicated(ring, shard) || !sf_shard_weight(ring, shard->name))
            pool.apart++;
        else if (shard->state != SF_SHARD_LIVE)
            note_obstacle(&pool, SF_SIZING_SETTLING, shard->name);
        else if (!loads[i].figures.controller_count)
            note_obstacle(&pool, SF_SIZING_NO_REPORT, shard->name);
        else
            add_live(&pool, ring, shard->name, &loads[i]);
    }
    for (int64_t index = 0; index < ring->pool.shards; index++) {
        if (!is_present[index])
            note_obstacle(&pool, SF_SIZING_AWAITING_SHARD, sf_pool_shard_name(index).text);
    }
    pool.measured_ms /= sf_max(pool.sharing, 1);
    return pool;
}
