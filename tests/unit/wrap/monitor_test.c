#include "shard/wrap/monitor.h"

#include <criterion/criterion.h>

TestSuite(monitor, .timeout = 60);

Test(monitor, adds_up_the_active_workers_of_every_controller_and_nothing_else)
{
    cr_assert_eq(sf_count_active_workers(""), 0);
    cr_assert_eq(
        sf_count_active_workers("# HELP controller_runtime_active_workers 100 at most\n"
                                "controller_runtime_active_workers{controller=\"a} 100\\\"\"} 1\n"
                                "controller_runtime_active_workers_total 100\n"
                                "controller_runtime_active_workers 2 1700000000\n"
                                "controller_runtime_active_workers{controller=\"cut off"),
        3);
}
