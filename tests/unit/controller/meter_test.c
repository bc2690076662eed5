/* The real queue and meter, on a clock that the tests turn. */
#include "controller/load_digest.h"

#include "base/duration.h"
#include "base/text.h"

#include <criterion/criterion.h>

#define MS INT64_C(1000)
#define S (1000 * MS)

struct object {
    struct sf_job job;
    const char *key;
    const char *tenant;
    int64_t cost_us;
    int64_t blocked_us; /* a part of the cost */
    int64_t pause_us;   /* until it runs again, or 0 */
    int64_t ends_us;
    struct sf_metered_run run;
    struct sf_stopwatch budget_wait;
};

struct controller {
    struct sf_queue queue;
    struct sf_meter *meter;
    struct object objects[200];
    size_t count;
};

static struct controller first, second;
static struct sf_arena arena;
static int64_t now_us = 1000 * S;

static const char *key_of(const struct sf_job *job)
{
    return SF_CONTAINER_OF(job, const struct object, job)->key;
}

static const struct sf_job *find_job(void *user, const char *key)
{
    const struct controller *controller = user;
    for (size_t i = 0; i < controller->count; i++) {
        if (sf_same(controller->objects[i].key, key))
            return &controller->objects[i].job;
    }
    return NULL;
}

static void open_meter(struct controller *controller, bool is_paced)
{
    controller->queue.fairness.workers = 4;
    controller->meter = sf_meter_new(
        &(struct sf_meter_options){&controller->queue, is_paced, key_of, find_job, controller},
        now_us);
}

static void set_up(void)
{
    open_meter(&first, false);
    open_meter(&second, true);
}

static void tear_down(void)
{
    sf_meter_free(first.meter);
    sf_meter_free(second.meter);
    sf_queue_free(&first.queue);
    sf_queue_free(&second.queue);
    sf_arena_clear(&arena);
}

TestSuite(meter, .init = set_up, .fini = tear_down, .timeout = 60);

static struct object *add_to(struct controller *controller, struct object model,
                             enum sf_cause cause)
{
    struct object *object = &controller->objects[controller->count];
    *object = model;
    object->key = sf_arena_format(&arena, "o%03zu", controller->count++);
    object->tenant = model.tenant ? model.tenant : "blue";
    sf_job_init(&object->job);
    sf_queue_add(&controller->queue, &object->job, object->tenant, cause, 0, now_us);
    return object;
}

static struct object *add(size_t count, struct object model)
{
    while (--count)
        add_to(&first, model, SF_CAUSE_CHANGE);
    return add_to(&first, model, SF_CAUSE_CHANGE);
}

/* Returns when something next happens. */
static int64_t step(struct controller *controller)
{
    struct sf_queue *queue = &controller->queue;
    int64_t next_us = SF_NEVER;
    for (struct object *object = controller->objects;
         object < controller->objects + controller->count; object++) {
        if (object->job.state != SF_JOB_RUNNING)
            continue;
        if (object->budget_wait.running && now_us >= object->run.started_us + object->blocked_us)
            sf_stopwatch_run(&object->budget_wait, false, now_us);
        if (object->ends_us > now_us) {
            next_us = sf_min(next_us, object->budget_wait.running
                                          ? object->run.started_us + object->blocked_us
                                          : object->ends_us);
            continue;
        }
        if (object->pause_us)
            sf_queue_add(queue, &object->job, object->tenant, SF_CAUSE_REQUEUE, object->pause_us,
                         now_us);
        sf_meter_finish(controller->meter, &object->run, now_us);
        sf_queue_finish(queue, &object->job, now_us);
    }
    next_us = sf_min(next_us, sf_queue_advance(queue, now_us));
    for (struct sf_job *job; (job = sf_queue_take(queue, now_us)); next_us = now_us) {
        struct object *object = SF_CONTAINER_OF(job, struct object, job);
        object->ends_us = now_us + object->cost_us;
        object->budget_wait = (struct sf_stopwatch){object->blocked_us > 0, now_us};
        sf_meter_start(controller->meter, &object->run, job, &object->budget_wait, now_us);
    }
    return next_us;
}

static struct sf_controller_load after(int64_t time_us)
{
    int64_t end_us = now_us + time_us;
    for (int64_t next_us; (next_us = sf_min(step(&first), step(&second))) <= end_us;)
        now_us = next_us;
    now_us = end_us;
    return sf_meter_read(first.meter, NULL, now_us);
}

