/* Which Workspaces may have a pod. A pod holds no worker, so the limits on workers are kept here:
 * so many in all, so many for a tenant, and of those that wait, the tenant with the fewest pods
 * goes next. Pure.
 *
 * Nobody tells us when a Workspace leaves the shard, so an entry lapses unless it is renewed. */
#ifndef SF_WORKSPACE_POD_SLOTS_H
#define SF_WORKSPACE_POD_SLOTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SF_SLOT_LAPSE_MS = 15 * 1000
};

struct sf_slot_holder {
    const char *uid, *namespace_name, *name, *tenant;
};

/* Set the limits, and leave the rest zeroed. */
struct sf_slots {
    size_t most;
    size_t most_per_tenant; /* 0: no limit */
    struct sf_slot *entries;
};

void sf_slots_free(struct sf_slots *slots);

/* True if its pod may start. Otherwise it waits in line, and keeps its place by asking again. */
bool sf_slots_take(struct sf_slots *slots, const struct sf_slot_holder *holder, int64_t now_ms);
/* Counts a pod that exists, whatever the limits. True if it was not known. */
bool sf_slots_hold(struct sf_slots *slots, const struct sf_slot_holder *holder, int64_t now_ms);
/* True if it is in line and cannot go yet. This too keeps its place. */
bool sf_slots_must_wait(struct sf_slots *slots, const char *uid, int64_t now_ms);
/* Gives up its slot, or its place in line. */
void sf_slots_leave(struct sf_slots *slots, const char *uid);
void sf_slots_lapse(struct sf_slots *slots, int64_t now_ms);

/* The one in line that could go now, or NULL. It is valid until the next call. */
const struct sf_slot_holder *sf_slots_next(const struct sf_slots *slots);

#endif
