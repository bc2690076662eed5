/* A controller's state, and that of each key that it has work or a memory for. The declared parts
 * never change once the manager runs, so workers may read them; the rest is the main loop's. */
#ifndef SF_CONTROLLER_CONTROLLER_H
#define SF_CONTROLLER_CONTROLLER_H

#include "controller/manager.h"
#include "controller/queue.h"
#include "controller/references.h"

enum sf_relation {
    SF_RELATION_FOR,
    SF_RELATION_OWNS,
    SF_RELATION_WATCHES,
};

/* One resource that a controller follows. */
struct sf_watch {
    sf_controller *controller;
    enum sf_relation relation;
    sf_watch_options options;
    struct sf_selector *selector; /* of a watch */
    struct sf_references references;

    const struct sf_resource *resource; /* once discovered */
    struct sf_source *source;
};

/* Hashes of requests that the server is known to answer with something else than was asked, by
 * adding defaults or dropping values. Repeating one would change nothing. */
struct sf_futile {
    uint64_t *hashes;
    size_t count;
};

struct sf_item {
    struct sf_job job;
    sf_controller *controller;
    sf_reconcile *run;              /* while it is reconciled */
    struct sf_pending_write *write; /* while edits to it are unsent or in flight */
    bool gated;                     /* its gate was closed when it was last asked */
    unsigned failures;              /* of reconciles, in a row */
    unsigned write_failures;        /* of its edits, in a row */
    uint64_t futile_edits[2];
    struct sf_futile futile_applies;
    UT_hash_handle hh;
    char key[];
};

struct sf_controller {
    sf_manager *manager;
    sf_controller_options options; /* with every default filled in by sf_manager_tune() */
    const char *field_manager;
    struct sf_watch **inputs; /* the first is the resource that it is for */
    size_t input_count;

    struct sf_term *term; /* NULL if this replica does not run it */
    struct sf_item *items;
    struct sf_queue queue;
    struct sf_pool *pool;
    sf_reconcile *runs;
    size_t write_count;
    struct sf_recorder *recorder;
    struct sf_controller_metrics *metrics;
};

/* Prepares a controller to run under its term, and later undoes that. */
void sf_controller_open(sf_controller *controller, struct sf_term *term);
void sf_controller_close(sf_controller *controller);

const struct sf_resource *sf_controller_resource(const sf_controller *controller);
/* A new reference to one of the controller's own objects, or NULL. */
const sf_object *sf_controller_get(const sf_controller *controller, const char *key);
/* The first input of that resource, or NULL. Safe on any thread. */
const struct sf_watch *sf_controller_input(const sf_controller *controller, const char *api_version,
                                           const char *resource);
bool sf_controller_gate_is_open(const sf_controller *controller, const sf_object *object);

/* Asks for a reconcile, unless the controller is not leading or the object's gate is closed. */
void sf_controller_enqueue(sf_controller *controller, const sf_object *object, enum sf_cause cause,
                           int64_t delay_ms);
/* True while a reconcile runs, or a write or an Event is unsent. */
bool sf_controller_has_work(const sf_controller *controller);

struct sf_item *sf_item_find(const sf_controller *controller, const char *key);
/* Holds the item's work back until its gate opens. */
void sf_item_gate(struct sf_item *item);
/* The object has left, or the Lease is lost: cancels the item's work and forgets it. */
void sf_item_abandon(struct sf_item *item);
/* A reconcile or a write has ended. Tells whoever waits for that, and may free the item. */
void sf_item_settle(struct sf_item *item);

#endif
