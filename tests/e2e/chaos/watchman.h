/* Checks, while faults last, that each Widget has a worker: a change to it is reconciled within a
 * bound, or else `shardfleet status` exits with 1 and lists it as unserved. */
#ifndef CHAOS_WATCHMAN_H
#define CHAOS_WATCHMAN_H

#include "support/fleet.h"

struct watchman;

/* For the Widgets w0, w1 and so on in the test's namespace. */
struct watchman *watchman_new(const struct fleet *fleet, int count, int64_t bound_ms);
/* Call it about twice a second. Describes a Widget that has waited too long, or returns NULL. */
const char *watchman_round(struct watchman *watchman);
/* How often a Widget that waited was reported, and the longest that one waited unreported. */
int watchman_reports(const struct watchman *watchman);
int64_t watchman_longest_wait_ms(const struct watchman *watchman);

#endif
