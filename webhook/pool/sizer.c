/* Growing. Busy workers cannot show more demand than there are workers, so the rest is read from
 * how fast the backlog grows between two looks. A queue holds each key once, so under a lasting
 * overload the backlog stops growing too; then the pool doubles until it is no longer full.
 *
 * Shrinking. Each step notes the size that would have been enough, and the pool wants the greatest
 * of those within the calm time. Only waiting makes it grow and only idleness makes it shrink, with
 * a wide band between. If it still has to undo a shrinking, the calm time doubles,
 * and each shrinking that lasts halves it again. */
#include "webhook/pool/sizer.h"

#include "base/duration.h"

#include <math.h>
#include <stdio.h>

/* Shares of a shard's workers. */
#define AIMED_USE 0.8
#define FULL_USE 0.9
#define LEAST_USE_TO_GROW 0.4 /* below it the trouble is where the objects are */
#define LEAST_ROOM 0.05       /* what any shard can take on, however busy */
/* The share of the late wait that a smaller pool must be expected to keep under. */
#define CALM_WAIT 0.7

enum {
    CONFIRM_MS = 3000,   /* between the two looks */
    LASTING_MS = 20000,  /* after which a wait is not by chance */
    CATCH_UP_MS = 30000, /* in which a backlog should be worked off */
    SPREAD_MS = 30000,   /* for objects to reach a new shard */
    START_MS = 15000,    /* for new pods to lead, while the backlog goes on growing */
    MOST_GROWTH = 10,    /* fold, in one step */

    CALM_TARGETS = 60, /* the calm time, in target waits */
    LEAST_CALM_MS = 10 * 1000,
    MOST_CALM_MS = 15 * 60 * 1000,
    SMOOTHING_PARTS = 10, /* of the calm time */
    MOST_REGRETS = 3,
    PROOF_CALMS = 4, /* a shrinking that lasts so many calm times was right */
};

static const struct {
    const char *name;
    const char *text; /* it follows the name of a shard, if the sizing has one */
} reasons[] = {
    [SF_SIZING_STEADY] = {"Steady", "nothing is late, and no shard has been surplus for long"},
    [SF_SIZING_UNDERUSED] = {"Underused", "fewer shards would have been enough for some time"},
    [SF_SIZING_LATE] = {"Late", "changes wait for a worker for over half of targetWait"},
    [SF_SIZING_CATCHING_UP] = {"CatchingUp", "changes wait, but the backlog will soon be gone"},
    [SF_SIZING_UNEVEN] = {"Uneven", "changes wait on some shards while others have room; see "
                                    "`shardfleet top`, pins and spec.balance"},
    [SF_SIZING_HOT_OBJECT] = {"HotObject", "is taken up by one object, which no shard can share"},
    [SF_SIZING_TENANT_CONFINED] = {"TenantConfined", "is taken up by one tenant, which "
                                                     "shardsPerTenant keeps off other shards"},
    [SF_SIZING_TENANT_CAPPED] = {"TenantCapped", "has work waiting only for a tenant's cap"},
    [SF_SIZING_STARTING_UP] = {"StartingUp", "is working through its objects after a start"},
    [SF_SIZING_BUDGET] = {"BudgetLimited", "is held up by the API budget or the rate of "
                                           "reconciles, and not by a lack of workers"},
    [SF_SIZING_AWAITING_SHARD] = {"AwaitingShard", "has yet to get a leader"},
    [SF_SIZING_SETTLING] = {"Settling", "is changing its leader, or has only just got one"},
    [SF_SIZING_NO_REPORT] = {"NoReport", "reports no usable load; a new leader soon will, but a "
                                         "wrapped shard or one of an earlier release never does"},
};

const char *sf_sizing_reason_name(enum sf_sizing_reason reason)
{
    return reasons[reason].name;
}

const char *sf_sizing_message(const struct sf_sizing *sizing, struct sf_arena *arena)
{
    return sf_arena_format(arena, "%s%s%s", sizing->shard, sizing->shard[0] ? " " : "",
                           reasons[sizing->reason].text);
}

int64_t sf_sizing_bounded(const struct sf_sizing *sizing, const struct sf_ring_pool *pool)
{
    return sf_min(sf_max(sizing->shards, pool->min), pool->max);
}

static int64_t whole_shards(double shards)
{
    return (int64_t)ceil(fmin(fmax(shards, 1), SF_MAX_POOL_SHARDS));
}

