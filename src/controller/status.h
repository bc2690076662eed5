/* A reconciler's edits to its object's status and annotations, on their way to the writer. */
#ifndef SF_CONTROLLER_STATUS_H
#define SF_CONTROLLER_STATUS_H

#include <shardfleet/reconcile.h>

/* Turns what the reconciler has set so far into the edits of the run's draft. For the worker. */
void sf_run_collect_edits(sf_reconcile *rc);

#endif
