#include "base/alloc.h"
#include "support/harness.h"
#include "support/pool_model.h"

#include <criterion/criterion.h>

TestSuite(sizer, .fini = test_finish, .timeout = 60);

enum {
    WORKERS = 4,
    TARGET_MS = 5000,
    MINUTE_MS = 60000,
    CALM_MS = 5 * MINUTE_MS,
};

/* Figures that the test makes up */

static struct sf_ring ring;
static struct sf_shard shards[] = {{"shard-0"}, {"shard-1"}, {"shard-2"}, {"shard-3"}};
static struct sf_roster roster = {&ring, shards, SF_COUNT_OF(shards)};
static struct sf_controller_load figures[SF_COUNT_OF(shards)];
static struct sf_load loads[SF_COUNT_OF(shards)];
static struct sf_sizer sizer;
static int64_t now_ms;

static const struct sf_controller_load idle = {.workers = WORKERS, .busy = 0.1, .load = 0.1};
static const struct sf_controller_load overloaded = {
    .workers = WORKERS,
    .busy = WORKERS,
    .load = WORKERS,
    .queued = 400,
    .backlog_ms = 80000,
    .oldest_ms = 20000,
    .worker_wait_ms = 20000,
};

static void all_report(struct sf_controller_load load)
{
    ring.pool = (struct sf_ring_pool){.shards = SF_COUNT_OF(shards), .target_wait_ms = TARGET_MS};
    for (size_t i = 0; i < SF_COUNT_OF(shards); i++) {
        figures[i] = load;
        loads[i] = (struct sf_load){.figures = {MINUTE_MS, &figures[i], 1}};
    }
}

static struct sf_sizing after(int64_t duration_ms)
{
    for (int64_t end_ms = now_ms + duration_ms; now_ms < end_ms; now_ms += 2000) {
        for (size_t i = 0; i < SF_COUNT_OF(shards); i++) {
            loads[i].total = figures[i];
            loads[i].measured_us = now_ms * 1000;
        }
        sf_sizer_step(&sizer, &roster, loads, now_ms);
    }
    return sizer.sizing;
}

static void expect(struct sf_sizing sizing, int64_t count, const char *reason)
{
    cr_assert_str_eq(sf_sizing_reason_name(sizing.reason), reason);
    cr_assert_eq(sizing.shards, count, "%s: %d shards", reason, (int)sizing.shards);
}

Test(sizer, doubles_a_full_pool_after_a_second_look_and_asks_only_once)
{
    all_report(overloaded);
    cr_assert_eq(after(2000).shards, 4);
    expect(after(4000), 8, "Late");
    expect(after(CALM_MS), 8, "Late");

    ring.pool.shards = 8;
    expect(after(2 * CALM_MS), 8, "AwaitingShard");
    cr_assert_str_eq(sizer.sizing.shard, "shard-4");
}

Test(sizer, does_not_grow_for_a_backlog_that_is_going)
{
    all_report(overloaded);
    for (int step = 0; step < 9; step++) {
        for (size_t i = 0; i < SF_COUNT_OF(shards); i++)
            figures[i].backlog_ms -= 2000 * WORKERS;
        cr_assert_eq(after(2000).shards, 4);
    }
    expect(sizer.sizing, 4, "CatchingUp");
}

Test(sizer, does_not_grow_for_the_budget_a_cap_or_a_start)
{
    struct sf_controller_load load = overloaded;
    load.blocked = 3;
    all_report(load);
    expect(after(2 * CALM_MS), 4, "BudgetLimited");

    load = overloaded;
    load.resync_ms = 70000;
    all_report(load);
    expect(after(MINUTE_MS), 4, "StartingUp");

    load = overloaded;
    load.worker_wait_ms = 0;
    load.throttled_ms = load.backlog_ms;
    load.busy = load.load = 0.1;
    all_report(load);
    expect(after(2 * CALM_MS), 4, "BudgetLimited");

    load.capped_ms = load.backlog_ms;
    load.throttled_ms = 0;
    load.busy = load.load = 3;
    all_report(load);
    expect(after(2 * CALM_MS), 4, "TenantCapped");
}

Test(sizer, does_not_grow_for_a_tenant_that_may_use_no_more_shards)
{
    all_report(overloaded);
    struct sf_tenant_load flood = {"flood", .busy = 3.9, .queued = 399};
    for (size_t i = 0; i < SF_COUNT_OF(shards); i++) {
        loads[i].figures.tenants = &flood;
        loads[i].figures.tenant_count = 1;
    }
    ring.shards_per_tenant = 4;
    expect(after(MINUTE_MS), 4, "TenantConfined");
    ring.shards_per_tenant = 5;
    cr_assert_gt(after(MINUTE_MS).shards, 4);
}

Test(sizer, does_not_grow_for_one_hot_object_or_one_hot_shard)
{
    all_report((struct sf_controller_load){.workers = 1, .busy = 0.6, .load = 0.6});
    figures[0] = (struct sf_controller_load){
        .workers = 1, .busy = 1, .load = 1, .queued = 3, .backlog_ms = 300, .worker_wait_ms = 9000};
    loads[0].figures.objects = &(struct sf_object_load){.load = 0.97, .cost_ms = 10000};
    loads[0].figures.object_count = 1;
    expect(after(MINUTE_MS), 4, "HotObject");

    all_report(idle);
    figures[2] = overloaded;
    expect(after(2 * CALM_MS), 4, "Uneven");
}

