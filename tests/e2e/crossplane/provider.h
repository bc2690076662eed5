/* What provider-terraform leaves behind, made without it. The states are the real tool's, written
 * by the commands that the provider gives it. */
#ifndef CROSSPLANE_PROVIDER_H
#define CROSSPLANE_PROVIDER_H

#include "kinds.h"

/* A traced resource, and one that holds the variable `word`, which is also an output. */
const char *inherited_module(void);
/* Runs the tool on that module with shared_backend(), in the workspace `name`. Returns its exit
 * status. */
int as_provider(const char *name, const char *const *words);
/* Applies the module in that workspace, with word=first. */
void write_state(const char *name);
/* A Workspace of TF, as the provider leaves one that it has applied. Returns its path. */
const char *put_applied(const char *name);
void set_word(const char *path, const char *word);

/* A pod like the provider's, in test_namespace(). Returns its path. */
const char *start_provider(void);

/* Names and resourceVersions, to compare with earlier ones. The second has the test's Secrets, the
 * backend's Leases and the Workspaces of TF. */
const char *versions_of_states(void);
const char *versions_of_everything(void);

#endif
