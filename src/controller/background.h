/* Runs the tasks of sf_start_background_task(), each on a thread of its own. They belong to the
 * process, not to a Lease. For the main loop. */
#ifndef SF_CONTROLLER_BACKGROUND_H
#define SF_CONTROLLER_BACKGROUND_H

#include "controller/context.h"
#include "controller/manager.h"

/* Starts the tasks that were asked for before now. `ended` is called after each task. */
struct sf_background *sf_background_new(sf_manager *manager, const struct sf_context *context,
                                        sf_callback ended, void *user);
/* The caches to which the replies to its writes are offered from now on. */
void sf_background_set_sources(struct sf_background *background, struct sf_sources *sources);
/* No task may be running. Accepts NULL. */
void sf_background_free(struct sf_background *background);

/* Cancels the tasks once the time for a graceful shutdown has passed, or at a second call. */
void sf_background_stop(struct sf_background *background);
/* Whether a task is running for that key, or with NULLs for any. Accepts a NULL `background`. */
bool sf_background_is_busy(const struct sf_background *background, const sf_controller *controller,
                           const char *key);
/* The object of a task that lost its work or never started, or NULL. */
const char *sf_background_loss(const sf_manager *manager);

#endif
