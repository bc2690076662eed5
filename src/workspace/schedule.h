/* When a Workspace needs a run. Pure.
 *
 * A successful run leaves a digest of the Workspace and the time in its status. Drift checks fall
 * at fixed steps from that time, so any shard can tell when the next one is, although a check that
 * finds nothing writes nothing. */
#ifndef SF_WORKSPACE_SCHEDULE_H
#define SF_WORKSPACE_SCHEDULE_H

#include "base/arena.h"

#include <shardfleet/object.h>

/* A check that falls while no shard leads is left out. With an interval this long that would be too
 * long a gap, so each check is recorded, and one that is overdue runs at once. */
#define SF_RECORDED_INTERVAL_MS (60 * 60 * 1000)

/* Of the spec, the labels and the annotations, less those that the fleet itself writes and those
 * that approve or cancel. `shard` is as from sf_shard(). */
const char *sf_schedule_digest(struct sf_arena *arena, const sf_object *workspace,
                               const char *shard);

/* How long until the next check, `elapsed_ms` after the recorded run. `has_just_run` leaves out one
 * that would follow too closely. */
int64_t sf_schedule_wait_ms(const char *uid, int64_t interval_ms, int64_t elapsed_ms,
                            bool has_just_run);

#endif
