/* What the tests of plans and runs share. */
#ifndef PLANS_SCENE_H
#define PLANS_SCENE_H

#include "base/text.h"
#include "support/commands.h"
#include "support/e2e.h"
#include "support/workspaces.h"

/* The arguments of `shardfleet workspace ...` in the test's namespace. */
#define WORKSPACE(...) "-n", test_namespace(), "workspace", __VA_ARGS__

/* A member of the status, as in "/plan/id". */
const char *shown(const char *name, const char *pointer);
bool reason_is(const char *name, const char *reason);

/* A patch for create_workspace(). */
const char *with_policy(const char *policy);
/* traced_resource(), and `mirror`, which holds what the file trace("world") does. */
const char *mirroring_module(void);
void change_world(const char *content);
/* Waits for a plan other than `earlier`, which may be "", to await approval. Returns its id. */
const char *await_plan(const char *name, const char *earlier);
/* Has it run, and waits for that run to end. */
void run_once(const char *name);

/* A kubeconfig that may do anything to Workspaces, and nothing else. */
const char *kubeconfig_without_secrets(void);

#endif
