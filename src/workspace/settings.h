/* What a process's runs share, from its configuration and its environment. */
#ifndef SF_WORKSPACE_SETTINGS_H
#define SF_WORKSPACE_SETTINGS_H

#include "workspace/run.h"
#include "workspace/workspace.h"

/* Strings belong to the arena. Also takes over the unsaved states that an earlier process left. */
void sf_run_settings_open(struct sf_run_settings *settings, struct sf_arena *arena,
                          sf_controller *controller, const struct sf_workspace_options *options);
void sf_run_settings_close(struct sf_run_settings *settings);

#endif
