/* Carries out moves (move.h) for a shard's leader and for the rebalancer. Moves that wait together
 * share their reads of children. For the main loop only. */
#ifndef SF_SHARD_OWNER_MOVER_H
#define SF_SHARD_OWNER_MOVER_H

#include "shard/owner/move.h"
#include "shard/ring/view.h"

struct sf_mover;
struct sf_transfer;

/* All of it outlives the mover. */
struct sf_mover_options {
    struct sf_kube *kube;
    const struct sf_view *view;
    /* The resources of a main resource's children; NULL past the last. */
    const struct sf_resource *(*owned)(void *user, const struct sf_resource *main, size_t index);
    void *user;
    /* Optional, both or neither, for a shard. Nobody else would finish the handoff of a child whose
     * resource the shard has no controller for, so the mover does, while `is_in_term`. */
    bool (*has_controller)(void *user, const struct sf_resource *resource);
    bool (*is_in_term)(void *user);
    /* For a shard: its cache of an owned resource, indexed by owner. */
    struct sf_informer *(*cache)(void *user, const struct sf_resource *resource);
};

struct sf_mover *sf_mover_new(const struct sf_mover_options *options);
/* Drops its transfers with no callback. Not from one of their callbacks. Accepts NULL. */
void sf_mover_free(struct sf_mover *mover);

struct sf_transfer_outcome {
    sf_status status; /* SF_ECONFLICT if trying again with a newer version may do */
    const char *message;
    bool touched_children;
    struct sf_move_outcome move;
};

struct sf_transfer_request {
    const struct sf_resource *resource;
    const sf_object *object; /* its metadata is enough */
    const char *target;
    bool children_only;

    /* Optional. Asked as each write is sent: false ends the transfer with SF_ECANCELLED. */
    bool (*permitted)(void *user);
    void (*done)(void *user, const struct sf_transfer_outcome *outcome);
    void *user;

    bool exclusive; /* as in struct sf_move */
    bool is_retry;  /* likewise */
    bool is_quiet;  /* likewise */
    /* The mover's `cache` has every child that is on the object's shard. While moves come thick and
     * fast, that serves in place of a read. */
    bool cache_has_children;
    /* Optional. Caches of the caller's own, which always serve, asked before the start returns. */
    struct sf_informer *(*cache)(void *user, const struct sf_resource *resource);
    /* If set, the handoff to `target` is given up, for this reason. */
    const char *give_up;
    bool moved_children; /* as for sf_move_begin_return() */
    bool declines;       /* with `give_up`: as for sf_move_begin_decline() */
};

/* Calls `done` once, later, unless cancelled first. The handle is dead once `done` starts. */
struct sf_transfer *sf_transfer_start(struct sf_mover *mover,
                                      const struct sf_transfer_request *request);
/* Offers a later version of the object, so that one which changes all the time can still be moved.
 * It is ignored unless its marks are the same. */
void sf_transfer_refresh(struct sf_transfer *transfer, const sf_object *object);
/* Accepts NULL. */
void sf_transfer_cancel(struct sf_transfer *transfer);

#endif
