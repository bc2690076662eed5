/* The pod's end of the mailbox. The run edits its report in memory, and a background task takes
 * that to the mailbox and brings back the reply. So neither a shard nor an API server that is away
 * holds up a run, except where it needs an answer. Safe on any thread. */
#ifndef SF_WORKSPACE_POD_COURIER_H
#define SF_WORKSPACE_POD_COURIER_H

#include "workspace/pod/mailbox.h"

#include <shardfleet/controller.h>

struct sf_courier;

struct sf_courier *sf_courier_new(void);
/* After its task has ended. */
void sf_courier_free(struct sf_courier *courier);
/* Goes on from the report in `mailbox`. The strings of `secrets` must outlive the courier. */
void sf_courier_start(struct sf_courier *courier, sf_controller *controller,
                      const struct sf_secrets *secrets, const struct sf_mailbox *mailbox);

/* Sets one member of the report, or with a path that ends in "/-" adds to one. */
void sf_courier_report(struct sf_courier *courier, const char *path, sf_value value);
/* Waits until the mailbox has the report so far, or has gone. */
void sf_courier_deliver(struct sf_courier *courier);
/* Reports that nothing runs and that all is saved. The task ends once that is delivered. */
void sf_courier_finish(struct sf_courier *courier);

/* Waits for the shard, at most until the run's timeout. Fails as the answer does. */
sf_status sf_courier_ask(struct sf_courier *courier, sf_doc *question, struct sf_arena *arena,
                         sf_value *answer, struct sf_failure *failure);

struct sf_steering {
    bool is_cancelled, is_paused;
};
struct sf_steering sf_courier_steering(struct sf_courier *courier);

/* Of these two, the first to be called returns true: a pod that is told to stop begins no apply,
 * and one that has begun finishes it. */
bool sf_courier_interrupt(struct sf_courier *courier);
bool sf_courier_begin_apply(struct sf_courier *courier);

#endif
