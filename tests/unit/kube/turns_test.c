#include "kube/turns.h"

#include <criterion/criterion.h>

TestSuite(turns, .timeout = 60);

static struct sf_turns turns;
static struct sf_waiter waiters[2000];
static int joined;

static void join(int count, enum sf_lane lane, const char *tenant)
{
    while (count-- > 0)
        sf_turns_join(&turns, &waiters[joined++], lane, tenant);
}

static long next(void)
{
    return sf_turns_next(&turns) - waiters;
}

Test(turns, the_urgent_go_first_in_their_order)
{
    join(1, SF_LANE_BACKGROUND, NULL);
    join(2, SF_LANE_URGENT, NULL);
    cr_assert_eq(next(), 1);
    cr_assert_eq(next(), 2);
    cr_assert_eq(next(), 0);
    cr_assert_null(sf_turns_next(&turns));
}

Test(turns, the_background_keeps_five_percent)
{
    join(1000, SF_LANE_BACKGROUND, "a");
    join(1000, SF_LANE_URGENT, "a");
    int background = 0;
    for (int i = 0; i < 1000; i++)
        background += next() < 1000;
    cr_assert_eq(background, 50);
}

Test(turns, a_flood_costs_another_tenant_one_turn_in_either_lane)
{
    for (enum sf_lane lane = SF_LANE_URGENT; lane <= SF_LANE_BACKGROUND; lane++) {
        int first = joined;
        join(500, lane, "noisy");
        join(2, lane, "quiet");
        cr_assert_eq(next(), first);
        cr_assert_eq(next(), first + 500);
        cr_assert_eq(next(), first + 1);
        cr_assert_eq(next(), first + 501);
        while (sf_turns_next(&turns))
            continue;
    }
}

Test(turns, one_that_leaves_gets_no_turn)
{
    join(2, SF_LANE_URGENT, "a");
    join(1, SF_LANE_URGENT, "b");
    sf_turns_leave(&turns, &waiters[0]);
    sf_turns_leave(&turns, &waiters[2]);
    cr_assert_eq(sf_turns_waiting(&turns), 1);
    cr_assert_eq(next(), 1);
    cr_assert_null(sf_turns_next(&turns));
}
