/* What a process's runs share, from its configuration and its environment. */
#ifndef SF_WORKSPACE_SETTINGS_H
#define SF_WORKSPACE_SETTINGS_H

#include "workspace/run.h"
#include "workspace/workspace.h"

/* Strings belong to the arena. The controllers of one process take turns at its memory and share
 * its providers, so each but the first is given the `first`, which must be closed last. */
void sf_run_settings_open(struct sf_run_settings *settings, struct sf_arena *arena,
                          const struct sf_workspace_options *options,
                          const struct sf_run_settings *first);
/* Lets runs change resources, and takes over the unsaved states that an earlier process left. */
void sf_run_settings_start_saving(struct sf_run_settings *settings, sf_controller *controller);
/* Reads a Workspace's spec, and fills in what the settings decide. */
void sf_run_settings_read_spec(const struct sf_run_settings *settings, sf_reconcile *rc,
                               struct sf_arena *arena, const sf_object *workspace,
                               struct sf_workspace_spec *spec);
void sf_run_settings_close(struct sf_run_settings *settings);

#endif