/* Criterion's macro evaluates its arguments twice, which would turn the clock twice. */
static void expect_near(double actual, double expected, double tolerance)
{
    cr_assert_float_eq(actual, expected, tolerance, "%g is not %g", actual, expected);
}

static bool is_pinned(void *user, size_t controller, const char *key)
{
    (void)controller;
    return user && strcmp(key, user) >= 0;
}

/* Objects from the key `pinned` on are fixed. */
static struct sf_load_figures digest(bool for_moves, const char *pinned)
{
    struct sf_metered_controller controllers[] = {{"first", "ws", first.meter},
                                                  {"second", "ws", second.meter}};
    return sf_load_digest(
        &(struct sf_digest_options){controllers, 2, for_moves, is_pinned, (void *)pinned}, &arena,
        now_us);
}

Test(meter, a_regular_load_stands_still_however_seldom_it_runs)
{
    add(1, (struct object){.cost_us = 100 * MS, .pause_us = 900 * MS});
    add(1, (struct object){.cost_us = 6 * S, .pause_us = 114 * S});
    after(130 * S);
    for (int i = 0; i < 300; i++)
        expect_near(after(2 * S).load, 0.15, 0.0005);
    struct sf_object_load seldom = digest(false, NULL).objects[1];
    cr_assert_float_eq(seldom.cost_ms, 6000, 1);
    cr_assert(seldom.measured_ms >= 120000);
}

Test(meter, a_first_reconcile_makes_workers_busy_but_is_no_load)
{
    struct object *object = add(1, (struct object){.cost_us = 20 * S, .pause_us = 990 * MS});
    struct sf_controller_load load = after(3 * S);
    cr_assert_float_eq(load.busy, 1, 0.01);
    cr_assert(load.load == 0 && load.running == 1);
    cr_assert_eq(digest(false, NULL).objects[0].state, SF_OBJECT_RUNNING);
    object->cost_us = 10 * MS;
    expect_near(after(25 * S).load, 0.01, 0.0001);
}

Test(meter, an_object_that_leaves_is_gone_at_once_and_one_that_stops_fades)
{
    struct object *leaver = add(1, (struct object){.cost_us = 500 * MS, .pause_us = 500 * MS});
    struct object *stopper = add(1, (struct object){.cost_us = 200 * MS, .pause_us = 800 * MS});
    expect_near(after(60 * S + 700 * MS).load, 0.7, 0.001);
    sf_queue_remove(&first.queue, &leaver->job);
    sf_meter_forget(first.meter, leaver->key);
    struct sf_load_figures figures = digest(true, NULL);
    cr_assert_float_eq(figures.controllers[0].load, 0.2, 0.001);
    cr_assert_float_eq(figures.tenants[0].load, 0.2, 0.001);
    cr_assert_eq(figures.object_count, 1);
    stopper->pause_us = 0;
    for (int i = 0; i < 60; i++)
        after(2 * S);
    cr_assert(after(0).load < 0.01);
}

Test(meter, an_object_that_wakes_is_soon_seen_to_be_costly)
{
    struct object *object = add(1, (struct object){.cost_us = 100 * MS, .pause_us = 600 * S});
    after(1199 * S);
    object->pause_us = 100 * MS;
    cr_assert(after(46 * S).load > 0.25);
}

Test(meter, a_burst_is_a_backlog_that_workers_would_cure)
{
    add(100, (struct object){.cost_us = S});
    struct sf_controller_load load = after(500 * MS);
    cr_assert(load.queued == 96 && load.backlog_ms == 96 * 500 && load.full_ms == 500);
    load = after(2 * S);
    cr_assert(load.queued == 88 && load.backlog_ms == 88000);
    cr_assert(load.oldest_ms == 2500 && load.worker_wait_ms == 2500);
    cr_assert(!load.capped_ms && !load.throttled_ms && !load.resync_ms);

    struct sf_load_figures figures = digest(true, NULL);
    size_t queued = 0;
    for (size_t i = 0; i < figures.object_count; i++) {
        if (figures.objects[i].state == SF_OBJECT_QUEUED) {
            cr_assert(strcmp(figures.objects[i].key, "o052") >= 0);
            cr_assert_float_eq(figures.objects[i].cost_ms, 1000, 1);
            cr_assert_eq(figures.objects[i].behind, 47 - (int64_t)queued++);
        }
    }
    cr_assert_eq(queued, 48);
    cr_assert_eq(digest(false, NULL).object_count, 4);

    load = after(80 * S);
    cr_assert(load.busy < 0.01 && load.wait_ms < 100 && load.worker_wait_ms < 100);
}

