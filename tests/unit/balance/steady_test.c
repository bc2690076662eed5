#include "model.h"

#include <criterion/criterion.h>

enum {
    PERIOD_MS = 2000,
    MINUTE_MS = 60 * 1000,
};

static struct model *model;

static void tear_down(void)
{
    if (model)
        model_free(model);
    model = NULL;
}

TestSuite(steady, .fini = tear_down, .timeout = 300);

/* Objects of 0.01 workers each: the first `crowded` on s0, and the rest dealt round the others. */
static void crowd(size_t shards, size_t objects, size_t crowded)
{
    tear_down();
    model = model_new(shards, 8, objects, 0);
    for (size_t i = 0; i < objects; i++) {
        model_set_load(&model->objects[i], 0.01, PERIOD_MS);
        model->objects[i].shard = i < crowded ? 0 : 1 + (int)(i % (shards - 1));
    }
}

static size_t moves_in(int64_t duration_ms)
{
    size_t before = model->moves + model->declined;
    model_run(model, duration_ms);
    return model->moves + model->declined - before;
}

Test(steady, evens_out_zipf_costs_with_few_moves_and_then_holds_still)
{
    for (int salt = 0; salt < 6; salt++) {
        tear_down();
        model = model_new(8, 4, 2000, salt);
        model_zipf(model, 4, 0, PERIOD_MS);
        cr_assert_gt(model_imbalance(model), 1.3);
        size_t moves = moves_in(2 * MINUTE_MS);
        cr_expect(model_imbalance(model) <= 1.05 && moves <= 200, "%.3f after %zu moves",
                  model_imbalance(model), moves);
        cr_expect_eq(moves_in(salt ? MINUTE_MS : 10 * MINUTE_MS), 0);
    }
}

Test(steady, moves_nothing_within_a_tenth_of_the_mean_or_in_a_fleet_that_is_nearly_idle)
{
    crowd(4, 400, 109);
    cr_assert_eq(moves_in(10 * MINUTE_MS), 0);
    crowd(4, 400, 200);
    for (size_t i = 0; i < model->count; i++)
        model_set_load(&model->objects[i], 0.0001, PERIOD_MS);
    cr_assert_eq(moves_in(2 * MINUTE_MS), 0);
}

Test(steady, moves_the_one_object_that_helps_most)
{
    crowd(2, 102, 52);
    model_set_load(&model->objects[0], 0.3, PERIOD_MS);
    model_set_load(&model->objects[1], 0.3, PERIOD_MS);
    cr_assert_eq(moves_in(2 * MINUTE_MS), 1);
    cr_assert_leq(model_imbalance(model), 1.01);
}

Test(steady, does_not_overshoot_while_arrivals_are_not_yet_measured)
{
    crowd(4, 400, 160);
    for (size_t i = 0; i < model->count; i++)
        model_set_load(&model->objects[i], 0.01, 40 * 1000);
    cr_assert_leq(moves_in(10 * MINUTE_MS), 60);
    cr_assert_leq(model_imbalance(model), 1.05);
}

Test(steady, does_not_take_a_new_leader_for_an_idle_one)
{
    crowd(4, 400, 100);
    for (size_t i = 0; i < model->count; i++)
        model_set_load(&model->objects[i], 0.01, 5 * MINUTE_MS);
    model_run(model, 6 * MINUTE_MS);
    model->shards[1].leading_since_ms = model->now_ms;
    cr_assert_eq(model->moves + moves_in(10 * MINUTE_MS), 0);
}

Test(steady, leaves_an_object_that_is_dearer_than_a_share_where_it_is)
{
    crowd(4, 81, 21);
    model_set_load(&model->objects[0], 0.8, PERIOD_MS);
    cr_assert_leq(moves_in(2 * MINUTE_MS), 20);
    cr_assert(model->objects[0].moves == 0 && model_load_of(model, 0) < 0.85);
    cr_assert_eq(moves_in(10 * MINUTE_MS), 0);
}

