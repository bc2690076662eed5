/* Worker threads, started as they are first needed. The pool sets no limit: whoever hands it a task
 * has decided that the task may run now. It belongs to one loop. */
#ifndef SF_CONTROLLER_POOL_H
#define SF_CONTROLLER_POOL_H

#include "base/loop.h"

struct sf_pool;

/* Embed it in the work's own state. */
struct sf_pool_task {
    sf_callback work; /* on a worker */
    sf_callback done; /* afterwards, on the loop, behind whatever `work` posted to it */
    void *user;

    struct sf_pool *pool;
    struct sf_pool_task *prev, *next;
};

/* `name` must outlive the pool. */
struct sf_pool *sf_pool_new(struct sf_loop *loop, const char *name);
/* Every task must be done. */
void sf_pool_free(struct sf_pool *pool);

/* A task that blocks holds up the start or the `done` of another by a millisecond or two at most.
 */
void sf_pool_run(struct sf_pool *pool, struct sf_pool_task *task);

#endif
