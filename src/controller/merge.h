/* The three-way merge that turns a live child into what its reconciler wants. Pure.
 *
 * Server-side apply cannot do this job. It refuses objects that a create accepts, it keeps a
 * dropped field that anybody else has ever written, and it cannot undo an edit to a list's key. */
#ifndef SF_CONTROLLER_MERGE_H
#define SF_CONTROLLER_MERGE_H

#include "base/json.h"

/* Appends the *field set* of a document: which fields it sets, without their values. It keeps only
 * what tells a list's items apart, such as a container's name. Field sets are stored in objects. */
void sf_buf_add_field_set(struct sf_buf *out, sf_value document);

/* Fields that the server has objected to, in its notation: "spec.ports[0].name". At each, a merge
 * keeps nothing of what others have set. Zeroed, it is empty. */
struct sf_disputes {
    char **paths;
    size_t count;
};

/* Takes in the causes of a refusal, a Status. A field that is in dispute already gives way to the
 * one around it. Returns false if there is nothing more to give up. */
bool sf_disputes_widen(struct sf_disputes *disputes, sf_value refusal);
void sf_disputes_free(struct sf_disputes *disputes);

/* Appends `live` with all that `wanted` sets, and without what only `applied` has. That is the
 * field set of what was wanted before, and may be missing. `disputes` may be NULL. */
void sf_buf_add_merged(struct sf_buf *out, sf_value live, sf_value wanted, sf_value applied,
                       const struct sf_disputes *disputes);

/* For writing JSON piece by piece: a comma if one is due, then the key unless it is missing. */
void sf_buf_begin_entry(struct sf_buf *out, sf_value key);

#endif