Test(steady, chooses_nothing_that_is_running_or_fixed)
{
    crowd(2, 40, 30);
    for (size_t i = 0; i < 24; i++) {
        model->objects[i].fixed = i % 2;
        model->objects[i].state = i % 2 ? SF_OBJECT_IDLE : SF_OBJECT_RUNNING;
    }
    cr_assert_eq(moves_in(3 * MINUTE_MS), 6);
    for (size_t i = 24; i < 30; i++)
        cr_assert_eq(model->objects[i].shard, 1);
}

Test(steady, shares_by_weight_and_gives_nothing_to_a_shard_that_is_being_emptied)
{
    crowd(4, 300, 300);
    model->listed[1].weight = 3;
    model->listed[2].weight = 0;
    model->ring.draining = (const char *const[]){"s3"};
    model->ring.draining_count = 1;
    model_run(model, 2 * MINUTE_MS);
    cr_assert_float_eq(model_load_of(model, 0), 0.75, 0.03);
    cr_assert_float_eq(model_load_of(model, 1), 2.25, 0.03);
}

Test(steady, keeps_to_dedication_namespaces_and_shards_per_tenant)
{
    crowd(6, 300, 300);
    model->listed[1].tenants = (const char *const[]){"t1"};
    model->listed[1].tenant_count = 1;
    model->members[2].namespaces = "t2";
    model->listed[0].weight = model->listed[3].weight = 1000; /* so that they are the tenant's */
    model->ring.shards_per_tenant = 2;
    model_run(model, 5 * MINUTE_MS);
    cr_assert_float_eq(model_load_of(model, 0) + model_load_of(model, 3), 3, 1e-6);
    cr_assert_float_eq(model_load_of(model, 3), 1.5, 0.05);
}

Test(steady, moves_nothing_without_every_summary_or_against_the_rings_policy)
{
    crowd(3, 90, 60);
    model->shards[2].silent = true;
    cr_assert_eq(moves_in(MINUTE_MS), 0);
    model->shards[2].silent = false;
    model->ring.never_rebalances = true;
    cr_assert_eq(moves_in(MINUTE_MS), 0);
    model->ring.never_rebalances = model->ring.balances_load = false;
    cr_assert_eq(moves_in(MINUTE_MS), 0);
    model->ring.balances_load = true;
    cr_assert_gt(moves_in(MINUTE_MS), 0);
}

Test(steady, waits_after_a_failover_until_what_arrived_has_been_measured)
{
    model = model_new(3, 8, 60, 0);
    model->now_ms = MINUTE_MS; /* so that all have been measured */
    for (size_t i = 0; i < model->count; i++) {
        model->objects[i].shard = (int)(i % 3);
        model_set_load(&model->objects[i], 0.05, i % 6 == 2 ? 10 * 1000 : MINUTE_MS);
    }
    model_run(model, 2 * MINUTE_MS);

    /* Each survivor gets half of s2's load, but s0 measures its half much sooner. */
    model->members[2].state = SF_SHARD_DOWN;
    for (size_t i = 2; i < model->count; i += 3) {
        model->objects[i].shard = i % 6 == 2 ? 0 : 1;
        model->objects[i].arrived_ms = model->now_ms;
    }
    cr_assert_eq(moves_in(5 * MINUTE_MS), 0);
}

Test(steady, learns_to_leave_a_wandering_load_alone)
{
    crowd(8, 800, 100);
    for (size_t i = 0; i < 8; i++)
        model->shards[i].noise = 0.2;
    cr_assert_gt(moves_in(15 * MINUTE_MS), 0);
    cr_assert_eq(moves_in(10 * MINUTE_MS), 0);
}

Test(steady, is_previewed_without_the_wait)
{
    crowd(2, 40, 30);
    model_run(model, 10 * 1000);
    struct sf_arena arena = {0};
    struct sf_load_plan plan =
        sf_balancer_preview(&model->roster, model->readings, model->now_ms, &arena);
    cr_assert(model->moves == 0 && plan.count == 10 && plan.moves[0].reason == SF_REASON_LOAD);
    sf_arena_clear(&arena);
}
