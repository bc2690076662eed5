/* What a merge has to know of how the API server fills in its built-in kinds. Pure. */
#ifndef SF_CONTROLLER_DEFAULTS_H
#define SF_CONTROLLER_DEFAULTS_H

#include "base/json.h"

enum sf_storage {
    SF_STORED_AS_SENT, /* a custom resource: what is empty stays, and is not the same as missing */
    SF_STORED_TYPED,   /* a built-in kind */
    SF_STORED_AS_POD,  /* also, little but its images can change */
};

enum sf_storage sf_storage_of(sf_value document);

/* True if a list's item has this member only because the server adds it. One that is not known here
 * costs a dry run. */
bool sf_is_usual_default(const char *key, sf_value value);

/* The three versions of an object, or of a part of it, as merge.h has them. */
struct sf_versions {
    sf_value live, wanted, applied;
};

/* True if the server derived the live member `key` from another member that is about to change.
 * Left out, it is derived again. */
bool sf_is_stale_default(enum sf_storage storage, const struct sf_versions *object, sf_value key);

#endif
