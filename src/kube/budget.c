#include "kube/budget.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/metrics.h"
#include "kube/bucket.h"
#include "kube/fleet_budget.h"
#include "kube/turns.h"

#include <assert.h>

static const struct sf_metric qps_metric = {
    "shardfleet_budget_qps", SF_GAUGE,
    "Requests per second that this process may make now, or 0 with the budget off."};
static const struct sf_metric degraded_metric = {
    "shardfleet_budget_degraded", SF_GAUGE,
    "1 while a fleet budget has no Redis, and this shard takes an equal part of it."};
static const struct sf_metric waiting_metric = {
    "shardfleet_budget_waiting", SF_GAUGE, "Requests that wait for a token.", {"lane"}};

/* Workers make their urgent calls one after another, so the lane is often empty for a moment in
 * the middle of a burst. Background writes would spend the saved tokens in those gaps. So for this
 * long after an urgent call, they leave this much of the bucket alone, apart from their share. */
enum {
    RESERVE_MS = 250
};
static const double RESERVE_FRACTION = 0.9;

/* Requests that draw on the same tokens: those of one kind, or all of them. */
struct allowance {
    UT_hash_handle hh;
    char *kind;
    struct sf_budget *budget;
    struct sf_turns turns;
    struct sf_bucket bucket; /* these two are idle in scope `fleet` */
    struct sf_timer timer;
    int64_t reserved_until_ms;
};

struct sf_ticket {
    struct sf_waiter waiter;
    struct allowance *allowance;
    void (*granted)(void *user);
    void *user;
};

struct sf_budget {
    struct sf_loop *loop;
    double qps;
    int64_t burst;
    enum sf_budget_scope scope;
    struct allowance *allowances;
    struct sf_fleet_budget *fleet;
};

static bool take_token(struct allowance *allowance)
{
    struct sf_fleet_budget *fleet = allowance->budget->fleet;
    return fleet ? sf_fleet_budget_take(fleet) : sf_bucket_take(&allowance->bucket, sf_now_us());
}

/* When the saved tokens are free for whoever is next. It may be in the past. */
static int64_t unreserved_ms(const struct allowance *allowance)
{
    if (allowance->budget->fleet || !sf_turns_can_wait(&allowance->turns))
        return 0;
    return sf_min(allowance->reserved_until_ms,
                  sf_bucket_level_ms(&allowance->bucket, RESERVE_FRACTION));
}

static void await_tokens(struct allowance *allowance)
{
    size_t waiting = sf_turns_waiting(&allowance->turns);
    if (allowance->budget->fleet)
        sf_fleet_budget_want(allowance->budget->fleet, waiting);
    else
        sf_timer_at(&allowance->timer, waiting > 0 ? sf_max(sf_bucket_ready_ms(&allowance->bucket),
                                                            unreserved_ms(allowance))
                                                   : SF_NEVER);
}

static void serve(void *user)
{
    struct allowance *allowance = user;
    while (sf_turns_waiting(&allowance->turns) > 0 && unreserved_ms(allowance) <= sf_now_ms() &&
           take_token(allowance)) {
        struct sf_ticket *ticket =
            SF_CONTAINER_OF(sf_turns_next(&allowance->turns), struct sf_ticket, waiter);
        ticket->granted(ticket->user);
        free(ticket);
    }
    await_tokens(allowance);
}

static struct allowance *allowance_for(struct sf_budget *budget, const char *kind)
{
    if (!kind || budget->scope != SF_SCOPE_KIND)
        kind = "";
    struct allowance *allowance;
    HASH_FIND_STR(budget->allowances, kind, allowance);
    if (!allowance) {
        allowance = SF_NEW(struct allowance);
        allowance->kind = sf_strdup(kind);
        allowance->budget = budget;
        allowance->bucket = sf_bucket_full(budget->qps, (double)budget->burst, sf_now_us());
        sf_timer_init(&allowance->timer, budget->loop, serve, allowance);
        HASH_ADD_KEYPTR(hh, budget->allowances, allowance->kind, strlen(allowance->kind),
                        allowance);
    }
    return allowance;
}

static void free_allowance(struct allowance *allowance)
{
    assert(sf_turns_waiting(&allowance->turns) == 0);
    sf_timer_stop(&allowance->timer);
    free(allowance->kind);
    free(allowance);
}

