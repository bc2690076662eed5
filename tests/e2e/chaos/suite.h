#ifndef CHAOS_SUITE_H
#define CHAOS_SUITE_H

#include "support/e2e.h"

/* E2E_SUITE with time for a long storm. Criterion leaks if a runner's timeouts differ. */
#define CHAOS_SUITE(name) TestSuite(name, .fini = test_finish, .timeout = 86400)

#endif
