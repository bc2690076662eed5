/* The controller whose logic is a program or a URL that speaks Metacontroller's hook format. */
#ifndef SF_HOOK_HOOK_H
#define SF_HOOK_HOOK_H

#include "hook/spec.h"

struct sf_hook_controller;

/* Adds the controller. `spec` must outlive the result, which is freed after sf_main() returns. */
struct sf_hook_controller *sf_hook_controller_add(sf_manager *manager,
                                                  const struct sf_hook_spec *spec);
void sf_hook_controller_free(struct sf_hook_controller *controller);

#endif
