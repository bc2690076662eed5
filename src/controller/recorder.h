/* Writes a controller's Kubernetes Events in the background lane. A repeat adds to the first one's
 * count, which is written ever more rarely. They are best effort: a failure, or one from a tenant
 * whose backlog is full, is dropped. For the main loop. */
#ifndef SF_CONTROLLER_RECORDER_H
#define SF_CONTROLLER_RECORDER_H

#include "controller/fairness.h"
#include "controller/run.h"

/* All of it outlives the recorder. */
struct sf_recorder_options {
    const sf_controller *controller;
    const struct sf_context *context;
    struct sf_fairness *fairness;
    void (*ended)(void *user); /* an Event has been written, or has failed */
    void *user;
};

struct sf_recorder *sf_recorder_new(const struct sf_recorder_options *options);
void sf_recorder_free(struct sf_recorder *recorder);

void sf_recorder_add(struct sf_recorder *recorder, const sf_object *object, const char *tenant,
                     const struct sf_note *note);
bool sf_recorder_is_busy(const struct sf_recorder *recorder);
/* Discards every Event that is unsent. */
void sf_recorder_drop(struct sf_recorder *recorder);

#endif
