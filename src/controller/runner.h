/* A controller at work: its queue, its workers, and what it remembers of each key. For the main
 * loop. */
#ifndef SF_CONTROLLER_RUNNER_H
#define SF_CONTROLLER_RUNNER_H

#include "controller/context.h"
#include "controller/manager.h"
#include "controller/meter.h"

struct sf_runner;

/* `wake` is called when there may be something to start. All three outlive the runner. */
struct sf_runner *sf_runner_new(const sf_controller *controller, const struct sf_context *context,
                                sf_callback wake, void *user);
/* No reconcile may be running. */
void sf_runner_free(struct sf_runner *runner);
const sf_controller *sf_runner_controller(const struct sf_runner *runner);
struct sf_follows *sf_runner_follows(const struct sf_runner *runner);
struct sf_meter *sf_runner_meter(const struct sf_runner *runner);

/* These do for one controller what their namesakes in struct sf_work do. */
void sf_runner_order(struct sf_runner *runner, enum sf_work_order order);
void sf_runner_recheck(struct sf_runner *runner, const char *key);
enum sf_work_state sf_runner_state(const struct sf_runner *runner);
bool sf_runner_is_busy(const struct sf_runner *runner, const char *key);
void sf_runner_survey(const struct sf_runner *runner, sf_activity_visitor *visit, void *user);
void sf_runner_warn(struct sf_runner *runner, const char *key, const char *reason,
                    const char *message);

/* False while there is no point in asking for reconciles, as a new leader enqueues everything. */
bool sf_runner_is_listening(const struct sf_runner *runner);
/* Asks for a reconcile of a cached object, at once or when its gate opens. */
void sf_runner_enqueue(struct sf_runner *runner, const char *key, enum sf_cause cause,
                       int64_t delay_ms);
/* The same for one that is new to the cache. One that has arrived from another shard, with a status
 * that is current, takes its turn as a resync. */
void sf_runner_enqueue_added(struct sf_runner *runner, const char *key);
/* True if its gate is closed, or was when it was last asked. */
bool sf_runner_is_gated(const struct sf_runner *runner, const sf_object *object);
/* The object has left: cancels its work and forgets it. */
void sf_runner_abandon(struct sf_runner *runner, const char *key);
/* A new reference to the object as its write in flight will leave it; NULL if there is none. */
const sf_object *sf_runner_expects(const struct sf_runner *runner, const sf_object *object);

/* Makes ready what is due. Returns when that is next needed, or SF_NEVER. */
int64_t sf_runner_advance(struct sf_runner *runner, int64_t now_us);
/* Starts one reconcile. Returns false if there is none that it can start. */
bool sf_runner_start_one(struct sf_runner *runner, int64_t now_us);

#endif
