/* The tool's dependency lock file, which says which version of each provider to use. Pure. Results
 * belong to the arena, and NULL stands for a file with no provider. */
#ifndef SF_WORKSPACE_LOCK_FILE_H
#define SF_WORKSPACE_LOCK_FILE_H

#include "base/arena.h"

#define SF_LOCK_FILE ".terraform.lock.hcl"

/* The providers of `first`, and those of `second` that it lacks. */
const char *sf_lock_merge(struct sf_arena *arena, const char *first, const char *second);
/* With no checksums, the tool does not read each provider through before every command. */
const char *sf_lock_without_hashes(struct sf_arena *arena, const char *text);
/* Without the providers whose version the tool's error says is no longer allowed. */
const char *sf_lock_without_outdated(struct sf_arena *arena, const char *text, const char *error);
/* As in "registry.opentofu.org/hashicorp/aws from 5.0.0 to 6.1.0"; NULL if no version differs. */
const char *sf_lock_changes(struct sf_arena *arena, const char *before, const char *after);

#endif
