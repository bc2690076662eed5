/* Which objects of a resource a lookup is after. Pure. */
#ifndef SF_CONTROLLER_FILTER_H
#define SF_CONTROLLER_FILTER_H

#include "kube/selector.h"

#include <shardfleet/object.h>

struct sf_filter {
    const char *namespace_name; /* "": any */
    const char *name;           /* NULL: any */
    const struct sf_selector *selector;
    bool orphans; /* only objects that have no controller */
};

bool sf_filter_matches(const struct sf_filter *filter, const sf_object *object);

#endif
