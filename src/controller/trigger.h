/* From a change in a cache to the objects that must be reconciled. For the main loop. */
#ifndef SF_CONTROLLER_TRIGGER_H
#define SF_CONTROLLER_TRIGGER_H

#include "controller/runner.h"

struct sf_triggers;

/* Listens to the source of each of the runner's watches. Free it after the sources. */
struct sf_triggers *sf_triggers_new(struct sf_runner *runner);
void sf_triggers_free(struct sf_triggers *triggers);

#endif
