/* The last release, which scripts/build-release makes, beside this build. */
#ifndef COMPAT_BUILDS_H
#define COMPAT_BUILDS_H

#include "support/e2e.h"
#include "support/fleet.h"

enum build {
    RELEASED,
    CURRENT,
};

/* Chooses whose programs binary_path() finds, and so which ones every helper starts. */
void use_build(enum build build);
/* A file in that build's source. */
const char *source_of(enum build build, const char *relative);

/* That build's `shardfleet`. It is also chosen, as by use_build(). */
const char *shardfleet_of(enum build build);

#endif
