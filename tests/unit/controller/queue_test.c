#include "base/duration.h"
#include "controller/queue.h"

#include <criterion/criterion.h>
#include <stdio.h>

#define MS(n) ((int64_t)(n)*1000)

enum {
    JOBS = 3000,
    WORKERS = 4
};

static struct sf_queue queue;
static struct sf_job jobs[JOBS];

static void set_up(void)
{
    for (size_t i = 0; i < JOBS; i++)
        sf_job_init(&jobs[i]);
}

static void tear_down(void)
{
    sf_queue_free(&queue);
}

TestSuite(queue, .init = set_up, .fini = tear_down, .timeout = 60);

static void change(struct sf_job *job, const char *tenant, int64_t now_us)
{
    sf_queue_add(&queue, job, tenant, SF_CAUSE_CHANGE, 0, now_us);
}

static struct sf_job *take(int64_t now_us)
{
    sf_queue_advance(&queue, now_us);
    return sf_queue_take(&queue, now_us);
}

static void debounce(int64_t quiet_us, int64_t longest_us)
{
    queue.debounce_us = quiet_us;
    queue.debounce_max_us = longest_us;
}

Test(queue, holds_a_job_once)
{
    change(jobs, "a", 0);
    change(jobs, "a", 1);
    cr_assert_eq(queue.depth, 1);
    cr_assert_eq(take(2), jobs);
    sf_queue_finish(&queue, jobs, 3);
    cr_assert_null(take(4));
    cr_assert_eq(jobs->state, SF_JOB_IDLE);
}

Test(queue, keeps_a_change_made_during_a_run_for_after_it)
{
    change(jobs, "a", 0);
    take(0);
    change(jobs, "a", 1);
    cr_assert_null(take(2));
    sf_queue_finish(&queue, jobs, 3);
    cr_assert_eq(take(3), jobs);
}

Test(queue, the_earliest_timer_counts_and_waiting_is_not_depth)
{
    sf_queue_add(&queue, jobs, "a", SF_CAUSE_REQUEUE, MS(500), 0);
    sf_queue_add(&queue, jobs, "a", SF_CAUSE_RESYNC, MS(900), 0);
    cr_assert_eq(sf_queue_advance(&queue, 0), MS(500));
    cr_assert_eq(queue.depth, 0);
    cr_assert_eq(take(MS(500)), jobs);
    cr_assert_eq(jobs->ready_at_us, MS(500));
    sf_queue_finish(&queue, jobs, MS(501));
    cr_assert_eq(sf_queue_advance(&queue, MS(501)), SF_NEVER);
}

Test(queue, a_change_cuts_a_backoff_short)
{
    sf_queue_add(&queue, jobs, "a", SF_CAUSE_REQUEUE, MS(60000), 0);
    change(jobs, "a", MS(1));
    cr_assert_eq(take(MS(1)), jobs);
}

Test(queue, removal_forgets_a_job_in_every_state)
{
    change(&jobs[0], "a", 0);
    take(0);
    change(&jobs[0], "a", 0);
    change(&jobs[1], "a", 0);
    sf_queue_add(&queue, &jobs[2], "a", SF_CAUSE_REQUEUE, 5, 0);
    for (size_t i = 0; i < 4; i++)
        sf_queue_remove(&queue, &jobs[i]);
    sf_queue_finish(&queue, &jobs[0], 1);
    cr_assert_null(take(MS(1)));
    cr_assert_eq(queue.fairness.tenants->holds, 0);
}

Test(queue, debounce_waits_for_quiet)
{
    debounce(MS(1000), MS(10000));
    for (int i = 0; i < 5; i++)
        change(jobs, "a", MS(100 * i));
    cr_assert_null(take(MS(1399)));
    cr_assert_eq(take(MS(1400)), jobs);
    sf_queue_finish(&queue, jobs, MS(1401));
    cr_assert_null(take(MS(60000)));
}

Test(queue, a_busy_object_runs_at_the_longest_wait)
{
    debounce(MS(1000), MS(3000));
    int64_t now_us = 0;
    for (; !take(now_us); now_us += MS(100))
        change(jobs, "a", now_us);
    cr_assert_eq(now_us, MS(3000));
}

Test(queue, debounce_does_not_delay_a_requeue)
{
    debounce(MS(1000), MS(10000));
    sf_queue_add(&queue, jobs, "a", SF_CAUSE_REQUEUE, MS(200), 0);
    change(jobs, "a", MS(100));
    cr_assert_eq(take(MS(200)), jobs);
}

Test(queue, a_change_goes_before_resyncs_even_if_it_was_one)
{
    for (size_t i = 0; i < 100; i++)
        sf_queue_add(&queue, &jobs[i], "a", SF_CAUSE_RESYNC, 0, 0);
    change(&jobs[70], "a", MS(60000));
    cr_assert_eq(take(MS(60000)), &jobs[70]);
}

Test(queue, a_resync_does_not_starve)
{
    sf_queue_add(&queue, &jobs[0], "a", SF_CAUSE_RESYNC, 0, 0);
    int64_t now_us = 0;
    for (;; now_us += MS(100)) {
        change(&jobs[1], "a", now_us);
        if (take(now_us) == &jobs[0])
            break;
        sf_queue_finish(&queue, &jobs[1], now_us + MS(100));
        cr_assert_lt(now_us, MS(6000));
    }
    cr_assert_geq(now_us, MS(5000));
}

Test(queue, a_quiet_tenant_gets_the_next_free_worker)
{
    for (size_t i = 0; i < 1000; i++)
        change(&jobs[i], "noisy", 0);
    for (size_t i = 0; i < WORKERS; i++)
        take(0);
    change(&jobs[1000], "quiet", MS(150));
    sf_queue_finish(&queue, &jobs[0], MS(200));
    cr_assert_eq(take(MS(200)), &jobs[1000]);
}

