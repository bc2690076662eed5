/* A ring "r" of widgets. Shard "a" takes every shared tenant, "b" only what is pinned to it, and
 * "acme-0" the tenant "acme". */
#ifndef TESTS_UNIT_WEBHOOK_FIXTURE_H
#define TESTS_UNIT_WEBHOOK_FIXTURE_H

#include "shard/ring/placement.h"

/* `more_spec` starts with a comma or is empty, and has ' for ". Lives until the test ends. */
struct sf_roster roster_with(const char *more_spec);

/* JSON with ' for ". */
sf_value json_of(const char *text);

#endif
