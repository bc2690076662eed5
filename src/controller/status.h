/* A reconciler's edits to its object's status and annotations, on their way to the writer. */
#ifndef SF_CONTROLLER_STATUS_H
#define SF_CONTROLLER_STATUS_H

#include "base/arena.h"

#include <shardfleet/reconcile.h>

/* Whether its status, or a condition there, says that its present generation has been observed. */
bool sf_status_is_current(const sf_object *object);

/* Turns what the reconciler has set so far into the edits of the run's draft. For the worker. */
void sf_run_collect_edits(sf_reconcile *rc);
/* Hands the Events that it has recorded so far to the recorder. For the loop. */
void sf_run_send_events(sf_reconcile *rc);
/* The Events that have yet to be sent, as an array of {type, reason, message} in `arena`. */
sf_value sf_run_list_events(sf_reconcile *rc, struct sf_arena *arena);
/* Before the reconciler: gives the status back what its CRD has pruned. See `status_kept`.
 */
void sf_run_restore_status(sf_reconcile *rc);

#endif
