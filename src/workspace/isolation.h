/* Which Workspaces run in the sandbox, and what it hides from them. */
#ifndef SF_WORKSPACE_ISOLATION_H
#define SF_WORKSPACE_ISOLATION_H

#include "base/arena.h"
#include "base/flags.h"
#include "workspace/spec.h"

#include <shardfleet/reconcile.h>

enum sf_sandbox_mode {
    SF_SANDBOX_AUTO,
    SF_SANDBOX_REQUIRED,
    SF_SANDBOX_OFF,
};

struct sf_isolation {
    enum sf_sandbox_mode mode;
    struct sf_strings trusted_namespaces;
    bool has_pods; /* the shard itself then runs only a destroy that no pod can be made for */
};

/* A copy in the arena, with its mode off if the kernel has no sandbox. The log then says so, once.
 */
struct sf_isolation sf_isolation_settle(struct sf_arena *arena, const struct sf_isolation *wanted);

/* Whether the Workspace runs in the sandbox. Its condition Isolated says so, and why. */
bool sf_isolation_decide(const struct sf_isolation *isolation, sf_reconcile *rc,
                         const sf_object *workspace, const struct sf_workspace_spec *spec);

/* The process's credentials, and all that runs keep below `temp`, for sf_file_rules.hidden. */
struct sf_strings sf_isolation_hidden_paths(struct sf_arena *arena, sf_reconcile *rc,
                                            const char *temp);

#endif
