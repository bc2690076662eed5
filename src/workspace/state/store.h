/* A Workspace's state and its manifest, in Secrets. docs/workspace-state.md describes the format.
 * Used by one thread at a time, like the sf_reconcile that it holds.
 *
 * Every write fails with SF_ECONFLICT if somebody else has written since the store was opened.
 * After any failed write, open the store again: the write may have landed all the same. */
#ifndef SF_WORKSPACE_STORE_H
#define SF_WORKSPACE_STORE_H

#include "workspace/state/manifest.h"
#include "workspace/state/secrets.h"

#define SF_STATE_PREFIX "tfstate"

enum {
    SF_STATE_MAX_SIZE = 64 << 20
};

struct sf_store {
    struct sf_secrets secrets;
    struct sf_arena arena;
    const char *head_name;
    const sf_object *head;       /* as last read or written; NULL if there is none */
    struct sf_manifest manifest; /* to edit, then commit */
    sf_value stored_manifest;
    const char *sha256; /* of the state file; NULL if there is none */
    struct sf_buf text; /* the state file, once it is read; empty if there is none */
};

/* Reads the manifest. SF_EINVAL if it is damaged or of a later format. Close the store whatever
 * the outcome. */
sf_status sf_store_open(struct sf_store *store, const struct sf_secrets *secrets,
                        struct sf_error *err);
/* Reads the state file, and holds its Secrets. SF_EINVAL if it is damaged. */
sf_status sf_store_read(struct sf_store *store, struct sf_error *err);
/* Accepts a zeroed store. */
void sf_store_close(struct sf_store *store);

/* Writes the manifest, if it has been edited. */
sf_status sf_store_commit(struct sf_store *store, struct sf_error *err);
/* Replaces the state file and the manifest, atomically. */
sf_status sf_store_save(struct sf_store *store, const struct sf_buf *text, struct sf_error *err);

/* Stores a state file beside the state. Its ID follows from its content, so that a repeat finds
 * its work done. */
const char *sf_store_aside_id(struct sf_store *store, const char *sha256);
sf_status sf_store_keep_aside(struct sf_store *store, const char *id, const struct sf_buf *text,
                              struct sf_error *err);
/* Appends nothing if it is not there whole. */
sf_status sf_store_read_aside(struct sf_store *store, const char *id, struct sf_buf *text,
                              struct sf_error *err);
/* For one that has reached its place after all. */
sf_status sf_store_drop_aside(struct sf_store *store, const char *id, struct sf_error *err);

/* Stops holding the Secrets of a Workspace that is going away, and with `remove` deletes them.
 * What was kept aside always stays. */
sf_status sf_store_let_go(const struct sf_secrets *secrets, bool remove, struct sf_error *err);

#endif
