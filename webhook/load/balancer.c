#include "webhook/load/balancer.h"

#include "base/duration.h"
#include "base/text.h"
#include "webhook/load/backlog.h"
#include "webhook/load/steady.h"

struct known_leader {
    struct sf_shard_history history;
    bool seen; /* in this step */
    UT_hash_handle hh;
    char name[]; /* of its shard, and then its own */
};

struct sf_balancer {
    struct known_leader *leaders;
    struct sf_ledger ledger;
    struct sf_bouts bouts;
    size_t keepers; /* shards that were keeping their objects, at the last step */
};

static void free_leader(struct known_leader *leader)
{
    free(leader->history.trends);
    free(leader);
}

static struct sf_shard_history *history_of(struct sf_balancer *balancer, const char *name)
{
    struct known_leader *leader;
    HASH_FIND_STR(balancer->leaders, name, leader);
    if (!leader) {
        leader = SF_NEW_NAMED(struct known_leader, name, name);
        leader->history = (struct sf_shard_history){
            .in_flux_ms = -SF_NEVER, .backlogged_ms = -SF_NEVER, .over_since_ms = SF_NEVER};
        HASH_ADD_STR(balancer->leaders, name, leader);
    }
    leader->seen = true;
    return &leader->history;
}

static void forget_unseen_leaders(struct sf_balancer *balancer)
{
    struct known_leader *leader, *next;
    HASH_ITER (hh, balancer->leaders, leader, next) {
        if (leader->seen) {
            leader->seen = false;
        } else {
            HASH_DEL(balancer->leaders, leader);
            free_leader(leader);
        }
    }
}

/* A failover gives every shard objects whose load it has yet to measure, and can be over between
 * two steps. */
static bool notice_failover(struct sf_balancer *balancer, const struct sf_roster *roster)
{
    size_t before = balancer->keepers;
    bool is_under_way = false;
    balancer->keepers = 0;
    for (size_t i = 0; i < roster->count; i++) {
        enum sf_shard_state state = roster->shards[i].state;
        is_under_way = is_under_way || state == SF_SHARD_FAILING_OVER;
        balancer->keepers += state != SF_SHARD_FAILING_OVER && state != SF_SHARD_DOWN;
    }
    return is_under_way || balancer->keepers < before;
}

static void start_row(struct sf_balancer *balancer, struct sf_sheet *sheet, size_t index,
                      const struct sf_shard_reading *reading, bool in_failover)
{
    const struct sf_shard *shard = &sheet->roster->shards[index];
    int64_t weight = sf_shard_weight(sheet->roster->ring, shard->name);
    if (shard->state != SF_SHARD_LIVE || weight == 0)
        return;
    if (!reading->summary) {
        sheet->plan.unreported = shard->name;
        return;
    }
    struct sf_shard_history *history = history_of(
        balancer, sf_arena_format(sheet->arena, "%s %s", shard->name, reading->summary->leader));
    sheet->rows[index] = (struct sf_sheet_row){shard->name, reading->summary, history,
                                               reading->measured_ms, (double)weight};
    if (reading->in_flux || in_failover) {
        history->in_flux_ms = sheet->now_ms;
        /* The fleet has changed, so it is not that the last bouts were in vain. */
        balancer->bouts = (struct sf_bouts){0};
    }
}

struct sf_load_plan sf_balancer_step(struct sf_balancer *balancer, const struct sf_roster *roster,
                                     const struct sf_shard_reading *readings, int64_t now_ms,
                                     struct sf_arena *arena)
{
    struct sf_sheet sheet = {roster, &balancer->ledger, arena, now_ms,
                             sf_arena_alloc(arena, roster->count + 1, sizeof *sheet.rows)};
    bool in_failover = notice_failover(balancer, roster);
    for (size_t i = 0; i < roster->count; i++)
        start_row(balancer, &sheet, i, &readings[i], in_failover);
    forget_unseen_leaders(balancer);
    sf_ledger_forget_old(&balancer->ledger, now_ms);
    if (sheet.plan.unreported || !roster->ring->balances_load || roster->ring->never_rebalances)
        return sheet.plan;

    sf_sheet_fill(&sheet);
    sf_share_backlogs(&sheet);
    sf_even_out_load(&sheet, &balancer->bouts);
    sf_arena_keep(arena, sheet.plan.moves, free);
    return sheet.plan;
}

void sf_balancer_moved(struct sf_balancer *balancer, const char *object, bool arrived,
                       int64_t ended_ms)
{
    sf_ledger_end(&balancer->ledger, object, arrived, ended_ms);
}

struct sf_load_plan sf_balancer_preview(const struct sf_roster *roster,
                                        const struct sf_shard_reading *readings, int64_t now_ms,
                                        struct sf_arena *arena)
{
    struct sf_balancer *balancer = sf_balancer_new();
    balancer->bouts.impatient = true;
    struct sf_load_plan plan = sf_balancer_step(balancer, roster, readings, now_ms, arena);
    sf_balancer_free(balancer);
    return plan;
}

struct sf_balancer *sf_balancer_new(void)
{
    return SF_NEW(struct sf_balancer);
}

void sf_balancer_free(struct sf_balancer *balancer)
{
    SF_HASH_FREE_ALL(balancer->leaders, free_leader);
    sf_ledger_clear(&balancer->ledger);
    free(balancer);
}
