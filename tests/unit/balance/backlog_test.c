#include "base/duration.h"
#include "model.h"

#include <criterion/criterion.h>

enum {
    COST_MS = 200,
    MINUTE_MS = 60 * 1000,
};

static struct model *model;

static void tear_down(void)
{
    if (model)
        model_free(model);
    model = NULL;
}

TestSuite(backlog, .fini = tear_down, .timeout = 300);

/* Three shards of 2 workers, with everything queued on s0. One more object is not queued. */
static void flood(size_t keys, double cost_ms)
{
    tear_down();
    model = model_new(3, 2, keys + 1, 0);
    for (size_t i = 0; i < keys; i++) {
        model->objects[i].shard = 0;
        model_enqueue(model, i, cost_ms);
    }
}

static size_t objects_on(int shard)
{
    size_t count = 0;
    for (size_t i = 0; i < model->count - 1; i++)
        count += model->objects[i].shard == shard;
    return count;
}

Test(backlog, lets_five_shards_finish_a_burst_together)
{
    for (int salt = 0; salt < 20; salt++) {
        tear_down();
        model = model_new(5, 2, 1000, salt);
        for (size_t i = 0; i < model->count; i++)
            model_enqueue(model, i, COST_MS);
        model_run(model, MINUTE_MS);
        double speed_up = 1000.0 * COST_MS / 2 / (double)model->last_finish_ms;
        cr_expect(speed_up >= 4.85 && model->moves <= 60, "%.2f with %zu moves", speed_up,
                  model->moves);
    }
}

Test(backlog, goes_to_idle_shards_and_no_key_moves_twice)
{
    flood(600, COST_MS);
    model_run(model, MINUTE_MS);
    cr_assert_leq(model->last_finish_ms, 23 * 1000);
    for (size_t i = 0; i < model->count; i++)
        cr_assert_leq(model->objects[i].moves, 1);
}

Test(backlog, that_is_brief_or_cheaper_than_its_moves_stays)
{
    flood(40, COST_MS);
    model_run(model, MINUTE_MS);
    cr_assert_eq(model->moves, 0);
    flood(3000, 10);
    model_run(model, MINUTE_MS);
    cr_assert_eq(model->moves, 0);
}

Test(backlog, behind_long_reconciles_leaves_them_however_cheap_it_is)
{
    flood(12, 5);
    model->objects[0].cost_ms = model->objects[1].cost_ms = 10 * MINUTE_MS;
    model_run(model, 15 * 1000);
    cr_assert(objects_on(0) == 2 && model->declined == 0);
}

Test(backlog, that_is_far_slower_than_expected_is_shared_and_not_passed_on_whole)
{
    flood(30, 6000);
    model->expected_ms = 5;
    model_run(model, 2 * MINUTE_MS);
    for (int shard = 0; shard < 3; shard++)
        cr_expect(objects_on(shard) >= 8 && objects_on(shard) <= 12, "s%d did %zu", shard,
                  objects_on(shard));
}

Test(backlog, that_waits_for_the_budget_or_its_tenants_cap_stays)
{
    flood(600, COST_MS);
    model->shards[0].throttled = true;
    model_run(model, 20 * 1000);
    model->shards[0].throttled = false;
    model->shards[0].capped = true;
    model_run(model, 20 * 1000);
    cr_assert_eq(model->moves, 0);
}

Test(backlog, of_one_tenant_keeps_off_a_shard_that_another_is_using)
{
    flood(600, COST_MS);
    model->objects[600] = (struct model_object){0.05, 100, .shard = 1, .tenant = 1};
    model->shards[1].leading_since_ms = model->objects[600].arrived_ms = -MINUTE_MS;
    model_run(model, MINUTE_MS);
    cr_assert_gt(objects_on(2), 200);
    cr_assert_leq(objects_on(1), 16, "it may have only the one worker that is spare");
    cr_assert_eq(model->shards[1].running[1].until_ms, 0);
}

Test(backlog, of_many_tenants_is_shared_with_any_shard)
{
    flood(600, COST_MS);
    for (size_t i = 0; i < 600; i++)
        model->objects[i].tenant = (int)(i % MODEL_TENANTS);
    model_run(model, MINUTE_MS);
    cr_assert(objects_on(1) > 150 && objects_on(2) > 150);
}

Test(backlog, that_every_shard_has_for_good_is_not_passed_around)
{
    model = model_new(4, 2, 400, 0);
    for (size_t i = 0; i < model->count; i++)
        model->objects[i].shard = (int)(i % 4);
    while (model->now_ms < 3 * MINUTE_MS) {
        for (size_t i = 0; i < model->count; i++) {
            if (model->objects[i].state == SF_OBJECT_IDLE)
                model_enqueue(model, i, 100);
        }
        model_run(model, 100);
    }
    cr_assert_eq(model->moves, 0);
}
