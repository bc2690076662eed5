/* Calls to the API server from a reconciler. Each blocks until it is answered, waits its turn in
 * the API budget, and leaves the reason for a failure in sf_last_error(). A write is sent only
 * while this replica holds its Lease, and the caches never show an older version than it made. */
#ifndef SHARDFLEET_CLIENT_H
#define SHARDFLEET_CLIENT_H

#include <shardfleet/reconcile.h>

typedef enum sf_verb {
    SF_GET,
    SF_CREATE,
    SF_UPDATE, /* PUT */
    SF_MERGE_PATCH,
    SF_JSON_PATCH,
    SF_STRATEGIC_PATCH, /* built-in resources only */
    SF_APPLY,           /* server-side, forcing conflicts */
    SF_DELETE,          /* with background propagation */
} sf_verb;

typedef struct sf_request {
    size_t size;
    sf_verb verb;
    const char *api_version;
    const char *resource;
    const char *subresource;

    /* Name the object with `target`, which ties a write to its uid so that it cannot land on a
     * recreated one (SF_ECONFLICT), or else by namespace and name. */
    const sf_object *target;
    const char *namespace_name; /* NULL: the reconciled object's; "": all, in a list */
    const char *name;

    /* The write fails with SF_ECONFLICT unless the object is still exactly `target`. */
    bool if_unchanged;
    /* A last write of work already done. It is sent even after cancellation, outside the budget,
     * and retried for as long as sf_grace_ms() allows. It needs a precondition: it must be a
     * create or set `if_unchanged`. A get marked so is allowed too, to learn whether it landed. */
    bool final_save;
    /* The server checks the write and answers it, but stores nothing. */
    bool dry_run;

    sf_value body;
    const char *label_selector; /* sf_list() only */
    const char *field_selector; /* sf_list() only */
} sf_request;

/* Makes one request. `reply`, if not NULL, gets the object that the server returned, or NULL. */
SF_API sf_status sf_call(sf_reconcile *rc, const sf_request *request, const sf_object **reply);
/* A consistent list, of every page. */
SF_API sf_status sf_list(sf_reconcile *rc, const sf_request *request, sf_objects *found);

/* Gets one object from the server, and has the reconciled object reconciled again when that one
 * changes, appears or goes. This holds until the next reconcile starts, and also after
 * SF_ENOTFOUND. Nothing is cached: the namespace gets one watch, of metadata alone. Without the
 * right to list and watch there, this is a plain get. */
SF_API sf_status sf_get_tracked(sf_reconcile *rc, const char *api_version, const char *resource,
                                const char *namespace_name, const char *name,
                                const sf_object **object);

/* Add or remove one finalizer on any object, keeping those that others add at the same moment.
 * Removing one from an object that is gone succeeds. */
SF_API sf_status sf_add_finalizer(sf_reconcile *rc, const char *api_version, const char *resource,
                                  const sf_object *object, const char *finalizer);
SF_API sf_status sf_remove_finalizer(sf_reconcile *rc, const char *api_version,
                                     const char *resource, const sf_object *object,
                                     const char *finalizer);

/* What the server says of a resource. Free of requests for one that the controller watches. */
SF_API sf_status sf_describe(sf_reconcile *rc, const char *api_version, const char *resource,
                             const char **kind, bool *namespaced);

#endif
