/* All that an end-to-end test needs. harness.h has the rules that every helper follows.
 *
 *     E2E_SUITE(widgets);
 *
 *     Test(widgets, become_ready)
 *     {
 *         START(binary_path("tests/probe"), "--namespace", test_namespace());
 *         const char *widget = create_widget(test_namespace(), "first", NULL, NULL);
 *         EVENTUALLY(api_field_is(widget, "/status/conditions/0/status", "True"));
 *     }
 */
#ifndef SUPPORT_E2E_H
#define SUPPORT_E2E_H

#include <criterion/criterion.h>
#include <signal.h>

#include "support/api.h"
#include "support/cluster.h"
#include "support/harness.h"
#include "support/http.h"
#include "support/proc.h"
#include "support/scratch.h"

#endif
