/* Starts the reconciles that are due, within --max-reconcile-rate.
 *
 * It runs once in each turn of the loop, after the turn's events. So a burst of events is seen
 * whole before anything is chosen, and nothing starts from inside another part's callback. */
#ifndef SF_CONTROLLER_DISPATCH_H
#define SF_CONTROLLER_DISPATCH_H

#include <shardfleet/common.h>

struct sf_dispatcher;

struct sf_dispatcher *sf_dispatcher_new(sf_manager *manager);
/* Accepts NULL. */
void sf_dispatcher_free(struct sf_dispatcher *dispatcher);
/* Something was queued, or some work ended. */
void sf_dispatch_soon(struct sf_dispatcher *dispatcher);

#endif
