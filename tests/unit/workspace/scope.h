/* What the unit tests of Workspaces share. */
#ifndef UNIT_WORKSPACE_SCOPE_H
#define UNIT_WORKSPACE_SCOPE_H

#include "base/arena.h"
#include "support/e2e.h"

#include <string.h>

static inline sf_value parsed(const char *text)
{
    return sf_parse(text, strlen(text));
}

#endif
