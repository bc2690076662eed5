/* Asks the running command how it is: whether it is alive, ready, and idle. For the main loop. */
#ifndef SF_SHARD_WRAP_MONITOR_H
#define SF_SHARD_WRAP_MONITOR_H

#include "base/loop.h"

enum sf_question {
    SF_ASK_LIVENESS,
    SF_ASK_READINESS,
    SF_ASK_METRICS,
    SF_QUESTIONS,
};

struct sf_monitor;

/* `urls` has one for each question, which may be NULL, and outlives the monitor. A probe counts
 * from its first success, or after `startup_ms`. */
struct sf_monitor *sf_monitor_new(struct sf_loop *loop, const char *const *urls,
                                  int64_t startup_ms);
/* Accepts NULL. */
void sf_monitor_free(struct sf_monitor *monitor);

/* Starts or stops asking that. Stopping forgets the answer. */
void sf_monitor_ask(struct sf_monitor *monitor, enum sf_question question, bool asking);
/* Why that probe fails, or NULL. It passes while it is not asked, and for a command that is still
 * starting. */
const char *sf_monitor_why_failing(const struct sf_monitor *monitor, enum sf_question question);
/* NULL if the last metrics showed no reconcile running, or there is no URL for them. */
const char *sf_monitor_why_busy(const struct sf_monitor *monitor);

/* The sum of controller_runtime_active_workers in a text exposition. */
double sf_count_active_workers(const char *exposition);

#endif
