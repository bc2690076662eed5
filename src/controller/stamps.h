/* The stamps on a child: a hash of the document that it was last applied from, that document's
 * field set, and the controller that applied it, by its field manager's name. Pure.
 *
 * They are annotations. Where those are full, the hash and the controller are labels, on which the
 * server sets no such limit, and the field set is left out. */
#ifndef SF_CONTROLLER_STAMPS_H
#define SF_CONTROLLER_STAMPS_H

#include <shardfleet/doc.h>
#include <shardfleet/object.h>

#define SF_APPLIED_HASH "shardfleet.io/applied-hash"
#define SF_APPLIED_FIELDS "shardfleet.io/applied-fields"
#define SF_APPLIED_BY "shardfleet.io/applied-by"

/* A stamp of the object that has this metadata, or a missing value. */
sf_value sf_stamp(sf_value metadata, const char *key);
bool sf_is_stamp_key(sf_value key);

bool sf_is_applied_by(const sf_object *child, const char *field_manager);
bool sf_is_applied_by_another(const sf_object *child, const char *field_manager);

/* Also removes the labels or the annotations if that leaves none. */
void sf_stamps_remove(sf_doc *body);
void sf_stamps_set(sf_doc *body, const char *hash, sf_value fields, const char *field_manager);
/* Has a merge patch of the child say who applied it; with NULL, that nobody did. */
void sf_stamps_patch_applier(sf_doc *patch, const sf_object *child, const char *field_manager);

#endif
