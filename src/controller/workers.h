/* Worker threads, started as they are first needed. There is no limit: whoever hands over a task
 * has decided that the task may run now. They belong to one loop. */
#ifndef SF_CONTROLLER_WORKERS_H
#define SF_CONTROLLER_WORKERS_H

#include "base/loop.h"

struct sf_workers;

/* Embed it in the work's own state. */
struct sf_worker_task {
    sf_callback work; /* on a worker */
    sf_callback done; /* afterwards, on the loop, behind whatever `work` posted to it */
    void *user;

    struct sf_workers *workers;
    struct sf_worker_task *prev, *next;
};

/* `name` must outlive them. */
struct sf_workers *sf_workers_new(struct sf_loop *loop, const char *name);
/* Every task must be done. */
void sf_workers_free(struct sf_workers *workers);

/* A task that blocks delays the start or the `done` of another by a millisecond or two at most. */
void sf_workers_run(struct sf_workers *workers, struct sf_worker_task *task);

#endif
