/* Workspaces for the storm. They have a ring of their own, and keep creating resources, each of
 * which notes its id in a file outside the state. */
#ifndef E2E_CHAOS_BUILDERS_H
#define E2E_CHAOS_BUILDERS_H

#include "support/proc.h"

struct builders;

struct builders *builders_new(void);
/* Starts one of the shards 0 and 1, on its old disk or on a new one. */
struct proc *builders_start_shard(struct builders *builders, int index, bool keeps_disk,
                                  const char *const *flags);
/* Fails the test if a resource was made twice. Repairs held Workspaces as a person would, and with
 * `grows` asks the others for more. Returns true if all are synced, with all they made in the
 * state. */
bool builders_round(struct builders *builders, bool grows);
/* As in "12 resources made, 2 holds resumed". */
const char *builders_summary(const struct builders *builders);

#endif