Test(queue, a_tenant_holds_no_more_than_its_cap)
{
    queue.fairness.max_running = 2;
    for (size_t i = 0; i < 5; i++)
        change(&jobs[i], "a", 0);
    cr_assert(take(0) == &jobs[0] && take(0) == &jobs[1]);
    cr_assert_null(take(0));
    change(&jobs[5], "b", 0);
    cr_assert_eq(take(0), &jobs[5]);
    sf_queue_finish(&queue, &jobs[0], 1);
    cr_assert_eq(take(1), &jobs[2]);
}

Test(queue, a_tenant_waits_while_its_backlog_is_full)
{
    queue.fairness.max_backlog = 1;
    struct sf_tenant *tenant = sf_tenant_add_backlog(&queue.fairness, "a");
    change(&jobs[0], "a", 0);
    change(&jobs[1], "b", 0);
    cr_assert_eq(take(0), &jobs[1]);
    cr_assert_null(take(0));
    sf_tenant_drop_backlog(&queue.fairness, tenant);
    cr_assert_eq(take(0), &jobs[0]);
}

Test(queue, tenants_that_left_are_not_kept_for_ever)
{
    for (size_t i = 0; i < JOBS; i++) {
        char tenant[16];
        snprintf(tenant, sizeof tenant, "t%zu", i);
        change(&jobs[i], tenant, 0);
    }
    for (size_t i = 0; i < JOBS; i++) {
        cr_assert_eq(take(0), &jobs[i]);
        sf_queue_finish(&queue, &jobs[i], 0);
    }
    cr_assert_leq(HASH_COUNT(queue.fairness.tenants), 1024);
}

/* Two tenants with 100 jobs each that requeue at once, as failing ones nearly do. */
struct race {
    int64_t cost_ms[2];
    int64_t joins_ms[2];
    int64_t had_ms[2]; /* worker time since both had joined */
};

static void run_race(struct race *race, int64_t until_ms)
{
    static const char *const names[] = {"first", "second"};
    struct sf_job *running[WORKERS] = {0};
    int64_t ends_ms[WORKERS] = {0};
    for (int64_t now_ms = 0; now_ms < until_ms; now_ms++) {
        for (size_t i = 0; i < 200; i++) {
            if (race->joins_ms[i / 100] == now_ms)
                change(&jobs[i], names[i / 100], MS(now_ms));
        }
        for (size_t w = 0; w < WORKERS; w++) {
            if (running[w] && ends_ms[w] == now_ms) {
                change(running[w], running[w]->tenant->name, MS(now_ms));
                sf_queue_finish(&queue, running[w], MS(now_ms));
                running[w] = NULL;
            }
            if (!running[w]) {
                running[w] = take(MS(now_ms));
                ends_ms[w] = now_ms + race->cost_ms[(running[w] - jobs) / 100];
            }
            race->had_ms[(running[w] - jobs) / 100] += now_ms >= race->joins_ms[1];
        }
    }
}

Test(queue, slow_reconciles_buy_no_more_worker_time)
{
    struct race race = {.cost_ms = {500, 5}};
    run_race(&race, 30000);
    cr_assert_float_eq((double)race.had_ms[0] / (double)race.had_ms[1], 1, 0.05);
}

Test(queue, a_latecomer_has_saved_up_nothing)
{
    struct race race = {.cost_ms = {50, 50}, .joins_ms = {0, 20000}};
    run_race(&race, 25000);
    cr_assert_float_eq((double)race.had_ms[0] / (double)race.had_ms[1], 1, 0.05);
}

/* The tenant "busy" holds every worker, and has one more job ready. */
static void fill_workers(size_t max_lent)
{
    queue.fairness.workers = WORKERS;
    queue.fairness.max_lent = max_lent;
    for (size_t i = 0; i <= WORKERS; i++)
        change(&jobs[i], "busy", 0);
    for (size_t i = 0; i < WORKERS; i++)
        cr_assert_eq(take(1), &jobs[i]);
    cr_assert_null(take(1));
}

Test(queue, lends_the_place_of_a_stalled_job_only_to_a_tenant_with_no_worker)
{
    fill_workers(WORKERS);
    struct sf_job *quiet = &jobs[10];
    change(&quiet[0], "quiet", 2);
    change(&quiet[1], "quiet", 2);
    cr_assert_null(take(2));

    sf_queue_set_stalled(&queue, &jobs[0], true);
    sf_queue_set_stalled(&queue, &jobs[1], true);
    cr_assert_eq(take(3), &quiet[0]);
    cr_assert_null(take(3));
    sf_queue_finish(&queue, &quiet[0], 4);
    cr_assert_eq(take(4), &quiet[1]);
    sf_queue_finish(&queue, &quiet[1], 5);
    cr_assert_null(take(5));
}

Test(queue, lends_no_more_places_than_are_stalled_or_than_its_limit)
{
    fill_workers(2);
    for (size_t i = 0; i < 3; i++)
        change(&jobs[10 + i], (const char *[]){"a", "b", "c"}[i], 2);
    sf_queue_set_stalled(&queue, &jobs[0], true);
    cr_assert_not_null(take(3));
    cr_assert_null(take(3));
    sf_queue_set_stalled(&queue, &jobs[1], true);
    sf_queue_set_stalled(&queue, &jobs[2], true);
    cr_assert_not_null(take(4));
    cr_assert_null(take(4));

    for (size_t i = 0; i < 2; i++)
        sf_queue_finish(&queue, &jobs[i], 5);
    sf_queue_set_stalled(&queue, &jobs[2], false);
    cr_assert_null(take(5));
}
