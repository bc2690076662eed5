/* Finalizers, and the choice between reconciling and finalizing. For the worker. */
#ifndef SF_CONTROLLER_FINALIZER_H
#define SF_CONTROLLER_FINALIZER_H

#include <shardfleet/reconcile.h>

/* Calls `reconcile` or `finalize`, as the object's life calls for, and keeps its finalizer. */
sf_result sf_run_reconciler(sf_reconcile *rc);

#endif
