/* Writes objects' edits behind their reconciles, one request at a time for each. For the main loop.
 *
 * A request's body is made when the budget lets it go, so everything that was added while it
 * waited goes in one write, against the newest cached object. */
#ifndef SF_CONTROLLER_WRITER_H
#define SF_CONTROLLER_WRITER_H

#include "base/stopwatch.h"
#include "controller/context.h"
#include "controller/edits.h"
#include "controller/fairness.h"
#include "controller/manager.h"

struct sf_writer;

/* Edits that did not land. */
struct sf_write_failure {
    const char *key;
    const char *reason; /* for an Event */
    const char *message;
    unsigned failures; /* in a row */
    int64_t retry_ms;  /* after which to reconcile again; SF_NEVER if that would not help */
};

/* All of it outlives the writer. */
struct sf_writer_options {
    const sf_controller *controller;
    const struct sf_context *context;
    struct sf_fairness *fairness;
    void (*failed)(void *user, const struct sf_write_failure *failure);
    void (*ended)(void *user); /* one object's edits have landed or failed */
    void *user;
};

struct sf_writer *sf_writer_new(const struct sf_writer_options *options);
void sf_writer_free(struct sf_writer *writer);

/* Takes the edits over, and empties them. */
void sf_writer_add(struct sf_writer *writer, const char *key, struct sf_edits *edits,
                   const char *tenant);
/* Moves the key's edits to the urgent lane, and calls back, perhaps at once, when they have landed
 * or failed. `budget_wait` runs while they wait for the budget. NULLs withdraw an earlier call. */
void sf_writer_hurry(struct sf_writer *writer, const char *key, struct sf_stopwatch *budget_wait,
                     void (*flushed)(void *user, sf_status status, const char *message),
                     void *user);
/* Discards the key's edits and all memory of it, or with NULL every key's. Nobody may be waiting
 * for them. */
void sf_writer_drop(struct sf_writer *writer, const char *key);

bool sf_writer_is_writing(const struct sf_writer *writer, const char *key);
/* How many keys have edits that are unsent or in flight, and which. */
size_t sf_writer_count(const struct sf_writer *writer);
void sf_writer_each(const struct sf_writer *writer, void (*visit)(void *user, const char *key),
                    void *user);

/* A new reference to `object` as it will be once all its edits have landed. */
const sf_object *sf_writer_preview(const struct sf_writer *writer, const sf_object *object);
/* The same for the request in flight alone; NULL if there is none. */
const sf_object *sf_writer_preview_in_flight(const struct sf_writer *writer,
                                             const sf_object *object);

#endif
