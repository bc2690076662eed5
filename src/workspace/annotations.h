/* Annotations that look as if they held a Workspace back, and do not. Pure. */
#ifndef SF_WORKSPACE_ANNOTATIONS_H
#define SF_WORKSPACE_ANNOTATIONS_H

#include "workspace/api.h"

/* Says what to mend if one of ours is misspelt, is a label, or is on the kind that has a field for
 * it. Otherwise NULL. */
const char *sf_find_misplaced_annotation(struct sf_arena *arena, const sf_object *workspace);

#endif
