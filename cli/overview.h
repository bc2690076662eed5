/* For a command that shows the ring that its argument names, or else every ring. */
#ifndef SF_CLI_OVERVIEW_H
#define SF_CLI_OVERVIEW_H

#include "cli/operator.h"

/* Puts one ring on the page or, for programs, appends it to the `rings` of `doc`. `patient` is as
 * for sf_liveness_check(). Returns an exit status, with task->err set if it could not look. */
typedef int sf_ring_viewer(struct sf_task *task, const sf_object *ring, bool patient, sf_doc *doc);

/* With `live` it goes on until a signal comes, and shows each page that differs from the last: in
 * its place on a terminal, and otherwise after it. Returns the exit status. */
int sf_show_rings(struct sf_task *task, sf_ring_viewer *add_ring, bool live);

#endif