static int64_t calm_ms(const struct sf_sizer *sizer, const struct sf_ring_pool *pool)
{
    int64_t usual_ms = sf_min(pool->target_wait_ms, MOST_CALM_MS) * CALM_TARGETS;
    return sf_min(sf_max(usual_ms, LEAST_CALM_MS), MOST_CALM_MS) << sizer->regrets;
}

/* Growing */

/* How many shards should share a load that is late. `trend` is the backlog's growth, in shards. */
static int64_t shards_to_catch_up(const struct sf_demand *demand, double trend,
                                  const struct sf_ring_pool *pool)
{
    double sharing = (double)demand->sharing;
    double use = demand->use - demand->blocked;
    if (use < LEAST_USE_TO_GROW * sharing)
        return demand->sharing;
    double catch_up_ms = (double)sf_max(CATCH_UP_MS, pool->target_wait_ms);
    double backlog_ms = demand->backlog_ms + fmax(trend, 0) * START_MS;
    double shards = (use + trend) / AIMED_USE + backlog_ms / catch_up_ms;
    if (use >= FULL_USE * sharing)
        shards =
            fmax(shards, fmin(2 * sharing, demand->backlog_ms / (double)sf_pool_late_ms(pool)));
    shards = fmin(shards, fmin(use + demand->queued, MOST_GROWTH * sharing));
    /* With room in all and none on one, another shard takes a part of that one's objects. */
    bool is_spread = demand->youngest_ms >= SPREAD_MS;
    return sf_max(whole_shards(shards), demand->sharing + is_spread);
}

static void look_at_backlog(struct sf_sizer *sizer, const struct sf_demand *demand, int64_t now_ms)
{
    sizer->looked_ms = now_ms;
    sizer->before = *demand;
}

/* In a pool that has room, chance alone makes a short queue on some shard now and then. */
static bool is_pressed(const struct sf_sizer *sizer, const struct sf_ring_pool *pool,
                       const struct sf_demand *demand, int64_t now_ms)
{
    return sizer->is_late &&
           (demand->use >= FULL_USE * (double)demand->sharing ||
            demand->wait_ms > pool->target_wait_ms || now_ms >= sizer->late_ms + LASTING_MS);
}

static void follow_wait(struct sf_sizer *sizer, const struct sf_ring_pool *pool,
                        const struct sf_demand *demand, int64_t now_ms)
{
    bool is_late = demand->wait_ms > sf_pool_late_ms(pool);
    if (is_late && !sizer->is_late)
        sizer->late_ms = now_ms;
    /* The two looks must be at the same leaders, by clocks that have not been set back. */
    if (!sizer->is_late || demand->obstacle >= SF_SIZING_AWAITING_SHARD ||
        demand->sharing != sizer->before.sharing || demand->measured_ms < sizer->before.measured_ms)
        look_at_backlog(sizer, demand, now_ms);
    sizer->is_late = is_late;
}

static void raise_to(struct sf_sizer *sizer, int64_t shards)
{
    sizer->regrets += sizer->shrunk_ms != -SF_NEVER && sizer->regrets < MOST_REGRETS;
    sizer->shrunk_ms = -SF_NEVER;
    sizer->raised = sf_min(sf_max(sizer->raised, shards), SF_MAX_POOL_SHARDS);
}

/* Until it has looked twice, it keeps the reason that it had. */
static enum sf_sizing_reason consider_growing(struct sf_sizer *sizer,
                                              const struct sf_ring_pool *pool,
                                              const struct sf_demand *demand, int64_t now_ms)
{
    int64_t elapsed_ms = demand->measured_ms - sizer->before.measured_ms;
    if (elapsed_ms < CONFIRM_MS || now_ms < sizer->looked_ms + CONFIRM_MS)
        return sizer->sizing.reason <= SF_SIZING_UNEVEN ? sizer->sizing.reason : SF_SIZING_LATE;

    double trend = (demand->backlog_ms - sizer->before.backlog_ms) / (double)elapsed_ms;
    look_at_backlog(sizer, demand, now_ms);
    bool is_catching_up = demand->backlog_ms + trend * CATCH_UP_MS <= 0;
    int64_t shards = is_catching_up ? 0 : shards_to_catch_up(demand, trend, pool);
    if (shards > demand->sharing) {
        raise_to(sizer, shards + demand->apart);
        return SF_SIZING_LATE;
    }
    sizer->raised = 0;
    if (is_catching_up)
        return SF_SIZING_CATCHING_UP;
    return demand->sharing > 1 ? SF_SIZING_UNEVEN : SF_SIZING_LATE;
}