struct sf_ticket *sf_budget_claim(struct sf_budget *budget, const struct sf_claim *claim)
{
    if (budget->qps == 0 || claim->lane == SF_LANE_EXEMPT)
        return NULL;
    struct allowance *allowance = allowance_for(budget, claim->kind);
    bool urgent = claim->lane == SF_LANE_URGENT;
    if (urgent)
        allowance->reserved_until_ms = sf_now_ms() + RESERVE_MS;
    if (sf_turns_waiting(&allowance->turns) == 0 &&
        (urgent || unreserved_ms(allowance) <= sf_now_ms()) && take_token(allowance))
        return NULL;

    struct sf_ticket *ticket = SF_NEW(struct sf_ticket);
    *ticket =
        (struct sf_ticket){.allowance = allowance, .granted = claim->granted, .user = claim->user};
    sf_turns_join(&allowance->turns, &ticket->waiter, claim->lane, claim->tenant);
    await_tokens(allowance);
    return ticket;
}

void sf_budget_cancel(struct sf_budget *budget, struct sf_ticket *ticket)
{
    struct allowance *allowance = ticket->allowance;
    assert(allowance->budget == budget);
    sf_turns_leave(&allowance->turns, &ticket->waiter);
    free(ticket);
    await_tokens(allowance);
}

void sf_budget_set_shard(struct sf_budget *budget, const char *shard)
{
    if (budget->fleet)
        sf_fleet_budget_set_shard(budget->fleet, shard);
}

void sf_budget_set_shards(struct sf_budget *budget, size_t count)
{
    if (budget->fleet)
        sf_fleet_budget_set_shards(budget->fleet, count);
}

static void refresh_metrics(void *user)
{
    const struct sf_budget *budget = user;
    size_t urgent = 0;
    size_t background = 0;
    for (const struct allowance *allowance = budget->allowances; allowance;
         allowance = allowance->hh.next) {
        urgent += allowance->turns.lanes[SF_LANE_URGENT].waiting;
        background += allowance->turns.lanes[SF_LANE_BACKGROUND].waiting;
    }
    sf_series_set(SF_SERIES(&waiting_metric, "urgent"), (double)urgent);
    sf_series_set(SF_SERIES(&waiting_metric, "background"), (double)background);
    sf_series_set(sf_metric_series(&qps_metric, NULL),
                  budget->fleet ? sf_fleet_budget_qps(budget->fleet) : budget->qps);
    sf_series_set(sf_metric_series(&degraded_metric, NULL),
                  budget->fleet && sf_fleet_budget_is_degraded(budget->fleet));
}

static void log_budget(const struct sf_budget *budget)
{
    static const char *const scopes[] = {
        [SF_SCOPE_KIND] = "kind", [SF_SCOPE_PROCESS] = "process", [SF_SCOPE_FLEET] = "fleet"};
    if (budget->qps == 0) {
        SF_INFO("API budget", "qps", "unlimited");
        return;
    }
    char *qps = sf_format("%g", budget->qps);
    SF_INFO("API budget", "qps", qps, "burst", sf_decimal(budget->burst).text, "scope",
            scopes[budget->scope], "redis",
            budget->fleet ? sf_fleet_budget_address(budget->fleet) : NULL);
    free(qps);
}

sf_status sf_budget_new(struct sf_loop *loop, const struct sf_budget_options *options,
                        struct sf_budget **budget, struct sf_error *err)
{
    *budget = NULL;
    if (!(options->qps >= 0))
        return sf_fail(err, SF_EINVAL, "--kube-api-qps must be above zero, or 0 for no budget");
    if (options->qps > 0 && options->burst < 1)
        return sf_fail(err, SF_EINVAL, "--kube-api-burst must be at least 1");

    struct sf_budget *made = SF_NEW(struct sf_budget);
    *made = (struct sf_budget){loop, options->qps, options->burst, options->scope};
    if (made->qps > 0 && made->scope == SF_SCOPE_FLEET &&
        sf_fleet_budget_new(loop, options, serve, allowance_for(made, NULL), &made->fleet, err)) {
        sf_budget_free(made);
        return SF_EINVAL;
    }
    log_budget(made);
    sf_metrics_add_collector(refresh_metrics, made);
    *budget = made;
    return SF_OK;
}

void sf_budget_free(struct sf_budget *budget)
{
    if (!budget)
        return;
    sf_metrics_remove_collector(refresh_metrics, budget);
    sf_fleet_budget_free(budget->fleet);
    SF_HASH_FREE_ALL(budget->allowances, free_allowance);
    free(budget);
}
