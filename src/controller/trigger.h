/* From a change in a cache to the objects that must be reconciled. */
#ifndef SF_CONTROLLER_TRIGGER_H
#define SF_CONTROLLER_TRIGGER_H

#include "controller/controller.h"

void sf_trigger(struct sf_watch *input, const struct sf_change *change);

#endif
