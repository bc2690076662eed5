/* A crew is the controllers that run under one Lease, shown to their overseer as one piece of work
 * (kube/work.h). For the main loop. */
#ifndef SF_CONTROLLER_CREW_H
#define SF_CONTROLLER_CREW_H

#include "controller/dispatch.h"

struct sf_crew;

/* Gives each watch its source. The context is copied, and needs no overseer yet. */
struct sf_crew *sf_crew_new(const struct sf_context *context, struct sf_dispatcher *dispatcher,
                            const sf_controller *const *controllers, size_t count);
/* Free it after the sources. */
void sf_crew_free(struct sf_crew *crew);

struct sf_work sf_crew_work(struct sf_crew *crew);
/* Tells the overseer that a key may have stopped being busy. */
void sf_crew_report_progress(const struct sf_crew *crew);

#endif
