/* Watches for two changes to objects on running shards that need the rebalancer at once:
 *
 * - Where shards cannot hand over, a person's new label takes effect at once, and the object's
 *   children have to be brought after it.
 * - A cluster-scoped object carries its own tenant label, and its shard refuses it as soon as that
 *   takes it across a dedication.
 *
 * For the main loop only. */
#ifndef SF_WEBHOOK_RELABEL_WATCHES_H
#define SF_WEBHOOK_RELABEL_WATCHES_H

#include "webhook/strays.h"

struct sf_relabel_watches;

/* For the ring as it is now. NULL if it needs no such watch. */
struct sf_relabel_watches *sf_relabel_watches_start(const struct sf_finder_options *options);
/* Accepts NULL. */
void sf_relabel_watches_free(struct sf_relabel_watches *watches);

#endif
