/* Goes over all of a ring's objects, when the ring or its shards change and every ten minutes. It
 * finds those that belong on another running shard, and children that are not with their owners.
 * For the main loop only. */
#ifndef SF_WEBHOOK_SWEEP_H
#define SF_WEBHOOK_SWEEP_H

#include "webhook/strays.h"

struct sf_sweep;

struct sf_sweep *sf_sweep_new(const struct sf_finder_options *options);
void sf_sweep_free(struct sf_sweep *sweep);

/* The ring or its shards have changed: it sweeps again, without waiting for its earlier moves. */
void sf_sweep_restart(struct sf_sweep *sweep, int64_t delay_ms);
/* Has it sweep by then; or after a backoff, because something was left undone. */
void sf_sweep_look_at(struct sf_sweep *sweep, int64_t due_ms);
void sf_sweep_retry(struct sf_sweep *sweep);
/* Call now and then: it sweeps if the shards' reports of the controllers that they lack changed. */
void sf_sweep_review(struct sf_sweep *sweep);
/* Call when a planned move has ended, or a Lease has been let go. */
void sf_sweep_resume(struct sf_sweep *sweep);

struct sf_sweep_findings {
    int64_t strays;         /* objects on a live shard that does not work on them */
    int64_t given_up;       /* objects that should move, and whose last handoff was given up */
    char *given_up_example; /* one of those, and its error; or NULL */
};
/* What the last sweep found. Valid until control returns to the loop. */
const struct sf_sweep_findings *sf_sweep_findings(const struct sf_sweep *sweep);

#endif
