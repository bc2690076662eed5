/* An object's members, sorted so that looking up every one of them is not quadratic. Pure. */
#ifndef SF_BASE_JSON_MEMBERS_H
#define SF_BASE_JSON_MEMBERS_H

#include "base/json.h"

struct sf_members {
    struct sf_members_entry *entries;
    size_t count;
};

/* It borrows the object's text. Anything but an object has no members. */
struct sf_members sf_members_of(sf_value object);
void sf_members_free(struct sf_members *members);

/* The first member whose key means the same as the string `key`, or a missing value. */
sf_value sf_members_find(const struct sf_members *members, sf_value key);

#endif
