/* Values that a Secret no longer has, and the state still does.
 *
 * After a rotation the old password is in the plan that replaces it, and in the outputs until that
 * plan is applied. It may well still work. So it stays a secret for as long as the state has it,
 * by a note in the copy of the inputs. */
#ifndef SF_WORKSPACE_FORMER_SECRETS_H
#define SF_WORKSPACE_FORMER_SECRETS_H

#include "workspace/inputs.h"

/* Fills `inputs->former` from the copy, and teaches them to the redactor. */
void sf_former_secrets_learn(const struct sf_workspace_spec *spec, struct sf_inputs *inputs);
/* The note for the next copy, which has only those that `state` quotes. */
sf_value sf_former_secrets_note(struct sf_arena *arena, const struct sf_inputs *inputs,
                                sf_value state);
/* True if the copy lists other values than that note does. */
bool sf_former_secrets_differ(const struct sf_inputs *inputs, sf_value note);

#endif
