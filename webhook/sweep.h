/* Goes over all of a ring's objects, when the ring or its shards change and every ten minutes. It
 * finds those that belong on another running shard, and children that are not with their owners.
 * For the main loop only. */
#ifndef SF_WEBHOOK_SWEEP_H
#define SF_WEBHOOK_SWEEP_H

#include "webhook/strays.h"

struct sf_sweep;

struct sf_sweep *sf_sweep_new(const struct sf_finder_options *options);
void sf_sweep_free(struct sf_sweep *sweep);

/* Has it sweep soon; or later, because something was left undone. */
void sf_sweep_look(struct sf_sweep *sweep);
void sf_sweep_retry(struct sf_sweep *sweep);
/* Call when a planned move has ended. */
void sf_sweep_resume(struct sf_sweep *sweep);

/* The objects last found on a running shard that refuses them, and with nowhere to go. */
int64_t sf_sweep_count(const struct sf_sweep *sweep);

#endif
