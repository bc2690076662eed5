/* Sorting a user's arguments by the step that they are for. A plan is applied from its file, so
 * whatever shapes a plan must reach `plan`, even if it was given for `apply`. Pure. */
#ifndef SF_WORKSPACE_ARGUMENTS_H
#define SF_WORKSPACE_ARGUMENTS_H

#include "base/arena.h"
#include "base/flags.h"

enum sf_argument_kind {
    SF_ARGUMENT_VARIABLE = 1, /* -var and -var-file */
    SF_ARGUMENT_PLANNING = 2, /* -target, -replace and the like */
    SF_ARGUMENT_APPLYING = 4, /* what `plan` refuses, such as -auto-approve */
    SF_ARGUMENT_OTHER = 8,    /* for both, such as -parallelism */
    SF_ARGUMENT_STATE = 16,   /* -state and its kin, which would take the state elsewhere */
};

/* The arguments of the given kinds, each as one word: "-name" or "-name=value". */
struct sf_strings sf_arguments_of(struct sf_arena *arena, struct sf_strings given, int kinds);
/* True if one of them is that option, and not turned off. */
bool sf_arguments_have(struct sf_arena *arena, struct sf_strings given, const char *option);
/* True if `apply` holds a variable or a planning option that `plan` does not. */
bool sf_arguments_change_plan(struct sf_arena *arena, struct sf_strings plan,
                              struct sf_strings apply);

#endif
