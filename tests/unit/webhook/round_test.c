#include "webhook/round.h"

#include <criterion/criterion.h>

TestSuite(round, .timeout = 60);

Test(round, is_never_begun_during_another_and_never_forgotten)
{
    struct sf_rounds rounds = SF_ROUNDS_INIT;
    sf_rounds_want(&rounds, 300);
    sf_rounds_want(&rounds, 900);
    cr_assert_eq(sf_rounds_next_ms(&rounds), 300);
    sf_rounds_begin(&rounds);
    sf_rounds_want(&rounds, 400);
    cr_assert_eq(sf_rounds_next_ms(&rounds), SF_NEVER);
    sf_rounds_end(&rounds, 1000);
    cr_assert_eq(sf_rounds_next_ms(&rounds), 400);
}

Test(round, backs_off_until_one_leaves_nothing_undone)
{
    struct sf_rounds rounds = SF_ROUNDS_INIT;
    for (int64_t delay_ms = 500; delay_ms <= 2000; delay_ms *= 2) {
        sf_rounds_begin(&rounds);
        sf_rounds_retry(&rounds, 0);
        sf_rounds_end(&rounds, 0);
        cr_assert_eq(sf_rounds_next_ms(&rounds), delay_ms);
    }
    sf_rounds_begin(&rounds);
    sf_rounds_end(&rounds, 0);
    cr_assert_eq(sf_rounds_next_ms(&rounds), SF_ROUND_PERIOD_MS);
    sf_rounds_retry(&rounds, 0);
    cr_assert_eq(sf_rounds_next_ms(&rounds), 500);
}
