/* One reconcile that is a process's whole work. It has no Lease, no caches and no right to write to
 * its object: what it would write there is handed to the program instead. Its calls to the API
 * server and its background tasks are as in a replica. */
#ifndef SF_CONTROLLER_DETACHED_H
#define SF_CONTROLLER_DETACHED_H

#include "controller/manager.h"
#include "kube/client.h"

struct sf_detached_options {
    sf_controller *controller; /* its reconciler is what runs, on a thread of its own */
    struct sf_kube *kube;
    const char *namespace_name, *name;

    /* In place of sf_flush(), on the reconciler's thread: the whole status, all annotations that
     * have been set, and the new Events as an array of {type, reason, message}. */
    void (*flushed)(void *user, sf_value status, sf_value annotations, sf_value events);
    /* At SIGTERM or SIGINT, on the loop. True cancels the reconcile. */
    bool (*may_cancel)(void *user);
    void *user;
};

/* Runs the client's loop until the reconciler and its background tasks have ended. Fails if the
 * reconciler does. */
sf_status sf_detached_run(const struct sf_detached_options *options, struct sf_error *err);

/* The reconciler's object has only a name at first. Before it edits the status, it can put the
 * whole object in that place. NULL if `json` is none. */
const sf_object *sf_detached_set_object(sf_reconcile *rc, sf_value json);

#endif