Test(sizer, does_not_call_one_shard_uneven)
{
    all_report(overloaded);
    figures[0].busy = figures[0].load = 1;
    ring.pool.shards = 1;
    roster.count = 1;
    expect(after(MINUTE_MS), 1, "Late");
}

Test(sizer, holds_still_while_it_cannot_see_a_shard)
{
    for (int is_idle = 0; is_idle < 2; is_idle++) {
        all_report(is_idle ? idle : overloaded);
        loads[1].figures.span_ms = 1000;
        expect(after(2 * CALM_MS), 4, "Settling");
        loads[1].figures = (struct sf_load_figures){0};
        expect(after(2 * CALM_MS), 4, "NoReport");
        shards[1].state = SF_SHARD_WAITING;
        expect(after(2 * CALM_MS), 4, "Settling");
        shards[1].state = SF_SHARD_LIVE;
    }
}

Test(sizer, shrinks_only_after_a_whole_calm_time_that_it_has_seen_itself)
{
    all_report(idle);
    expect(after(CALM_MS - MINUTE_MS), 4, "Steady");
    sizer = (struct sf_sizer){0};
    expect(after(CALM_MS - MINUTE_MS), 4, "Steady");
    expect(after(2 * MINUTE_MS), 1, "Underused");
}

Test(sizer, gives_up_shards_that_never_started_and_leaves_dedicated_ones_out)
{
    all_report(idle);
    ring.pool.shards = 9;
    ring.shards = &(struct sf_ring_shard){"shard-0", 1, (const char *const[]){"acme"}, 1};
    ring.shard_count = 1;
    figures[0] = overloaded;
    expect(after(2 * CALM_MS), 2, "Underused");
}

Test(sizer, keeps_room_on_the_busiest_shard)
{
    all_report((struct sf_controller_load){.workers = WORKERS, .busy = 1.5, .load = 1.5});
    expect(after(2 * CALM_MS), 2, "Underused");
    figures[0].busy = figures[0].load = 3.5;
    expect(after(2 * CALM_MS), 4, "Steady");
}

/* Figures that follow from what it decides */

static void free_model(void *model)
{
    pool_model_free(model);
}

static struct pool_model *model_with(unsigned seed, int objects, int64_t cost_ms)
{
    struct pool_model *model = pool_model_new(&(struct pool_model_options){
        {.shards = 1, .autoscales = true, .min = 1, .max = 64, .target_wait_ms = TARGET_MS},
        objects,
        WORKERS,
        cost_ms,
        .start_ms = 5000,
        .seed = seed});
    test_defer(free_model, model);
    return model;
}

static void forget_figures(struct pool_model *model)
{
    *model = (struct pool_model){model->now_ms, model->size, model->sizer};
}

Test(sizer, follows_a_tenfold_rise_within_a_minute_and_its_end_without_flapping)
{
    for (unsigned seed = 1; seed <= 5; seed++) {
        struct pool_model *model = model_with(seed, 2000, 200);
        pool_model_run(model, 2, MINUTE_MS);
        cr_assert_eq(model->size, 1);
        pool_model_run(model, 20, MINUTE_MS);
        forget_figures(model);
        pool_model_run(model, 20, 20 * MINUTE_MS);
        cr_assert_leq(pool_model_wait_ms(model, 1), TARGET_MS, "seed %u", seed);
        cr_assert(model->ups == 0 && model->size <= 9, "seed %u: %d", seed, (int)model->size);

        pool_model_run(model, 2, 3 * CALM_MS);
        cr_assert(model->ups == 0 && model->size == 1, "seed %u: %d", seed, (int)model->size);
    }
}

Test(sizer, comes_to_rest_under_any_steady_load_though_the_webhook_restarts)
{
    static const double demands[] = {2.9, 3.5, 6, 11, 23};
    for (unsigned i = 0; i < SF_COUNT_OF(demands); i++) {
        struct pool_model *model = model_with(i, 300, 200);
        pool_model_run(model, demands[i], 4 * CALM_MS);
        forget_figures(model);
        for (int restart = 0; restart < 6; restart++) {
            model->sizer = (struct sf_sizer){0};
            pool_model_run(model, demands[i], 2 * CALM_MS);
        }
        cr_assert(model->ups == 0 && model->downs <= 1, "%g: %d up, %d down", demands[i],
                  model->ups, model->downs);
    }
}

/* A burst just fills three shards, so now and then one of them is light enough to try that. */
Test(sizer, learns_not_to_shrink_between_bursts)
{
    for (unsigned seed = 1; seed <= 5; seed++) {
        struct pool_model *model = model_with(seed, 2000, 200);
        for (int burst = 0; burst < 24; burst++) {
            if (burst == 6)
                forget_figures(model);
            pool_model_run(model, 12, MINUTE_MS);
            pool_model_run(model, 1, 9 * MINUTE_MS);
        }
        cr_assert_leq(model->ups, 1, "seed %u: %d up in 18 bursts", seed, model->ups);
    }
}

Test(sizer, does_not_take_the_arrivals_of_a_shrinking_for_load)
{
    struct pool_model *model = model_with(1, 10000, 200);
    pool_model_run(model, 12, 2 * CALM_MS);
    cr_assert_geq(model->size, 4);
    forget_figures(model);
    pool_model_run(model, 1, 12 * CALM_MS);
    cr_assert(model->ups == 0 && model->size == 1, "%d up, to %d", model->ups, (int)model->size);
    cr_assert_leq(pool_model_wait_ms(model, 1), TARGET_MS);
}
