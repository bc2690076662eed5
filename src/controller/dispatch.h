/* Starts the reconciles that are due, within --max-reconcile-rate.
 *
 * It runs once in each turn of the loop, after the turn's events. So a burst of events is seen
 * whole before anything is chosen, and nothing starts from inside another part's callback. */
#ifndef SF_CONTROLLER_DISPATCH_H
#define SF_CONTROLLER_DISPATCH_H

#include "controller/runner.h"

struct sf_dispatcher;

/* `rate` is in reconciles a second, and 0 is no limit. */
struct sf_dispatcher *sf_dispatcher_new(struct sf_loop *loop, double rate);
void sf_dispatcher_free(struct sf_dispatcher *dispatcher);
void sf_dispatcher_add(struct sf_dispatcher *dispatcher, struct sf_runner *runner);
/* Something was queued, or some work ended. */
void sf_dispatch_soon(void *dispatcher);
/* Does that now, so that no worker seems idle for being between two reconciles. */
void sf_dispatch_now(struct sf_dispatcher *dispatcher);

#endif
