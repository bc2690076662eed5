/* Writes an object's edits behind its reconciles, one request at a time. For the main loop.
 *
 * A request's body is made when the budget lets it go, so everything that was added while it
 * waited goes in one write, against the newest cached object. */
#ifndef SF_CONTROLLER_WRITER_H
#define SF_CONTROLLER_WRITER_H

#include "controller/run.h"

/* Takes the edits over, and empties them. */
void sf_writer_add(struct sf_item *item, struct sf_edits *edits, const char *tenant);
/* Moves the item's edits to the urgent lane, and finishes `waiter` once they land or fail. */
void sf_writer_hurry(struct sf_item *item, struct sf_worker_request *waiter);
void sf_writer_forget_waiter(struct sf_item *item);
/* Discards the item's edits. Nobody may be waiting for them. */
void sf_writer_drop(struct sf_item *item);

/* A new reference to `object` as it will be once all the item's edits have landed. */
const sf_object *sf_writer_preview(const struct sf_item *item, const sf_object *object);
/* The same for the request in flight alone; NULL if there is none. */
const sf_object *sf_writer_preview_in_flight(const struct sf_item *item, const sf_object *object);

#endif
