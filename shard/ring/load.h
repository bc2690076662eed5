/* A shard's load summary, which rides on the renewals of its Lease. Pure. */
#ifndef SF_SHARD_RING_LOAD_H
#define SF_SHARD_RING_LOAD_H

#include "base/arena.h"
#include "base/buf.h"
#include "kube/load_figures.h"

#include <shardfleet/object.h>

#define SF_LEASE_LOAD_ANNOTATION "shardfleet.io/load"

enum {
    SF_MAX_LOAD_BYTES = 8 * 1024
};

struct sf_load {
    const char *leader;  /* the holderIdentity that wrote it */
    int64_t measured_us; /* by the leader's wall clock */
    struct sf_load_figures figures;

    /* Filled in by reading. */
    int64_t age_ms;                  /* at the renewal that carried it */
    struct sf_controller_load total; /* sums, but the longest of each wait. It has no names. */
};

enum sf_load_status {
    SF_LOAD_REPORTED,
    SF_LOAD_MISSING, /* there is none, or its author no longer holds the Lease */
    SF_LOAD_STALE,   /* it is older than the Lease's duration */
    SF_LOAD_ABSURD,  /* malformed, or its figures cannot be true */
};

/* Appends its text, leaving out the last objects if that would pass SF_MAX_LOAD_BYTES. */
void sf_load_write(const struct sf_load *load, struct sf_buf *text);
/* `load` belongs to `arena`, and is zeroed unless the result is SF_LOAD_REPORTED. Then no string is
 * NULL, no figure is negative, and there is at least one controller with at least one worker.
 * Whether the holder is alive is for the caller to know. `lease` may be NULL. */
enum sf_load_status sf_load_of(const sf_object *lease, struct sf_arena *arena,
                               struct sf_load *load);

/* The object's name as sf_lease_key() gives it. */
char *sf_load_object_name(const struct sf_load *load, const struct sf_object_load *object,
                          struct sf_arena *arena);
/* "idle", "queued" or "running". */
const char *sf_object_state_name(enum sf_object_state state);

#endif
