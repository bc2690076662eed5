#include "controller/costs.h"

#include <criterion/criterion.h>
#include <stdio.h>

#define S INT64_C(1000000)

TestSuite(costs, .timeout = 60);

static uint64_t id_of(int number)
{
    char key[32];
    snprintf(key, sizeof key, "ns/%d", number);
    return sf_cost_id(key);
}

Test(costs, keeps_its_sums_while_objects_come_and_go_and_the_clock_wraps)
{
    enum {
        COUNT = 20000
    };
    struct sf_costs costs = {0};
    struct sf_cost_account account = {0};
    int64_t now_us = ((INT64_C(1) << 32) - 5000) * 1000;
    for (int round = 0; round < 2; round++, now_us += 10 * S) {
        for (int i = 0; i < COUNT; i++)
            sf_costs_add(&costs, id_of(i), &account, 1000, now_us);
    }
    for (int i = 0; i < COUNT; i += 2)
        sf_costs_forget(&costs, id_of(i));
    for (int i = 0; i < COUNT; i++)
        cr_assert_float_eq(sf_costs_get(&costs, id_of(i), now_us).load, i % 2 * 1e-4, 1e-9);
    cr_assert_float_eq(account.load, 1, 1e-5);
    cr_assert_float_eq(costs.total.load, 1, 1e-5);

    for (int i = 0; i < 30; i++)
        sf_costs_sweep(&costs, now_us + 7200 * S);
    cr_assert(account.objects == 0 && account.load == 0 && costs.capacity == 64);
    sf_costs_clear(&costs);
}
