/* The steps of a run that need more than its namespace's Secrets, or that only the holder of the
 * Lease may take. A pod asks its shard to take them. */
#ifndef SF_WORKSPACE_POD_QUESTIONS_H
#define SF_WORKSPACE_POD_QUESTIONS_H

#include "workspace/pod/mailbox.h"
#include "workspace/run_steps.h"

/* In the pod, these stand for sf_claim_state(), sf_run_check_still_wanted() and
 * sf_outputs_publish(). */
sf_status sf_pod_ask_to_claim(struct sf_workspace_run *run, const struct sf_binding *found,
                              bool *has_neighbours);
sf_status sf_pod_ask_to_apply(struct sf_workspace_run *run, const struct sf_plan *plan);
sf_status sf_pod_publish(struct sf_workspace_run *run, sf_value outputs);
/* Once the run has ended, for the shard's metrics. */
void sf_pod_report_usage(struct sf_workspace_run *run, int64_t cpu_ms);

/* In the shard. The answer belongs to the reconcile. */
sf_value sf_pod_answer(const struct sf_run_order *order, const struct sf_pod_ticket *ticket,
                       sf_value question);

#endif
