/* Where Crossplane's kinds mean something else than ours, or more. Each function goes on from what
 * spec.c has read of the fields that the APIs share. Pure. */
#ifndef SF_WORKSPACE_CROSSPLANE_FIELDS_H
#define SF_WORKSPACE_CROSSPLANE_FIELDS_H

#include "workspace/spec.h"

#define SF_REQUIRE_STATE_ANNOTATION "shardfleet.io/require-state"

void sf_crossplane_read_workspace(struct sf_arena *arena, const sf_object *workspace,
                                  struct sf_workspace_spec *spec);
/* `namespace_name` is "" for a config that is cluster-scoped. */
void sf_crossplane_read_config(struct sf_arena *arena, sf_value given, const char *namespace_name,
                               struct sf_provider_config *config);

#endif
