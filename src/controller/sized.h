/* Reading a public struct from a program that may have been built against another release. Each
 * such struct starts with its size, and only ever grows at its end. Pure. */
#ifndef SF_CONTROLLER_SIZED_H
#define SF_CONTROLLER_SIZED_H

#include "base/error.h"

/* Fills `ours`, with zeros for the fields that the program does not know. `theirs` may be NULL.
 * Fails if it has no size, or sets a field that this release lacks. */
sf_status sf_copy_sized(void *ours, size_t our_size, const void *theirs, const char *type,
                        struct sf_error *err);
#define SF_COPY_SIZED(type, ours, theirs, err) sf_copy_sized(ours, sizeof(type), theirs, #type, err)

#endif
