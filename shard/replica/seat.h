/* A seat is a replica's place in a fleet: which objects it sees, and which Lease it needs in order
 * to work on them. For the main loop only. */
#ifndef SF_SHARD_REPLICA_SEAT_H
#define SF_SHARD_REPLICA_SEAT_H

#include "shard/owner/owner.h"

struct sf_seat {
    const struct sf_selector *selector;
    const char *lease_namespace;
    const char *lease_name; /* NULL if there is no election, and for a spare */
    sf_value lease_labels;
    sf_value lease_annotations;
    struct sf_territory territory;
    bool runs_singletons;
    bool is_pooled; /* the pool says when to contend, and when to leave */
};

/* The seat of the shard `self` in a ring, or of a spare if its name is "". It borrows `self`, and
 * the rest belongs to `arena`. */
struct sf_seat sf_ring_seat(struct sf_view *view, const struct sf_shard *self,
                            struct sf_arena *arena);

/* What an owner needs in order to lead there. The caller adds the rest. */
struct sf_owner_options sf_seat_owner_options(const struct sf_seat *seat,
                                              struct sf_lease_timing timing);

/* Whatever works in a seat: a program's controllers, or a wrapped command. */
struct sf_occupant {
    /* The seat lasts until the next such call has returned. Only a pool makes a second. */
    void (*sit)(void *user, const struct sf_seat *seat);
    /* Of the seat's Lease; NULL while there is none. */
    struct sf_owner *(*owner)(void *user);
    /* In a pool, and optional: it has won the seat's Lease. */
    void (*won)(void *user);
    /* In a pool: stop as on SIGTERM, free the owner, and later call sf_seating_left(). */
    void (*leave)(void *user);
    /* A mistake that only a person can mend, at any time. The replica exits. */
    void (*failed)(void *user, const struct sf_error *err);
    void *user;
};

#endif
