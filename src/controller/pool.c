#include "controller/pool.h"

#include "base/alloc.h"

#include <semaphore.h>
#include <stdio.h>

struct sf_worker {
    pthread_t thread;
    sem_t wake;
    sf_callback task; /* NULL ends the thread */
    void *user;
    struct sf_worker *next_idle;
};

struct sf_pool {
    const char *name;
    struct sf_worker *idle; /* the last one used comes first, as its memory is warm */
};

static void *work(void *user)
{
    struct sf_worker *worker = user;
    for (;;) {
        while (sem_wait(&worker->wake) != 0)
            continue;
        if (!worker->task)
            return NULL;
        worker->task(worker->user);
    }
}

struct sf_pool *sf_pool_new(const char *name)
{
    struct sf_pool *pool = SF_NEW(struct sf_pool);
    *pool = (struct sf_pool){.name = name};
    return pool;
}

void sf_pool_free(struct sf_pool *pool)
{
    while (pool->idle) {
        struct sf_worker *worker = pool->idle;
        pool->idle = worker->next_idle;
        worker->task = NULL;
        sem_post(&worker->wake);
        pthread_join(worker->thread, NULL);
        sem_destroy(&worker->wake);
        free(worker);
    }
    free(pool);
}

static struct sf_worker *start_worker(const struct sf_pool *pool)
{
    char name[16]; /* the kernel's limit */
    snprintf(name, sizeof name, "%.15s", pool->name);
    struct sf_worker *worker = SF_NEW(struct sf_worker);
    sem_init(&worker->wake, 0, 0);
    worker->thread = sf_thread_start(name, work, worker);
    return worker;
}

struct sf_worker *sf_pool_run(struct sf_pool *pool, sf_callback task, void *user)
{
    struct sf_worker *worker = pool->idle ? pool->idle : start_worker(pool);
    pool->idle = worker->next_idle;
    worker->task = task;
    worker->user = user;
    sem_post(&worker->wake);
    return worker;
}

void sf_pool_give_back(struct sf_pool *pool, struct sf_worker *worker)
{
    worker->next_idle = pool->idle;
    pool->idle = worker;
}
