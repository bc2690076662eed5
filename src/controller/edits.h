/* What a reconcile wants changed in its object's status and annotations. Pure.
 *
 * Edits name only the members that changed, and conditions one by one, so that they can be merged
 * while they wait and then applied to a newer object without undoing what others wrote. */
#ifndef SF_CONTROLLER_EDITS_H
#define SF_CONTROLLER_EDITS_H

#include "base/json.h"

#include <shardfleet/object.h>

/* Each member is missing, or an object that it owns, in which null means "remove". */
struct sf_edits {
    sf_value status;      /* by top-level member */
    sf_value conditions;  /* by type; applied after `status` */
    sf_value annotations; /* by key */
};

/* The edits that turn the status `before` into `after`. */
struct sf_edits sf_edits_of_status(sf_value before, sf_value after);
/* Adds those of `wanted` that would change the annotations `before`. */
void sf_edits_set_annotations(struct sf_edits *edits, sf_value before, sf_value wanted);

bool sf_edits_touch_status(const struct sf_edits *edits);
bool sf_edits_are_empty(const struct sf_edits *edits);
/* Folds `later` into `edits`, and empties `later`. */
void sf_edits_merge(struct sf_edits *edits, struct sf_edits *later);
void sf_edits_free(struct sf_edits *edits);

/* The status with the edits made. Release it with sf_json_free(). */
sf_value sf_edits_apply_to_status(const struct sf_edits *edits, sf_value status);
/* A new reference to the object as it will be once the edits land. */
const sf_object *sf_edits_preview(const struct sf_edits *edits, const sf_object *object);
/* Identifies these status edits made to this status. */
uint64_t sf_edits_fingerprint(const struct sf_edits *edits, sf_value status);

/* A JSON Patch for the status, tied to the uid. Returns false if it would change nothing. */
bool sf_edits_status_patch(const struct sf_edits *edits, const sf_object *object,
                           struct sf_buf *patch);
/* A merge patch for the annotations, tied to the uid. */
void sf_edits_annotations_patch(const struct sf_edits *edits, const sf_object *object,
                                struct sf_buf *patch);

#endif
