/* What an informer tells its user. */
#ifndef SF_KUBE_CHANGE_H
#define SF_KUBE_CHANGE_H

#include <shardfleet/value.h>

/* Lent for the callback, which runs once the cache has changed. A new uid under an old name is
 * reported as a removal and then an addition. */
struct sf_change {
    const sf_object *before; /* NULL: it was added */
    const sf_object *after;  /* NULL: it was deleted or left the selector; the two look alike */
    bool initial;            /* from the first list */
    sf_value managed_fields; /* of `after`, if it came by a watch event; otherwise missing */
};

#endif
