/* Boiling a tool's stderr down to one line for a condition. Pure. */
#ifndef SF_WORKSPACE_DIAGNOSTICS_H
#define SF_WORKSPACE_DIAGNOSTICS_H

#include "base/buf.h"

/* Zeroed, it is ready to use. Release `text` with sf_buf_free(). */
struct sf_diagnostics {
    struct sf_buf text;
    bool has_error;
};

/* Takes one line. Once a line starts with "Error: ", what came before is dropped. Quoted source
 * lines and the values of variables are always dropped, since either can hold a secret. */
void sf_diagnostics_add(struct sf_diagnostics *diagnostics, const char *line);
/* True for a line of those two kinds. */
bool sf_diagnostics_is_quotation(const char *line);

/* If the error is that a process on `host` holds the state's lock, returns the lock's ID for the
 * caller to free(). Otherwise NULL. */
char *sf_diagnostics_lock_held_by(const struct sf_diagnostics *diagnostics, const char *host);

#endif
