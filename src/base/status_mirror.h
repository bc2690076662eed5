/* A controller of somebody else's kind may have more to record than that kind's CRD lets a status
 * keep. The rest goes in an annotation, its mirror. Pure; results belong to the arena. */
#ifndef SF_BASE_STATUS_MIRROR_H
#define SF_BASE_STATUS_MIRROR_H

#include "base/arena.h"

#include <shardfleet/value.h>

#define SF_STATUS_MIRROR_ANNOTATION "status.shardfleet.io/mirror"

/* The annotation's text for a status less the paths in `kept`, which ends with NULL. NULL if
 * nothing is left. */
const char *sf_status_mirror(struct sf_arena *arena, const char *uid, sf_value status,
                             const char *const *kept);
/* An object's status, together with what its mirror has. */
sf_value sf_status_whole(struct sf_arena *arena, sf_value object);

#endif
