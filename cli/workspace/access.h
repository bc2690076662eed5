/* Which of the permissions that Workspaces need a shard lacks. The server is asked about each once.
 */
#ifndef SF_CLI_WORKSPACE_ACCESS_H
#define SF_CLI_WORKSPACE_ACCESS_H

#include "cli/console.h"
#include "workspace/preview.h"
#include "workspace/workspace.h"

#include <shardfleet/doc.h>

struct sf_permission {
    const char *verbs; /* separated by spaces */
    const char *group, *resource;
    const char *namespace_name; /* "" is the whole cluster */
    const char *purpose;
    const char *name; /* if a grant for one object would do */
};

/* Set the first four, and leave the rest zeroed. */
struct sf_access {
    struct sf_console *console;
    struct sf_arena *arena;
    const char *account_namespace, *account; /* a service account; NULL: whoever asks */

    struct sf_permission *missing; /* one for each resource and namespace; free() it */
    size_t missing_count;
    struct sf_error err; /* why a question got no answer, after which none is asked */
    sf_doc *answers;
};

/* What it takes to serve that API in a namespace, or with "" in all. */
void sf_access_review_api(struct sf_access *access, const struct sf_workspace_options *options,
                          const char *namespace_name);
/* What one Workspace takes beside that, as far as its preview got. */
void sf_access_review_workspace(struct sf_access *access, const struct sf_preview *preview);

#endif