Test(meter, a_tenants_cap_is_no_lack_of_workers)
{
    first.queue.fairness.max_running = 2;
    add(50, (struct object){.cost_us = S});
    struct sf_controller_load load = after(10 * S + MS);
    cr_assert(load.oldest_ms > 10000 && load.wait_ms > 1000 && load.worker_wait_ms == 0);
    cr_assert(load.capped_ms == 28000 && load.backlog_ms == 28000);
    struct sf_load_figures figures = digest(true, NULL);
    cr_assert(figures.tenants[0].capped && figures.tenants[0].queued == 28);
    cr_assert_eq(figures.object_count, 2);
}

Test(meter, waiting_for_the_budget_is_no_lack_of_workers_and_no_load)
{
    add(40, (struct object){.cost_us = S, .blocked_us = 800 * MS, .pause_us = MS});
    struct sf_controller_load load = after(120 * S);
    cr_assert_float_eq(load.busy, 4, 0.01);
    cr_assert_float_eq(load.blocked, 3.2, 0.05);
    cr_assert_float_eq(load.load, 0.8, 0.01);
    cr_assert(load.wait_ms > 8000 && load.worker_wait_ms == 0);
    cr_assert(load.backlog_ms > 0 && load.throttled_ms == load.backlog_ms);
}

Test(meter, waiting_for_the_rate_is_no_lack_of_workers)
{
    add_to(&second, (struct object){.cost_us = S}, SF_CAUSE_CHANGE);
    struct sf_controller_load load = sf_meter_read(second.meter, NULL, now_us + S);
    cr_assert(load.oldest_ms == 1000 && load.worker_wait_ms == 0);
}

Test(meter, start_up_work_is_no_lack_of_workers)
{
    for (int i = 0; i < 100; i++)
        add_to(&first, (struct object){.cost_us = S}, SF_CAUSE_RESYNC);
    struct sf_controller_load load = after(10 * S + MS);
    cr_assert(load.oldest_ms > 10000 && load.worker_wait_ms == 0);
    cr_assert(load.backlog_ms == 56000 && load.resync_ms == 56000);
}

Test(meter, names_the_costliest_that_can_move_and_some_others)
{
    for (int64_t i = 1; i <= 200; i++)
        add(1, (struct object){
                   .tenant = i > 190 ? "red" : "blue", .cost_us = i * 100, .pause_us = 2 * S});
    after(30 * S);
    struct sf_load_figures figures = digest(false, NULL);
    cr_assert(figures.object_count == 10 && figures.tenant_count == 2);
    cr_assert_str_eq(figures.tenants[0].name, "blue");
    cr_assert(strcmp(figures.objects[9].key, "o180") >= 0);

    figures = digest(true, "o180");
    size_t movable = 0;
    for (size_t i = 0; i < figures.object_count; i++) {
        movable += !figures.objects[i].fixed;
        cr_assert(i == 0 || figures.objects[i].load <= figures.objects[i - 1].load);
    }
    cr_assert(figures.objects[0].fixed && movable > 32 && figures.object_count <= movable + 10);
}

Test(meter, adds_up_the_controllers_of_one_object)
{
    add(1, (struct object){.cost_us = 100 * MS, .pause_us = 900 * MS});
    add_to(&second, (struct object){.cost_us = 600 * MS, .pause_us = 400 * MS}, SF_CAUSE_CHANGE);
    after(20 * S + 300 * MS);
    struct sf_load_figures figures = digest(true, NULL);
    cr_assert(figures.span_ms == 20300 && figures.object_count == 1 && figures.tenant_count == 1);
    cr_assert_float_eq(figures.controllers[1].load, 0.6, 0.001);
    cr_assert_float_eq(figures.objects[0].load, 0.7, 0.001);
    cr_assert_float_eq(figures.tenants[0].load, 0.7, 0.001);
    cr_assert(figures.objects[0].controller == 1 && figures.objects[0].state == SF_OBJECT_RUNNING);
}

Test(meter, a_new_term_starts_afresh_beside_a_run_of_the_last)
{
    add(1, (struct object){.cost_us = 500 * MS, .pause_us = 500 * MS});
    cr_assert(after(20 * S + 100 * MS).load > 0.4);
    sf_meter_reset(first.meter, now_us);
    sf_meter_reset(second.meter, now_us);
    cr_assert(after(600 * MS).load == 0);
    cr_assert_eq(digest(true, NULL).span_ms, 600);
}
