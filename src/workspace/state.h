/* A Workspace's state in Secrets. docs/workspaces.md describes the format, which every later
 * release must open. Used by one thread at a time, like the sf_reconcile that it holds. */
#ifndef SF_WORKSPACE_STATE_H
#define SF_WORKSPACE_STATE_H

#include "workspace/secrets.h"

#define SF_STATE_PREFIX "tfstate"

enum {
    SF_STATE_MAX_SIZE = 64 << 20
};

struct sf_state {
    sf_reconcile *rc;
    const char *workspace;
    const sf_object *head; /* as last read or written; NULL if there is none */
    sf_doc *manifest;      /* to edit, then commit */
    struct sf_buf text;    /* the state file; empty if there is none */
    size_t stocked;        /* parts known to exist in each slot */
    bool lost;             /* somebody else wrote the head, so we never will again */
};

/* Reads the state, and holds its Secrets. SF_EINVAL if they are damaged or of a later format.
 * Close the state whatever the outcome. */
sf_status sf_state_open(struct sf_state *state, sf_reconcile *rc, const char *workspace,
                        struct sf_error *err);
/* Accepts a zeroed state. */
void sf_state_close(struct sf_state *state);

/* A value of the manifest, valid until that is next edited. */
sf_value sf_state_note(const struct sf_state *state, const char *path);
/* Writes the manifest, after which no earlier reader's write can succeed. SF_ECONFLICT if
 * somebody else has written since we read. */
sf_status sf_state_commit(struct sf_state *state, bool final_save, struct sf_error *err);

/* Replaces the state file atomically, as a final save. Commit once before the first. SF_ECONFLICT
 * means that the race was lost and the file is kept aside; after any other failure it is nowhere.
 */
sf_status sf_state_save(struct sf_state *state, const char *text, size_t size,
                        struct sf_error *err);

/* Stores a state file beside the state, for a person to look at. */
sf_status sf_state_keep_aside(struct sf_state *state, const char *text, size_t size,
                              struct sf_error *err);

/* Stops holding the Secrets of a Workspace that is going away, and with `remove` deletes them.
 * What was kept aside always stays. */
sf_status sf_state_let_go(sf_reconcile *rc, const char *workspace, bool remove,
                          struct sf_error *err);

#endif
