/* Waking a thread costs more than a reconcile that finds nothing to do, and a start-up or a resync
 * is thousands of those. So while tasks are brief, those that one turn of the loop hands over are a
 * batch: one worker runs them all, and they are reported together. If that takes more than a
 * moment, the batch is broken up, and each task gets a worker of its own. */
#include "controller/workers.h"

#include "base/hash.h"

#include <semaphore.h>
#include <stdio.h>

enum {
    BRIEF_US = 50, /* about the time that another thread would take to wake */
    BATCH_PATIENCE_MS = 1,
};

struct worker {
    struct sf_workers *workers;
    pthread_t thread;
    sem_t wake;
    struct worker *next, *next_idle;
};

struct sf_workers {
    struct sf_loop *loop;
    const char *name;
    struct worker *all;
    struct sf_timer turn_end;
    struct sf_timer patience;

    pthread_mutex_t lock; /* guards the rest */
    struct sf_worker_task *waiting;
    size_t waiting_count;
    struct sf_worker_task *unreported;
    struct worker *idle; /* the last one used comes first, as its memory is warm */
    size_t waking;       /* workers that have yet to look for a task */
    bool last_was_brief;
    bool batching;
    bool closing;
};

/* ---- Reporting. ---- */

static void report(void *user)
{
    struct sf_worker_task *tasks = user;
    struct sf_workers *workers = tasks->workers;
    pthread_mutex_lock(&workers->lock);
    bool batching = workers->batching;
    pthread_mutex_unlock(&workers->lock);
    if (!batching)
        sf_timer_stop(&workers->patience);

    struct sf_worker_task *task, *next;
    DL_FOREACH_SAFE (tasks, task, next)
        task->done(task->user);
}

static void end_batch_and_unlock(struct sf_workers *workers)
{
    struct sf_worker_task *tasks = workers->unreported;
    workers->unreported = NULL;
    workers->batching = false;
    pthread_mutex_unlock(&workers->lock);
    if (tasks)
        sf_loop_post(workers->loop, report, tasks);
}

/* ---- A worker. ---- */

/* The lock is held on entry and on return, but not in between. */
static void run_next(struct sf_workers *workers)
{
    struct sf_worker_task *task = workers->waiting;
    DL_DELETE(workers->waiting, task);
    workers->waiting_count--;
    pthread_mutex_unlock(&workers->lock);

    int64_t began_us = sf_now_us();
    task->work(task->user);
    bool was_brief = sf_now_us() - began_us < BRIEF_US;

    pthread_mutex_lock(&workers->lock);
    workers->last_was_brief = was_brief;
    DL_APPEND(workers->unreported, task);
}

static void *work(void *user)
{
    struct worker *worker = user;
    struct sf_workers *workers = worker->workers;
    for (;;) {
        while (sem_wait(&worker->wake) != 0)
            continue;
        pthread_mutex_lock(&workers->lock);
        if (workers->closing)
            break;
        workers->waking--;
        if (workers->waiting)
            run_next(workers);
        while (workers->waiting && workers->batching)
            run_next(workers);
        LL_PREPEND2(workers->idle, worker, next_idle);
        end_batch_and_unlock(workers);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static struct worker *start_worker(struct sf_workers *workers)
{
    char name[16]; /* the kernel's limit */
    snprintf(name, sizeof name, "%.15s", workers->name);
    struct worker *worker = SF_NEW(struct worker);
    worker->workers = workers;
    sem_init(&worker->wake, 0, 0);
    worker->thread = sf_thread_start(name, work, worker);
    LL_PREPEND(workers->all, worker);
    return worker;
}

/* ---- Handing out tasks. ---- */

static void wake_workers(struct sf_workers *workers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pthread_mutex_lock(&workers->lock);
        struct worker *worker = workers->idle;
        workers->idle = worker ? worker->next_idle : NULL;
        workers->waking++;
        pthread_mutex_unlock(&workers->lock);
        sem_post(&(worker ? worker : start_worker(workers))->wake);
    }
}

/* The tasks for which no worker is on its way. Needs the lock. */
static size_t count_unattended(const struct sf_workers *workers)
{
    return workers->waiting_count > workers->waking ? workers->waiting_count - workers->waking : 0;
}

static void on_turn_end(void *user)
{
    struct sf_workers *workers = user;
    pthread_mutex_lock(&workers->lock);
    size_t unattended = count_unattended(workers);
    bool begins_batch = workers->last_was_brief && unattended > 1 && !workers->batching;
    workers->batching |= begins_batch;
    pthread_mutex_unlock(&workers->lock);
    if (begins_batch)
        sf_timer_after(&workers->patience, BATCH_PATIENCE_MS);
    wake_workers(workers, begins_batch ? 1 : unattended);
}

static void on_patience_ended(void *user)
{
    struct sf_workers *workers = user;
    pthread_mutex_lock(&workers->lock);
    size_t unattended = count_unattended(workers);
    end_batch_and_unlock(workers);
    wake_workers(workers, unattended);
}

void sf_workers_run(struct sf_workers *workers, struct sf_worker_task *task)
{
    task->workers = workers;
    pthread_mutex_lock(&workers->lock);
    DL_APPEND(workers->waiting, task);
    workers->waiting_count++;
    pthread_mutex_unlock(&workers->lock);
    sf_timer_next(&workers->turn_end);
}

/* ---- Life. ---- */

struct sf_workers *sf_workers_new(struct sf_loop *loop, const char *name)
{
    struct sf_workers *workers = SF_NEW(struct sf_workers);
    *workers = (struct sf_workers){.loop = loop, .name = name};
    sf_timer_init(&workers->turn_end, loop, on_turn_end, workers);
    sf_timer_init(&workers->patience, loop, on_patience_ended, workers);
    pthread_mutex_init(&workers->lock, NULL);
    return workers;
}

void sf_workers_free(struct sf_workers *workers)
{
    sf_timer_stop(&workers->turn_end);
    sf_timer_stop(&workers->patience);
    pthread_mutex_lock(&workers->lock);
    workers->closing = true;
    pthread_mutex_unlock(&workers->lock);

    struct worker *worker, *next;
    LL_FOREACH_SAFE (workers->all, worker, next) {
        sem_post(&worker->wake);
        pthread_join(worker->thread, NULL);
        sem_destroy(&worker->wake);
        free(worker);
    }
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}