/* Shrinking */

/* The fewest shards that have room for the use, also on the busiest of them, and that would keep
 * a burst's wait short. */
static int64_t shards_enough(const struct sf_sizer *sizer, const struct sf_ring_pool *pool,
                             const struct sf_demand *demand)
{
    double sharing = (double)demand->sharing;
    double room = fmax(FULL_USE - demand->most_steady, LEAST_ROOM);
    double for_use = sizer->use / AIMED_USE;
    double for_busiest = demand->steady / (room + demand->steady / sharing);
    double for_wait = (double)demand->summed_wait_ms / (CALM_WAIT * (double)sf_pool_late_ms(pool));
    return demand->apart + whole_shards(fmax(for_use, fmax(for_busiest, for_wait)));
}

static void note_need(struct sf_sizer *sizer, int64_t shards, int64_t when_ms)
{
    for (int64_t size = 1; size <= sf_min(shards, sizer->size); size++)
        sizer->needed_ms[size] = sf_max(sizer->needed_ms[size], when_ms);
}

static int64_t needed_since(const struct sf_sizer *sizer, int64_t since_ms)
{
    int64_t size = sizer->size;
    while (size > 1 && sizer->needed_ms[size] <= since_ms)
        size--;
    return size;
}

/* A step */

/* Whoever changed it, a larger size lasts a calm time, and a smaller one a quarter of that. */
static void follow_size(struct sf_sizer *sizer, const struct sf_ring_pool *pool, int64_t now_ms)
{
    int64_t before = sizer->size;
    if (!before)
        sizer->shrunk_ms = sizer->stepped_ms = -SF_NEVER;
    sizer->size = pool->shards;
    if (sizer->size > before)
        note_need(sizer, sizer->size, now_ms);
    if (sizer->size < before) {
        note_need(sizer, sizer->size, now_ms - calm_ms(sizer, pool) * 3 / 4);
        sizer->shrunk_ms = now_ms;
    }
    if (sizer->size >= sizer->raised)
        sizer->raised = 0;
    if (sizer->shrunk_ms != -SF_NEVER &&
        now_ms > sizer->shrunk_ms + PROOF_CALMS * calm_ms(sizer, pool)) {
        sizer->regrets -= sizer->regrets > 0;
        sizer->shrunk_ms = -SF_NEVER;
    }
}

static void follow_use(struct sf_sizer *sizer, const struct sf_ring_pool *pool, double use,
                       int64_t now_ms)
{
    double parts =
        (double)(now_ms - sizer->stepped_ms) * SMOOTHING_PARTS / (double)calm_ms(sizer, pool);
    sizer->use += (use - sizer->use) * fmin(parts, 1);
    sizer->stepped_ms = now_ms;
}

struct sf_sizing sf_sizer_step(struct sf_sizer *sizer, const struct sf_roster *roster,
                               const struct sf_load *loads, int64_t now_ms)
{
    const struct sf_ring_pool *pool = &roster->ring->pool;
    struct sf_demand demand = sf_demand_of(roster, loads);
    follow_size(sizer, pool, now_ms);
    follow_use(sizer, pool, demand.use, now_ms);
    follow_wait(sizer, pool, &demand, now_ms);

    /* A pool whose new shards cannot be scheduled must still be able to give them up. A shard has
     * a budget of its own, so fewer shards would make a lack of that worse. */
    bool is_blind = demand.obstacle >= SF_SIZING_SETTLING || !demand.sharing;
    bool is_late = is_pressed(sizer, pool, &demand, now_ms);
    bool must_stay = is_blind || is_late || demand.obstacle == SF_SIZING_BUDGET;
    note_need(sizer, must_stay ? sizer->size : shards_enough(sizer, pool, &demand), now_ms);

    struct sf_sizing sizing = {.reason = demand.obstacle};
    if (is_late && demand.obstacle < SF_SIZING_AWAITING_SHARD) {
        sizing.reason = consider_growing(sizer, pool, &demand, now_ms);
    } else {
        sizer->raised = is_late || is_blind ? sizer->raised : 0;
        snprintf(sizing.shard, sizeof sizing.shard, "%s", demand.obstacle_shard);
    }
    sizing.shards = sf_max(sizer->raised, needed_since(sizer, now_ms - calm_ms(sizer, pool)));
    if (sizing.shards < sizer->size)
        sizing = (struct sf_sizing){sizing.shards, SF_SIZING_UNDERUSED};
    sizer->sizing = sizing;
    return sizing;
}
