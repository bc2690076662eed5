#include "webhook/succession.h"

#include <criterion/criterion.h>

/* How often it makes way in that time, with a review each second. */
static int reviews(struct sf_succession *succession, enum sf_sight sight, int seconds)
{
    static int64_t now_ms;
    int count = 0;
    for (int i = 0; i < seconds; i++)
        count += sf_succession_review(succession, sight, now_ms += 1000);
    return count;
}

Test(succession, puts_up_with_a_fault_that_passes)
{
    struct sf_succession succession = sf_succession_new(15000);
    for (int i = 0; i < 3; i++) {
        cr_assert_eq(reviews(&succession, SF_SIGHT_BLIND, 15), 0);
        cr_assert_eq(reviews(&succession, SF_SIGHT_CLEAR, 1), 0);
    }
}

Test(succession, makes_way_once_for_each_fault_that_lasts)
{
    struct sf_succession succession = sf_succession_new(15000);
    cr_assert_eq(reviews(&succession, SF_SIGHT_BLIND, 16), 1);
    cr_assert_eq(reviews(&succession, SF_SIGHT_UNTRIED, 60), 0);
    cr_assert_eq(reviews(&succession, SF_SIGHT_BLIND, 600), 0);
    cr_assert_eq(reviews(&succession, SF_SIGHT_CLEAR, 1), 0);
    cr_assert_eq(reviews(&succession, SF_SIGHT_BLIND, 600), 1);
}
