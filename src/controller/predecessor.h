/* What was last asked of a child that carries no field set of ours: one that another controller
 * made, or an earlier release, or whose field set is too large for an annotation. Pure. */
#ifndef SF_CONTROLLER_PREDECESSOR_H
#define SF_CONTROLLER_PREDECESSOR_H

#include "base/json.h"

/* Appends that document. `child` has its managedFields. The answer is Metacontroller's own record
 * if there is one, and otherwise the fields that belong to `field_manager` or to whoever made the
 * object a child of `parent_uid`. */
void sf_buf_add_last_wanted(struct sf_buf *out, sf_value child, const char *parent_uid,
                            const char *field_manager);

#endif
