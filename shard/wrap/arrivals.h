/* Looks after what has come to a wrapped shard ahead of its owner. For the main loop only.
 *
 * A family arrives hidden from the command (move.h), children first. Usually the owner follows at
 * once, and its handoff takes them all in. If it does not, the owner is read: one that is on its
 * way is waited for, and the children of one that is gone are shown, as they may have finalizers.
 */
#ifndef SF_SHARD_WRAP_ARRIVALS_H
#define SF_SHARD_WRAP_ARRIVALS_H

#include "shard/ring/view.h"
#include "shard/wrap/holdings.h"

struct sf_arrivals;

/* All four outlive it. */
struct sf_arrivals *sf_arrivals_new(struct sf_kube *kube, const struct sf_view *view,
                                    const struct sf_holdings *holdings, const char *shard);
/* Accepts NULL. */
void sf_arrivals_free(struct sf_arrivals *arrivals);

/* Whether a hidden object of a main resource must stay so, as its family is not whole yet. */
bool sf_arrivals_hold(struct sf_arrivals *arrivals, const sf_object *object);
/* Call it often while the shard leads. */
void sf_arrivals_review(struct sf_arrivals *arrivals);

#endif
