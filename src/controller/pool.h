/* Worker threads, started as they are first needed. The main loop hands each task straight to an
 * idle thread, so there is no queue or lock here, and a task is never chosen before it can run. */
#ifndef SF_CONTROLLER_POOL_H
#define SF_CONTROLLER_POOL_H

#include "base/loop.h"

struct sf_pool;
struct sf_worker;

/* `name` must outlive the pool. */
struct sf_pool *sf_pool_new(const char *name);
/* Every worker must be idle. */
void sf_pool_free(struct sf_pool *pool);

/* Runs `task` on a worker, which stays taken until it is given back. */
struct sf_worker *sf_pool_run(struct sf_pool *pool, sf_callback task, void *user);
void sf_pool_give_back(struct sf_pool *pool, struct sf_worker *worker);

#endif
