/* Waking a thread costs more than a reconcile that finds nothing to do, and a start-up or a resync
 * is thousands of those. So while tasks are brief, those that one turn of the loop hands over are a
 * batch: one worker runs them all, and they are reported together. If that takes more than a
 * moment, the batch is broken up, and each task gets a worker of its own. */
#include "controller/pool.h"

#include "base/hash.h"

#include <semaphore.h>
#include <stdio.h>

enum {
    BRIEF_US = 50, /* about the time that another thread would take to wake */
    BATCH_PATIENCE_MS = 1,
};

struct worker {
    struct sf_pool *pool;
    pthread_t thread;
    sem_t wake;
    struct worker *next, *next_idle;
};

struct sf_pool {
    struct sf_loop *loop;
    const char *name;
    struct worker *workers;
    struct sf_timer turn_end;
    struct sf_timer patience;

    pthread_mutex_t lock; /* guards the rest */
    struct sf_pool_task *waiting;
    size_t waiting_count;
    struct sf_pool_task *unreported;
    struct worker *idle; /* the last one used comes first, as its memory is warm */
    size_t waking;       /* workers that have yet to look for a task */
    bool last_was_brief;
    bool batching;
    bool closing;
};

/* ---- Reporting. ---- */

static void report(void *user)
{
    struct sf_pool_task *tasks = user;
    struct sf_pool *pool = tasks->pool;
    pthread_mutex_lock(&pool->lock);
    bool batching = pool->batching;
    pthread_mutex_unlock(&pool->lock);
    if (!batching)
        sf_timer_stop(&pool->patience);

    struct sf_pool_task *task, *next;
    DL_FOREACH_SAFE (tasks, task, next)
        task->done(task->user);
}

static void end_batch_and_unlock(struct sf_pool *pool)
{
    struct sf_pool_task *tasks = pool->unreported;
    pool->unreported = NULL;
    pool->batching = false;
    pthread_mutex_unlock(&pool->lock);
    if (tasks)
        sf_loop_post(pool->loop, report, tasks);
}

/* ---- A worker. ---- */

/* The lock is held on entry and on return, but not in between. */
static void run_next(struct sf_pool *pool)
{
    struct sf_pool_task *task = pool->waiting;
    DL_DELETE(pool->waiting, task);
    pool->waiting_count--;
    pthread_mutex_unlock(&pool->lock);

    int64_t began_us = sf_now_us();
    task->work(task->user);
    bool was_brief = sf_now_us() - began_us < BRIEF_US;

    pthread_mutex_lock(&pool->lock);
    pool->last_was_brief = was_brief;
    DL_APPEND(pool->unreported, task);
}

static void *work(void *user)
{
    struct worker *worker = user;
    struct sf_pool *pool = worker->pool;
    for (;;) {
        while (sem_wait(&worker->wake) != 0)
            continue;
        pthread_mutex_lock(&pool->lock);
        if (pool->closing)
            break;
        pool->waking--;
        if (pool->waiting)
            run_next(pool);
        while (pool->waiting && pool->batching)
            run_next(pool);
        LL_PREPEND2(pool->idle, worker, next_idle);
        end_batch_and_unlock(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static struct worker *start_worker(struct sf_pool *pool)
{
    char name[16]; /* the kernel's limit */
    snprintf(name, sizeof name, "%.15s", pool->name);
    struct worker *worker = SF_NEW(struct worker);
    worker->pool = pool;
    sem_init(&worker->wake, 0, 0);
    worker->thread = sf_thread_start(name, work, worker);
    LL_PREPEND(pool->workers, worker);
    return worker;
}

/* ---- Handing out tasks. ---- */

static void wake_workers(struct sf_pool *pool, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pthread_mutex_lock(&pool->lock);
        struct worker *worker = pool->idle;
        pool->idle = worker ? worker->next_idle : NULL;
        pool->waking++;
        pthread_mutex_unlock(&pool->lock);
        sem_post(&(worker ? worker : start_worker(pool))->wake);
    }
}

/* The tasks for which no worker is on its way. Needs the lock. */
static size_t count_unattended(const struct sf_pool *pool)
{
    return pool->waiting_count > pool->waking ? pool->waiting_count - pool->waking : 0;
}

static void on_turn_end(void *user)
{
    struct sf_pool *pool = user;
    pthread_mutex_lock(&pool->lock);
    size_t unattended = count_unattended(pool);
    bool begins_batch = pool->last_was_brief && unattended > 1 && !pool->batching;
    pool->batching |= begins_batch;
    pthread_mutex_unlock(&pool->lock);
    if (begins_batch)
        sf_timer_after(&pool->patience, BATCH_PATIENCE_MS);
    wake_workers(pool, begins_batch ? 1 : unattended);
}

static void on_patience_ended(void *user)
{
    struct sf_pool *pool = user;
    pthread_mutex_lock(&pool->lock);
    size_t unattended = count_unattended(pool);
    end_batch_and_unlock(pool);
    wake_workers(pool, unattended);
}

void sf_pool_run(struct sf_pool *pool, struct sf_pool_task *task)
{
    task->pool = pool;
    pthread_mutex_lock(&pool->lock);
    DL_APPEND(pool->waiting, task);
    pool->waiting_count++;
    pthread_mutex_unlock(&pool->lock);
    sf_timer_next(&pool->turn_end);
}

/* ---- The pool. ---- */

struct sf_pool *sf_pool_new(struct sf_loop *loop, const char *name)
{
    struct sf_pool *pool = SF_NEW(struct sf_pool);
    *pool = (struct sf_pool){.loop = loop, .name = name};
    sf_timer_init(&pool->turn_end, loop, on_turn_end, pool);
    sf_timer_init(&pool->patience, loop, on_patience_ended, pool);
    pthread_mutex_init(&pool->lock, NULL);
    return pool;
}

void sf_pool_free(struct sf_pool *pool)
{
    sf_timer_stop(&pool->turn_end);
    sf_timer_stop(&pool->patience);
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_mutex_unlock(&pool->lock);

    struct worker *worker, *next;
    LL_FOREACH_SAFE (pool->workers, worker, next) {
        sem_post(&worker->wake);
        pthread_join(worker->thread, NULL);
        sem_destroy(&worker->wake);
        free(worker);
    }
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
