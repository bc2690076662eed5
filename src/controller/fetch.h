/* One read of the objects that an interest matches, to add to a cache that has not kept them. The
 * cache's watch goes on meanwhile. For the main loop. */
#ifndef SF_CONTROLLER_FETCH_H
#define SF_CONTROLLER_FETCH_H

#include "controller/context.h"
#include "controller/interests.h"

struct sf_fetch;

struct sf_fetch_options {
    const struct sf_context *context;
    const struct sf_resource *resource;
    struct sf_interest *interest; /* outlives the fetch */
    const char *tenant;           /* whose turn in the budget it takes; copied */
    /* Called once, later. `err` is NULL on success, and `found` is lent. It may free the fetch. */
    void (*done)(void *user, struct sf_interest *interest, sf_objects found,
                 const struct sf_error *err);
    void *user;
};

struct sf_fetch *sf_fetch_start(const struct sf_fetch_options *options);
/* The watch has spoken of that key, perhaps of a later state than the fetch will find, such as its
 * deletion. So the fetch leaves it out. */
void sf_fetch_overtake(struct sf_fetch *fetch, const char *key);
/* Cancels it if need be. Accepts NULL. */
void sf_fetch_free(struct sf_fetch *fetch);

#endif
