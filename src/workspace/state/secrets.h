/* The Secrets that belong to a Workspace's state. All are in one namespace, carry its name in a
 * label, and have no owner reference, which would let the garbage collector take them first. */
#ifndef SF_WORKSPACE_SECRETS_H
#define SF_WORKSPACE_SECRETS_H

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"

#include <shardfleet/client.h>

#define SF_STATE_FINALIZER "shardfleet.io/state"
#define SF_STATE_WORKSPACE_LABEL "shardfleet.io/workspace"
#define SF_STATE_ROLE_LABEL "shardfleet.io/state"

/* Whose Secrets, and through what they are reached. */
struct sf_secrets {
    sf_reconcile *rc;
    const char *namespace_name;
    const char *workspace;
    bool final_save; /* requests need no Lease, and are outside the budget */
    bool only_reads; /* reading a state does not put the finalizer on it */
};

/* Reads from the API server, never from a cache. A missing Secret is SF_OK and NULL. */
sf_status sf_secret_get(const struct sf_secrets *secrets, const char *name,
                        const sf_object **secret, struct sf_error *err);
/* Appends one key's bytes. False if there is no such key; `secret` may be NULL. */
bool sf_secret_read(const sf_object *secret, const char *key, struct sf_buf *out);
/* The same as JSON that the arena owns. The value is missing if the key is, or is not JSON. */
sf_value sf_secret_json(struct sf_arena *arena, const sf_object *secret, const char *key);

struct sf_secret_write {
    const char *name;
    const char *role;         /* the value of SF_STATE_ROLE_LABEL */
    const sf_object *current; /* must be unchanged; NULL creates the Secret */
    sf_value data;            /* a merge patch of its data */
    bool held;                /* create it with the finalizer */
};
/* `written` may be NULL. */
sf_status sf_secret_write(const struct sf_secrets *secrets, const struct sf_secret_write *write,
                          const sf_object **written, struct sf_error *err);

/* `role` is the rest of a selector's term on SF_STATE_ROLE_LABEL, as in "=aside". */
sf_status sf_secrets_list(const struct sf_secrets *secrets, const char *role, sf_objects *found,
                          struct sf_error *err);

/* Adds the finalizer, unless it is there or it is too late. */
sf_status sf_secret_hold(const struct sf_secrets *secrets, const sf_object *secret,
                         struct sf_error *err);
/* Removes the finalizer, and with `remove` the Secret too. */
sf_status sf_secret_let_go(const struct sf_secrets *secrets, const sf_object *secret, bool remove,
                           struct sf_error *err);

#endif
