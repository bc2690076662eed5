/* A source is one informer, shared by every input with the same resource and selector. */
#ifndef SF_CONTROLLER_SOURCE_H
#define SF_CONTROLLER_SOURCE_H

#include "controller/controller.h"

struct sf_source {
    sf_manager *manager;
    const struct sf_resource *resource;
    const char *selector;
    bool main;  /* a sharded controller is for it */
    bool owned; /* a controller owns it */
    struct sf_watch **inputs;
    size_t input_count;

    struct sf_informer *informer; /* NULL until the sources start */
    int64_t synced_at_ms;         /* SF_NEVER until then */
    struct sf_source *next;
};

/* Gives a discovered input its source. */
void sf_source_attach(struct sf_watch *input);
/* Starts every informer. Returns false if they had been started before. */
bool sf_sources_start(sf_manager *manager);
bool sf_sources_have_synced(const sf_manager *manager);
/* Offers the reply to a write to every cache of its resource. */
void sf_sources_offer(sf_manager *manager, const struct sf_resource *resource,
                      const sf_object *object);
void sf_sources_free(sf_manager *manager);

/* Waits for a consistent read to confirm each of several caches. */
struct sf_confirmation;
struct sf_confirmation *sf_confirmation_new(sf_manager *manager, sf_callback confirmed, void *user);
/* Add the sources at once, before the loop next runs. Adding one twice costs nothing. */
void sf_confirmation_add(struct sf_confirmation *confirmation, struct sf_source *source);
/* No callback follows. The confirmation frees itself either way. Accepts NULL. */
void sf_confirmation_cancel(struct sf_confirmation *confirmation);

#endif
