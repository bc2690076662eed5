/* The Secrets that belong to a Workspace's state. All are in its namespace, carry its name in a
 * label, and have no owner reference, which would let the garbage collector take them first. */
#ifndef SF_WORKSPACE_SECRETS_H
#define SF_WORKSPACE_SECRETS_H

#include "base/buf.h"
#include "base/error.h"

#include <shardfleet/client.h>

#define SF_STATE_FINALIZER "shardfleet.io/state"
#define SF_STATE_WORKSPACE_LABEL "shardfleet.io/workspace"
#define SF_STATE_ROLE_LABEL "shardfleet.io/state"

/* Copies the reason of a failed API call into `err`, and returns `status`. */
sf_status sf_api_outcome(sf_reconcile *rc, sf_status status, struct sf_error *err);

/* Reads from the API server, never from a cache. A missing Secret is SF_OK and NULL. */
sf_status sf_secret_get(sf_reconcile *rc, const char *name, bool final_save,
                        const sf_object **secret, struct sf_error *err);
/* Appends one key's bytes. False if there is no such key; `secret` may be NULL. */
bool sf_secret_read(const sf_object *secret, const char *key, struct sf_buf *out);

struct sf_secret_write {
    const char *name;
    const char *workspace;
    const char *role;         /* the value of SF_STATE_ROLE_LABEL */
    const sf_object *current; /* must be unchanged; NULL creates the Secret */
    sf_value data;            /* a merge patch of its data */
    bool held;                /* create it with the finalizer */
    bool final_save;
};
/* `written` may be NULL. */
sf_status sf_secret_write(sf_reconcile *rc, const struct sf_secret_write *write,
                          const sf_object **written, struct sf_error *err);

/* `role` is the rest of a selector's term on SF_STATE_ROLE_LABEL, as in "=aside". */
sf_status sf_secrets_list(sf_reconcile *rc, const char *workspace, const char *role,
                          sf_objects *found, struct sf_error *err);

/* Adds the finalizer, unless it is there or it is too late. */
sf_status sf_secret_hold(sf_reconcile *rc, const sf_object *secret, struct sf_error *err);
/* Removes the finalizer, and with `remove` the Secret too. */
sf_status sf_secret_let_go(sf_reconcile *rc, const sf_object *secret, bool remove,
                           struct sf_error *err);

#endif
