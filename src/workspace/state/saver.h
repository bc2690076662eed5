/* A saver takes what one run has to report to the state store: the states that the tool writes on
 * its way, and its last one. It is a background task, so it needs no worker and no Lease, a
 * handoff waits for it, and a process that it cannot finish in exits 1. Safe on any thread. */
#ifndef SF_WORKSPACE_SAVER_H
#define SF_WORKSPACE_SAVER_H

#include "workspace/spec.h"
#include "workspace/state/journal.h"

#include <shardfleet/controller.h>

struct sf_savers;

/* Journals are in `directory`. */
struct sf_savers *sf_savers_new(sf_controller *controller, const char *directory);
/* After sf_main() has returned. */
void sf_savers_free(struct sf_savers *savers);

/* Starts a saver for each journal that a dead process left, of that Workspace or, with NULL, of
 * any. */
void sf_savers_adopt(struct sf_savers *savers, const struct sf_workspace_spec *spec);
/* Starts one for a run that is about to change resources. The caller may use the journal until it
 * calls sf_savers_end_run(). */
void sf_savers_start(struct sf_savers *savers, struct sf_journal *journal);
/* Ends the run in its journal. A run that changed nothing has none, and gets a saver only now. */
void sf_savers_end_run(struct sf_savers *savers, const struct sf_workspace_spec *spec,
                       const struct sf_run_report *report);

/* Waits for the Workspace's savers, or with NULL for all, for a short while. If a state is still
 * not saved, fails with the cause and where the state is. */
sf_status sf_savers_await(struct sf_savers *savers, sf_reconcile *rc,
                          const struct sf_workspace_spec *spec, struct sf_error *err);

#endif
