/* Showing a pod's run on its Workspace. status.pod says which pod that is, and how much of its
 * report has been shown, so that the next shard repeats no Event. */
#ifndef SF_WORKSPACE_POD_RELAY_H
#define SF_WORKSPACE_POD_RELAY_H

#include "workspace/pod/mailbox.h"
#include "workspace/run.h"

/* status.pod as this reconcile has left it, until the status is next edited. */
sf_value sf_relay_shown_pod(const struct sf_run_order *order);
void sf_relay_show_pod(const struct sf_run_order *order, const struct sf_pod_ticket *ticket);
/* With the phase. */
void sf_relay_hide_pod(const struct sf_run_order *order);

/* Copies what is new in the report: its part of the status, and its Events. */
void sf_relay_report(const struct sf_run_order *order, const struct sf_mailbox *mailbox);
/* Counts a run that has ended. */
void sf_relay_metrics(const struct sf_run_order *order, sf_value report);
/* Says in the condition Synced what holds the run up or, with a NULL reason, that nothing does. */
void sf_relay_trouble(const struct sf_run_order *order, const char *reason, const char *message);

/* After this time, by the wall clock, the run's own timeout has ended its tool. */
int64_t sf_relay_deadline_us(const struct sf_run_order *order);

#endif
