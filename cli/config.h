/* The files given to --config: our own list of controllers, and Metacontroller's manifests. */
#ifndef SF_CLI_CONFIG_H
#define SF_CLI_CONFIG_H

#include "base/arena.h"
#include "base/error.h"
#include "base/flags.h"
#include "hook/spec.h"
#include "workspace/workspace.h"

enum {
    SF_CONFIG_MAX_ENTRIES = 1000 /* in any one list, and controllers in all */
};

/* Zeroed, it is empty. It owns everything that it points to. */
struct sf_config {
    struct sf_hook_spec *hooks;
    size_t hook_count;
    struct sf_workspace_options workspaces[SF_WORKSPACE_API_COUNT]; /* at most one for each API */
    size_t workspace_count;
    struct sf_strings notes; /* on the documents that were skipped */
    struct sf_arena arena;
};

/* Each adds one file's controllers. An error starts with "<path>:<line>: ". */
sf_status sf_config_load(struct sf_config *config, const char *path, struct sf_error *err);
sf_status sf_config_parse(struct sf_config *config, const char *path, const char *text, size_t size,
                          struct sf_error *err);
sf_status sf_config_load_all(struct sf_config *config, struct sf_strings paths,
                             struct sf_error *err);

void sf_config_free(struct sf_config *config);

#endif
