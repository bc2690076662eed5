/* What makes two plans the same plan. Pure.
 *
 * They are the same if they do the same to the same objects: the actions, the objects' ids, and the
 * values that are set, sensitive ones included. What a plan leaves as it is does not count, so an
 * attribute that moves by itself, such as the time of a database's last backup, cannot keep a plan
 * from ever being approved. */
#ifndef SF_WORKSPACE_PLAN_DIGEST_H
#define SF_WORKSPACE_PLAN_DIGEST_H

#include "base/arena.h"

#include <shardfleet/value.h>

/* `plan` is what `show -json` prints, whose order is fixed. NULL if it is not a plan. */
const char *sf_plan_digest(struct sf_arena *arena, sf_value plan);

#endif
