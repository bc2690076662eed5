/* Under `balance: Load`, gives the balancer the summaries on the shards' Leases, and the move queue
 * what it chooses. For the main loop only. */
#ifndef SF_WEBHOOK_LOAD_MOVES_H
#define SF_WEBHOOK_LOAD_MOVES_H

#include "webhook/strays.h"

struct sf_load_moves;

struct sf_load_moves *sf_load_moves_start(const struct sf_finder_options *options);
void sf_load_moves_free(struct sf_load_moves *moves);

/* Passes on the move queue's `load_move_ended`. */
void sf_load_moves_ended(struct sf_load_moves *moves, const struct sf_resource *resource,
                         const sf_object *object);

#endif
