/* Kubernetes' quantities, such as 500m and 2Gi. Pure. */
#ifndef SF_BASE_QUANTITY_H
#define SF_BASE_QUANTITY_H

#include <shardfleet/value.h>

/* The amount of a string or a number, exact enough to compare. Negative if it is no quantity. */
double sf_quantity_of(sf_value value);

#endif
