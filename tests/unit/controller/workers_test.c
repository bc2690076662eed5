#include "base/alloc.h"
#include "controller/workers.h"

#include <criterion/criterion.h>
#include <semaphore.h>

enum {
    TASKS = 8,
    ROUNDS = 200,
};

static struct sf_loop *loop;
static struct sf_workers *workers;
static struct sf_worker_task tasks[TASKS];
static size_t pending;

static void set_up(void)
{
    loop = sf_loop_new();
    workers = sf_workers_new(loop, "test");
}

static void tear_down(void)
{
    sf_workers_free(workers);
    sf_loop_free(loop);
}

TestSuite(workers, .init = set_up, .fini = tear_down, .timeout = 60);

static void do_nothing(void *user)
{
    (void)user;
}

static void count_done(void *user)
{
    (void)user;
    if (--pending == 0)
        sf_loop_stop(loop);
}

/* All in one turn of the loop. */
static void hand_over(void *user)
{
    (void)user;
    for (size_t i = 0; i < pending; i++)
        sf_workers_run(workers, &tasks[i]);
}

static void run_tasks(size_t count)
{
    pending = count;
    sf_loop_post(loop, hand_over, NULL);
    sf_loop_run(loop);
}

/* After these, the next ones are expected to be brief too. */
static void run_brief_tasks(void)
{
    for (size_t i = 0; i < TASKS; i++)
        tasks[i] = (struct sf_worker_task){do_nothing, count_done};
    run_tasks(TASKS);
}

static void meet(void *barrier)
{
    pthread_barrier_wait(barrier);
}

Test(workers, runs_blocking_tasks_side_by_side_after_brief_ones)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, TASKS);
    for (int round = 0; round < ROUNDS; round++) {
        run_brief_tasks();
        for (size_t i = 0; i < TASKS; i++)
            tasks[i] = (struct sf_worker_task){meet, count_done, &barrier};
        run_tasks(TASKS);
    }
    cr_assert_eq(pending, 0);
    pthread_barrier_destroy(&barrier);
}

static void await_release(void *released)
{
    while (sem_wait(released) != 0)
        continue;
}

static void release(void *released)
{
    sem_post(released);
    count_done(NULL);
}

Test(workers, reports_a_task_while_the_next_of_its_batch_blocks)
{
    sem_t released;
    sem_init(&released, 0, 0);
    for (int round = 0; round < ROUNDS; round++) {
        run_brief_tasks();
        tasks[0] = (struct sf_worker_task){do_nothing, release, &released};
        tasks[1] = (struct sf_worker_task){await_release, count_done, &released};
        run_tasks(2);
    }
    cr_assert_eq(pending, 0);
    sem_destroy(&released);
}

static void note_thread(void *thread)
{
    *(pthread_t *)thread = pthread_self();
}

Test(workers, keeps_to_one_thread_for_one_task_at_a_time)
{
    pthread_t threads[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        tasks[0] = (struct sf_worker_task){note_thread, count_done, &threads[round]};
        run_tasks(1);
        cr_assert(pthread_equal(threads[round], threads[0]));
    }
}
